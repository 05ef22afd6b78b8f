"""The `autopatch` command. Each subcommand is a module with `configure(parser)` and `main(arguments) -> int`."""

import argparse
import os
import sys
from importlib import import_module

from autopatch.base import log, settings, versions
from autopatch.engine import catalog

COMMANDS = ("list", "explain", "doctor", "scan", "run", "cache", "recover")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="autopatch", description="Run ML repositories with no code changes.")
    parser.add_argument("--version", action="version", version=f"autopatch {versions.installed_version('autopatch')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(main=module.main)
        module.configure(command)
    return parser


def main(argv: list[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        status: int = arguments.main(arguments)
        sys.stdout.flush()
    except (catalog.BadName, settings.SettingError) as error:
        log.error(str(error))
        return 2
    except BrokenPipeError:  # as in `autopatch explain petrel | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        log.error(str(error))
        return 1
    return status
