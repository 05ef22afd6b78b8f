"""Upload what dead processes left unsent on this node, and abort their unfinished uploads."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--dry-run", action="store_true", help="only list what would be done")


def main(arguments: argparse.Namespace) -> int:
    from autopatch.storage.fs import shadows, synced_folders
    from autopatch.storage.writes.recovery import recover

    # What native code had written goes into the spool first.
    shadows.sweep()
    synced_folders.sweep()
    outcomes = []
    for outcome in recover(dry_run=arguments.dry_run):
        print(f"{outcome.subject}: {outcome.detail}", flush=True)
        outcomes.append(outcome)
    if not outcomes:
        print("nothing to recover")
    return 0 if all(outcome.done for outcome in outcomes) else 1
