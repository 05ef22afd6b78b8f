"""Four processes race, ten times. Prints the winners of each turn. The argument names the error that losers get."""

import errno
import json
import multiprocessing
import os
import sys

ROOT = os.environ["ROOT"]
context = multiprocessing.get_context("fork")
barrier, wins = context.Barrier(4), context.SimpleQueue()


def racer(attempt, me):
    for turn in range(10):
        barrier.wait(120)
        try:
            attempt(turn, me)
            wins.put([turn, me])
        except OSError as error:
            assert errno.errorcode[error.errno] == sys.argv[1], error


def race(attempt):
    racers = [context.Process(target=racer, args=(attempt, me)) for me in range(4)]
    [each.start() for each in racers], [each.join() for each in racers]
    assert not any(each.exitcode for each in racers)
    print(json.dumps(sorted(iter(lambda: None if wins.empty() else wins.get(), None))))


def make_a_folder(losing):
    race(lambda turn, me: os.mkdir(f"{ROOT}/lock-{turn}"))


def claim_a_name(losing):
    race(lambda turn, me: os.rename(f"{ROOT}/queue/{turn}", f"{ROOT}/taken/{turn}-{me}"))


def claim_for_the_disk(losing):
    race(lambda turn, me: os.rename(f"{ROOT}/{turn}", f"{turn}-{me}"))


def publish_a_folder(losing, place):
    def attempt(turn, me):
        os.mkdir(mine := f"{place}tmp-{turn}-{me}")
        open(f"{mine}/{me}", "w").close()
        os.rename(mine, f"{ROOT}/final/{turn}")

    race(attempt)
