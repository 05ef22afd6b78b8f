"""Small programs that write one file, made from a seed, and a comparison of what they leave on a disk and in a bucket.

python -m tests.rigs.programs 0 10000 [--warm]    # the first seed, and how many
"""

import collections
import random
import shutil
import sys
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from tests.rigs.bucket import Bucket
from tests.rigs.runner import Runner, WarmRunner
from tests.rigs.s3_server import S3Server
from tests.rigs.warm import S3_CLIENT

OLD = b"what was there before\n" * 3

# Whether it needs a text file (None: either), what it makes of `{open}`, and how it writes `item` to that `{file}`.
WRAPPERS = {
    "plain": (None, "{open}", "{file}.write(item)"),
    "print": (True, "{open}", "print(item, file={file})"),
    "json": (True, "{open}", "json.dump({{'a': item}}, {file})"),
    "csv": (True, "{open}", "csv.writer({file}).writerow([1, item])"),
    "pickle": (False, "{open}", "pickle.dump([item, 1], {file})"),
    "gzip": (None, "gzip.open(path, {mode!r})", "{file}.write(item)"),
    "text layer": (False, "io.TextIOWrapper({open})", "{file}.write(item.decode())"),
    "logging": (True, "logging.FileHandler(path, {mode!r})", "{file}.handle(logging.makeLogRecord({{'msg': item}}))"),
}
ENDINGS = {
    "close": "file.close()",
    "last reference": "pass",
    "never named": "pass",
    "exception": "raise KeyError('the program fails')",
    "global": "globals()['kept'] = file",
    "sys.exit": "sys.exit(3)",
    "os._exit": "file.flush(); os._exit(0)",
    "SIGTERM": "file.flush(); ready.send(1); time.sleep(300)",
}
PROCESSES = {
    "main": "work(sys.argv[1], None)",
    "thread": "thread = threading.Thread(target=work, args=(sys.argv[1], None)); thread.start(); thread.join()",
    "fork": "in_a_child('fork')",
    "spawn": "in_a_child('spawn')",
}
SOURCE = """\
import csv, gzip, io, json, logging, os, pickle, sys, threading, time, types

gzip.time = types.SimpleNamespace(time=lambda: 0)  # it stores the time


def work(path, ready):
{body}


def in_a_child(method):
    import multiprocessing

    context = multiprocessing.get_context(method)
    waiting, ready = context.Pipe(duplex=False)
    child = context.Process(target=work, args=(sys.argv[1], ready))
    child.start()
    ready.close()
    if {terminates}:
        waiting.recv()
        child.terminate()
    if {joins}:
        child.join()


if __name__ == "__main__":
    {start}
"""


@dataclass(frozen=True)
class Program:
    wrapper: str
    mode: str
    is_text: bool
    buffering: int
    sizes: tuple
    ending: str
    process: str
    joins: bool
    home: str
    before: str  # what is there: the file, its folder, a folder that the program makes, or nothing
    closes_too: bool = False

    @classmethod
    def from_seed(cls, seed):
        pick = random.Random(seed)
        wrapper, ending = pick.choice(list(WRAPPERS)), pick.choice(list(ENDINGS))
        needs_text = WRAPPERS[wrapper][0]
        is_text = pick.random() < 0.5 if needs_text is None else needs_text
        mode = pick.choice(["w", "w", "a", "x"] + ([] if wrapper == "gzip" else ["r+", "w+", "a+"]))
        places = [] if mode == "x" else ["file", "file"]
        return cls(
            wrapper=wrapper,
            mode=mode,
            is_text=is_text,
            buffering=pick.choice([-1, -1, 100, 1 if is_text else 0]),
            sizes=tuple(pick.choices([0, 7, 7, 3000, 9000, 105_000], k=pick.randint(1, 3))),
            ending=ending,
            process=pick.choice(["fork", "spawn"] if ending == "SIGTERM" else ["main", "main", *PROCESSES]),
            joins=pick.random() < 0.7,
            home=pick.choice(["writable", "unwritable", "not used"]),
            before="file" if mode == "r+" else pick.choice([*places, "folder", "makedirs", "nothing"]),
        )

    def source(self):
        _, make, write = WRAPPERS[self.wrapper]
        mode = self.mode + ("t" if self.is_text else "b")
        opened = make.format(open=f"open(path, {mode!r}, {self.buffering})", mode=mode)
        encode = "" if self.is_text else ".encode()"
        items = [f"item = ' '.join(map(str, range({size})))[:{size}]{encode}" for size in self.sizes]
        lines = ["os.makedirs(os.path.dirname(path))"] if self.before == "makedirs" else []
        if self.ending == "never named":
            lines += [items[0], write.format(file=opened)]
        else:
            lines += [f"file = {opened}", *(line for item in items for line in (item, write.format(file="file")))]
            if self.closes_too:
                lines += ["file.flush()"] if self.ending == "os._exit" else []
                lines += ["file.close(); os._exit(0)"]
        body = textwrap.indent("\n".join([*lines, ENDINGS[self.ending]]), "    ")
        terminates = self.ending == "SIGTERM"
        return SOURCE.format(body=body, terminates=terminates, joins=self.joins, start=PROCESSES[self.process])


def on_a_disk(program, run):
    """The exit status, and the file's bytes."""
    file = run.folder / "disk" / "folder" / "file"
    shutil.rmtree(file.parents[1], ignore_errors=True)
    (file.parents[1] if program.before == "makedirs" else file.parent).mkdir(parents=True)
    if program.before == "file":
        file.write_bytes(OLD)
    return run(program.source(), file, check=False).returncode, file.read_bytes()


def in_a_bucket(program, run, bucket, prefix):
    """The finished process, and the objects."""
    if program.before in ("file", "folder"):
        bucket.put(f"{prefix}folder/{'file' if program.before == 'file' else ''}", OLD * (program.before == "file"))
    env = {"TMPDIR": run.folder, "AUTOPATCH_CACHE_DIR": run.cache if program.home == "not used" else None}
    env["HOME"] = "/dev/null/home" if program.home == "unwritable" else run.home
    done = run(program.source(), f"{bucket.url}/{prefix}folder/file", features="petrel", env=env, check=False)
    return done, {name: bucket.get(prefix + name) for name in bucket.files(prefix)}


def compare(seed, run, bucket):
    """`equal`; `whole` if the bucket also has a buffer that the disk lost; else what is wrong."""
    program = Program.from_seed(seed)
    status, expected = on_a_disk(program, run)
    done, found = in_a_bucket(program, run, bucket, f"{seed}/")
    if done.returncode == status and "autopatch:" not in done.stderr and not list(run.cwd.iterdir()):
        if found == {"folder/file": expected}:
            return "equal"
        if found == {"folder/file": on_a_disk(replace(program, closes_too=True), run)[1]}:
            return "whole"
    sizes = {name: len(content) for name, content in found.items()}
    verdict = "said so" if "autopatch:" in done.stderr else "silent"
    return f"{verdict}: {program}\nstatus {done.returncode} for {status}, {sizes} for {len(expected)}\n{done.stderr}"


def warm_runner(folder):
    return WarmRunner(folder, preload=["csv", "gzip", "logging", "multiprocessing.connection", "pickle", *S3_CLIENT])


def main(first, count, runner):
    with tempfile.TemporaryDirectory() as folder, S3Server(Path(folder, "s3")) as server:
        bucket = Bucket(server.endpoint)

        def one(seed):
            run = runner(Path(folder, str(seed)))
            run.env |= server.environment()
            verdict = compare(seed, run, bucket)
            shutil.rmtree(run.folder)
            if verdict not in ("equal", "whole"):
                print(seed, verdict, flush=True)
            return verdict.partition(":")[0]

        totals = collections.Counter()
        with ThreadPoolExecutor(3) as pool:
            for verdict in pool.map(one, range(first, first + count)):
                totals[verdict] += 1
                if totals.total() % 500 == 0 or totals.total() == count:
                    print(dict(totals), flush=True)
    return totals["silent"]


if __name__ == "__main__":
    sys.exit(bool(main(*map(int, sys.argv[1:3]), warm_runner if "--warm" in sys.argv else Runner)))
