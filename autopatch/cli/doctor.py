"""Find out why it is not working. Exits with 1 if there is a problem."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from autopatch.base import settings, versions
from autopatch.cli import device, startup
from autopatch.cli.findings import Finding, as_json, as_list, as_summary, problems_in
from autopatch.engine import boot, catalog


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("location", metavar="LOCATION", nargs="?", help="also try here what a run needs of a store")
    parser.add_argument("-v", "--verbose", action="store_true", help="list every finding")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--build", action="store_true", help="check an image where there is no driver and no credentials")
    mode.add_argument("--device", action="store_true", help="run CUDA code on this machine and check the results")
    parser.add_argument(
        "--timeout", type=_seconds, default=60.0, metavar="SECONDS", help="for each check of --device (default: 60)"
    )


def _seconds(text: str) -> float:
    if not 0 < float(text) <= 86400:
        raise argparse.ArgumentTypeError("must be more than 0 and at most a day")
    return float(text)


def main(arguments: argparse.Namespace) -> int:
    asked = catalog.split([settings.text("AUTOPATCH")])
    selection = catalog.select(asked or catalog.feature_names())
    findings = [*_installation(), *_requirements(arguments.build), *_settings(asked, selection)]
    findings += device.self_test(asked, arguments.timeout) if arguments.device else _patches(asked, arguments.build)
    if arguments.location or ("petrel" in selection.features and not arguments.device):
        findings += _storage(arguments.location, selection, arguments.build)
    show = as_json if arguments.json else as_list if arguments.verbose else as_summary
    print(show(findings))
    return 1 if problems_in(findings) else 0


def _installation() -> Iterator[Finding]:
    yield Finding("installation", "python", "ok", f"{platform.python_version()} at {sys.executable}")
    for name in ("autopatch", "wrapt"):
        version = versions.installed_version(name)
        yield Finding("installation", name, "ok" if version else "problem", version or "not installed")
    if startup.starts_autopatch(sys.executable, startup.own_flags()):
        yield Finding("installation", "start-up", "ok", "Python starts autopatch when AUTOPATCH is set")
    else:
        detail = f"AUTOPATCH has no effect: {startup.why_not_started()}. `autopatch run` works all the same."
        yield Finding("installation", "start-up", "problem", detail)


def _requirements(build: bool) -> list[Finding]:
    try:
        from autopatch.cli import requirements
    except ImportError as error:  # as after `pip install --no-deps`
        return [Finding("installation", "packaging", "problem", f"cannot be imported: {error}")]
    return list(requirements.check(build))


def _settings(asked: list[str], selection: catalog.Selection) -> Iterator[Finding]:
    if asked:
        yield Finding("settings", "AUTOPATCH", "ok", ", ".join(selection.features) or "names no feature")
    else:
        yield Finding(
            "settings", "AUTOPATCH", "note", "off, so nothing is patched; below is what every feature would do"
        )
    for problem in selection.problems:
        yield Finding("settings", "AUTOPATCH", "problem", problem)
    for problem in boot.setting_problems():
        yield Finding("settings", "engine", "problem", problem)
    for feature in selection.features.values():
        for problem in feature.setting_problems():
            yield Finding("settings", feature.name, "problem", problem)


def _patches(asked: list[str], build: bool) -> list[Finding]:
    environment = os.environ | {"AUTOPATCH": "", "AUTOPATCH_STRICT": "0", "AUTOPATCH_LOG": "warning"}
    environment |= {"OPENVINO_TELEMETRY_OPTOUT": "1", "ORT_DISABLE_TELEMETRY": "1"}  # no telemetry at import
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [sys.executable, *startup.own_flags(), "-m", "autopatch.cli.survey", str(report), *asked]
        command += ["--build"] if build else []
        result = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
        if report.exists():
            findings = [Finding(*row) for row in json.loads(report.read_text())]
            losses = [each.detail for each in findings if each.section == "abilities"]
            warnings = re.findall(r"^autopatch: warning: (.*)", result.stderr, re.MULTILINE)
            return findings + [
                Finding("warnings", "at import", "note", each) for each in warnings if each not in losses
            ]
    last_line = result.stderr.strip().rpartition("\n")[2]
    detail = f"importing the libraries ended Python with status {result.returncode}: {last_line}"
    return [Finding("libraries", "import", "problem", detail)]


def _storage(location: str | None, selection: catalog.Selection, build: bool) -> Iterator[Finding]:
    from autopatch.storage import diagnose

    is_web = (location or "").lower().startswith(("http://", "https://"))
    if (feature := "http" if is_web else "petrel") not in selection.features:
        yield Finding("storage", "AUTOPATCH", "problem", f"does not name {feature}, so this location is a local path")
    if reason := diagnose.why_no_client():
        yield Finding("storage", "client", "problem", reason)
        return
    if build and not location:  # each job brings its own configuration, and looking for credentials may use the network
        yield Finding("storage", "client", "ok", "can be imported; endpoints and credentials are not checked")
        return
    try:
        for each in [] if is_web else diagnose.describe_clusters():
            detail = "endpoint {endpoint}, region {region}, credentials: {credentials} ({source})".format_map(each)
            yield Finding("storage", str(each["cluster"]), "ok", detail)
        yield from (Finding("storage", name, "note", advice) for name, advice in diagnose.half_configured().items())
    except OSError as error:
        yield Finding("storage", "configuration", "problem", str(error))
        return
    if location:
        from autopatch.storage.probe import probe

        yield from (Finding("storage", *step) for step in probe(location))
