"""Several processes, each with a cache of its own as on separate nodes."""

import subprocess

import pytest

from tests.rigs.proxy import after


def test_two_nodes_see_each_others_writes_after_a_barrier(petrel):
    petrel("""
        import multiprocessing

        def node(me, barrier):
            os.environ["AUTOPATCH_CACHE_DIR"] += str(me)
            for turn in range(6):
                content = bytes([turn]) * 600_000  # the same size each time, within a second
                if turn % 2 == me:
                    with open(ROOT + "/run/new", "wb") as file:
                        file.write(content)
                    os.replace(ROOT + "/run/new", ROOT + "/run/latest")
                    os.mkdir(f"{ROOT}/run/{turn}")
                    if turn:
                        os.rmdir(f"{ROOT}/run/{turn - 1}")
                barrier.wait(60)
                assert open(ROOT + "/run/latest", "rb").read() == content
                assert sorted(os.listdir(ROOT + "/run")) == [str(turn), "latest"]
                assert not os.path.exists(f"{ROOT}/run/{turn + 1}")
                barrier.wait(60)

        context = multiprocessing.get_context("fork")
        barrier = context.Barrier(2)
        nodes = [context.Process(target=node, args=(me, barrier)) for me in (0, 1)]
        for step in ("start", "join"):
            for each in nodes:
                getattr(each, step)()
        assert [each.exitcode for each in nodes] == [0, 0]
    """)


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
        first = exchange.seen.key == "log" and not meddled
        if first:
            meddled.append(True)
        after(lambda: first and bucket.put("log", start + b"theirs "))(exchange)

    meddled = []
    proxy.spoil("put complete", meddle, times=None)
    petrel("with open(ROOT + '/log', 'a') as log: log.write('mine')")
    assert bucket.get("log") == start + b"theirs mine"
