import argparse
import functools
import os
import sys
from pathlib import Path

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
os.environ |= {"OMP_NUM_THREADS": "1", "AUTOPATCH_PETREL_HUB": "", "AUTOPATCH_PETREL_MAP": ""}

from benchmarks import transfers
from benchmarks.transfers import cases, report
from benchmarks.transfers.arena import Arena, arena_and_slow_link, by_turns
from benchmarks.transfers.clients import AsyncSave, Autopatch, Boto3, Connector, Runai, S3fs
from benchmarks.transfers.measuring import apart, median, result_of, start
from tests.rigs.bucket import Bucket
from tests.rigs.proxy import Proxy

LARGE = 10 * cases.SIZE
RACES = {
    "load": (cases.load, [Autopatch, Boto3, Connector, S3fs]),
    "second load": (cases.load, [Autopatch]),
    "safetensors": (cases.load_safetensors, [Autopatch, Boto3, Runai, S3fs]),
    "from_pretrained": (cases.from_pretrained, [Autopatch, Boto3]),
    "save": (cases.save, [Autopatch, Boto3, Connector, S3fs]),
    "small files": (cases.small_files, [Autopatch, S3fs]),
    **{
        f"stall, {'later' if later else 'first'} save to a {'disk' if disk else 'bucket'}": (
            functools.partial(cases.stall, to_disk=disk, later=later),
            [Autopatch, AsyncSave],
        )
        for disk in (True, False)
        for later in (False, True)
    },
}


class Transfers(Arena):
    def race(self, name, endpoint, rounds):
        case, kinds = RACES[name]
        costs = {kind.name: [] for kind in kinds}
        for kind in by_turns(kinds, rounds):
            with self.scratch() as scratch:
                for _ in range(2 if name == "second load" else 1):
                    cost = apart(self.turn, kind, endpoint, scratch, case)
            costs[kind.name].append(cost)
            if name == "save":
                apart(lambda: cases.check_saved(Bucket(self.bucket.endpoint, self.bucket.name)))
        return {client: median(each) for client, each in costs.items()}

    def counted(self, ranks, case, *arguments):
        """What the ranks return, the requests and the bytes fetched, less each client's first request."""
        with Proxy(self.bucket.endpoint) as proxy, self.scratch() as scratch:
            children = [start(self.turn, Autopatch, proxy.endpoint, scratch, case, *arguments) for _ in range(ranks)]
            results = [result_of(child) for child in children]
            return results[0], len(proxy.requests) - ranks, proxy.bytes_fetched()

    def counts(self):
        tensor, part = (self.counted(1, cases.one_tensor, index) for index in (None, slice(1000, 200_000)))
        return {
            "ranks": self.counted(4, cases.load)[2] / cases.SIZE,
            "beyond": max(fetched - asked for asked, _, fetched in (tensor, part)) / 2**20,
            "requests": self.counted(1, cases.small_files)[1] / cases.SMALL_FILES,
        }

    def large(self, endpoint):
        with self.scratch() as scratch:
            turns = {"save": cases.save, "load": cases.load_saved}
            return {name: apart(self.turn, Autopatch, endpoint, scratch, case, LARGE) for name, case in turns.items()}


def main():
    parser = argparse.ArgumentParser(description=transfers.__doc__.partition(" Usage")[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=RACES, help="run these through the slow link, and write no page")
    options = parser.parse_args()
    with arena_and_slow_link(Transfers) as (arena, slow):
        return compare(arena, slow, options)


def compare(arena, slow, options):
    with arena.scratch() as scratch:
        cases.import_everything(scratch)
    with arena.scratch() as scratch:
        cases.expected |= apart(cases.fill, arena.bucket, Path(scratch))
    arena.bucket.client.close()  # the child has used its connections
    results = {}
    for name in options.only or RACES:
        is_stall = name.startswith("stall")
        links = {"slow": slow} | ({} if options.only or is_stall else {"direct": arena.bucket.endpoint})
        for link, endpoint in links.items():
            results[name, link] = arena.race(name, endpoint, options.rounds)
            for client, cost in results[name, link].items():
                print(f"{name}, {link}: {client}: {cost.wall:.2f} s, {cost.cpu:.2f} s of CPU, {cost.memory:.0f} MiB")
    if options.only:
        return 0
    return 0 if report.write(results, arena.counts(), arena.large(slow), options.rounds, cases.SIZE) else 1


if __name__ == "__main__":
    sys.exit(main())
