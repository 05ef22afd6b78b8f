"""Show what the cache on this node holds, or clear it."""

import argparse
import os


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["clear"], help="remove all that is neither in use nor unsent")


def main(arguments: argparse.Namespace) -> int:
    from autopatch.base import workspace
    from autopatch.base.scratch import sweep_scratch
    from autopatch.storage.cache import eviction
    from autopatch.storage.writes import database_spool, spool

    cached = eviction.count_and_size()
    if arguments.action == "clear":
        eviction.clear()
        before, cached = cached, eviction.count_and_size()
        sweep_scratch()
        spool.sweep(spool.folders(), database_spool.adopt)
        print(f"removed  {_count(max(before[0] - cached[0], 0), max(before[1] - cached[1], 0))}")
    data = [os.path.join(folder, "data") for folder in spool.folders()]
    unsent = [os.path.getsize(path) for path in data if os.path.exists(path)]
    print(f"folder   {os.path.dirname(workspace.folder('objects'))}")
    print(f"cached   {_count(*cached)}; the limit is {_size(workspace.cache_limit())}")
    advice = "; `autopatch recover` sends those of dead processes" if unsent else ""
    print(f"spooled  {_count(len(unsent), sum(unsent))}{advice}")
    return 0


def _count(files: int, size: int) -> str:
    return f"{files} file{'' if files == 1 else 's'}, {_size(size)}"


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
