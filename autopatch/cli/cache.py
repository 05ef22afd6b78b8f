"""Show what the cache on this node holds, or clear it."""

import argparse
import os


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["clear"], help="remove all that is neither in use nor unsent")


def main(arguments: argparse.Namespace) -> int:
    from autopatch.base import workspace
    from autopatch.storage.cache import eviction, records
    from autopatch.storage.writes import database_spool, spool

    if arguments.action == "clear":
        removed = eviction.clear()
        workspace.sweep_scratch()
        spool.sweep(spool.folders(), database_spool.adopt)
        print(f"removed  {_count(removed)}")
    cached = [entry.size for entry in eviction.entries()] + records.sizes_of_all()
    data = [os.path.join(folder, "data") for folder in spool.folders()]
    unsent = [os.path.getsize(path) for path in data if os.path.exists(path)]
    print(f"folder   {os.path.dirname(workspace.folder('objects'))}")
    print(f"cached   {_count(cached)}; the limit is {_size(workspace.cache_limit())}")
    print(f"spooled  {_count(unsent)}{'; `autopatch recover` sends those of dead processes' if unsent else ''}")
    return 0


def _count(sizes: list[int]) -> str:
    return f"{len(sizes)} file{'' if len(sizes) == 1 else 's'}, {_size(sum(sizes))}"


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
