"""Several processes, each with a cache of its own as on separate nodes."""

import subprocess
from pathlib import Path

import pytest

from tests.rigs.proxy import after

pytestmark = pytest.mark.warm

PROGRAMS = Path(__file__).with_name("programs")


def test_two_nodes_see_each_others_writes_after_a_barrier(petrel):
    petrel(PROGRAMS / "two_nodes.py")


@pytest.mark.slow
@pytest.mark.parametrize(("start", "lines"), [(b"", 15), (b"#" * 9_000_000 + b"\n", 3)], ids=["new", "large"])
def test_processes_that_append_to_one_log_lose_no_line(petrel, run, bucket, start, lines):
    if start:
        bucket.put("log", start)
    code = """
        print(flush=True), input()
        for line in range(int(sys.argv[2])):
            with open(ROOT + "/log", "a") as log:
                print(sys.argv[1], line, file=log)
    """
    options = {"stdin": subprocess.PIPE}
    writers = [petrel.start(code, me, lines, env={"AUTOPATCH_CACHE_DIR": run.folder / me}, **options) for me in "abcd"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        print(file=writer.stdin, flush=True)
    assert [writer.communicate()[1] for writer in writers] == [""] * 4
    content = bucket.get("log")
    assert content.startswith(start) and bucket.keys() == ["log"]
    written = content[len(start) :].decode().splitlines()
    assert sorted(written, key=lambda line: line[0]) == [f"{me} {line}" for me in "abcd" for line in range(lines)]


def test_a_large_append_notices_a_writer_who_comes_just_before_its_last_request(petrel, bucket, proxy):
    start = b"#" * 9_000_000
    bucket.put("log", start)

    def meddle(exchange):
        first = exchange.seen.key.endswith("log") and not meddled
        if first:
            meddled.append(True)
        after(lambda: first and bucket.put("log", start + b"theirs "))(exchange)

    meddled = []
    proxy.spoil("put complete", meddle, times=None)
    petrel("with open(ROOT + '/log', 'a') as log: log.write('mine')")
    assert bucket.get("log") == start + b"theirs mine"
