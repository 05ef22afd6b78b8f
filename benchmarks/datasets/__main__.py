import argparse
import os
import statistics
import sys
from functools import partial
from itertools import islice

os.environ |= {"OMP_NUM_THREADS": "1", "AUTOPATCH_PETREL_HUB": "", "AUTOPATCH_PETREL_MAP": ""}

from benchmarks import datasets
from benchmarks.datasets import cases, data, report
from benchmarks.datasets.clients import Autopatch, Connector, Disk, S3fs, ThreadedBoto3, WithTtl
from benchmarks.transfers.arena import arena_and_slow_link, by_turns
from benchmarks.transfers.measuring import apart
from tests.rigs.proxy import Proxy

# The case, what it reads, and who takes part
RACES = {
    "files": (cases.files, data.files, [Autopatch, WithTtl, Connector, ThreadedBoto3, Disk]),
    "ten times the files": (cases.many_files, partial(data.files, "many", 10 * data.FILES), [Autopatch, WithTtl, Disk]),
    "ImageFolder": (cases.images, data.images, [Autopatch, WithTtl, Connector, Disk]),
    "webdataset": (cases.shards, data.shards, [Autopatch, WithTtl, Connector, Disk]),
    **{
        f"copytree {name}": (partial(cases.copy_tree, from_bucket=down, to_bucket=up), data.tree, [Autopatch, S3fs])
        for name, down, up in (("up", False, True), ("down", True, False), ("within", True, True))
    },
}


def race(arena, endpoint, names, rounds):
    """For each race and client, the median of each epoch. Races take turns too, as the machine's speed drifts."""
    turns = {name: {kind.name: [] for kind in RACES[name][2]} for name in names}
    orders = {name: iter(by_turns(RACES[name][2], rounds)) for name in names}
    for name in names * rounds:
        case, _, kinds = RACES[name]
        for kind in islice(orders[name], len(kinds)):
            with arena.scratch() as scratch:
                os.sync()  # or this turn would pay for writing out the last one's files
                turns[name][kind.name].append(epochs := apart(arena.turn, kind, endpoint, scratch, case))
            print(f"{name}: {kind.name}: {'; '.join(map(report.cell, epochs))}", flush=True)
    return {name: {client: _medians(runs) for client, runs in clients.items()} for name, clients in turns.items()}


def _medians(runs):
    return [cases.Epoch(*map(statistics.median, zip(*epochs, strict=True))) for epochs in zip(*runs, strict=True)]


def requests_with_ttl(arena):
    """For each file, in two epochs after a first run."""
    with Proxy(arena.bucket.endpoint) as proxy, arena.scratch() as scratch:
        for _ in range(2):
            proxy.requests.clear()
            apart(arena.turn, WithTtl, proxy.endpoint, scratch, cases.files)
        return len(proxy.of_kind("get head")) / data.FILES


def main():
    parser = argparse.ArgumentParser(description=datasets.__doc__.partition(" Usage")[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=RACES, help="run these, and write no page")
    options = parser.parse_args()
    names = list(options.only or RACES)
    with arena_and_slow_link() as (arena, slow):
        arena.bucket.put("tiny", b"tiny")
        for contents in dict.fromkeys(RACES[name][1] for name in names):
            data.fill(arena.bucket, arena.folder / "disk", contents())
        results = race(arena, slow, names, options.rounds)
        return 0 if options.only or report.write(results, requests_with_ttl(arena), options.rounds) else 1


if __name__ == "__main__":
    sys.exit(main())
