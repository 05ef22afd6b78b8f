"""Read a repository without running it, and say what it needs."""

import argparse
import os


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", type=_folder, help="the repository, on the local disk")
    parser.add_argument("--json", action="store_true", help="print every finding as JSON")


def _folder(text: str) -> str:
    folder = os.path.expanduser(text)
    try:
        os.scandir(folder).close()
    except NotADirectoryError:
        raise argparse.ArgumentTypeError(f"{text!r} is a file; name the folder that holds it") from None
    except OSError as error:
        hint = "; copy or clone the repository first" if "://" in text else ""
        raise argparse.ArgumentTypeError(f"cannot read {text!r}: {error.strerror}{hint}") from None
    return os.path.abspath(folder)


def main(arguments: argparse.Namespace) -> int:
    from autopatch.cli.scan import report, scanning

    result = scanning.scan(arguments.folder)
    print(report.as_json(result) if arguments.json else report.as_text(result))
    return 0
