"""Apply the same random file operations to a disk and to a bucket. Usage: state_machine.py DISK BUCKET SEED EXAMPLES

The differences that it allows for are marked "Listed", and are in docs/bucket-vs-disk.md.
"""

import glob
import itertools
import os
import shutil
import sys
from collections import Counter

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

DISK, BUCKET, SEED, EXAMPLES = sys.argv[1:]
paths = st.sampled_from(["a", "a", "b", "b", "a-1", "a/a", "a/a", "a/b", "b/a", "b/é +", "a/a/a"])
contents = st.builds(
    lambda word, times: word * times, st.sampled_from([b"x", b"line\n"]), st.sampled_from([0, 1, 3, 70_000])
)
modes = st.sampled_from(["rb", "wb", "ab", "xb", "r+b", "w+b", "a+b"])
examples = itertools.count()
outcomes = Counter()


def outcome(action, *arguments):
    try:
        return action(*arguments)
    except (OSError, ValueError) as error:
        return type(error).__name__, getattr(error, "errno", None)


def read(path):
    with open(path, "rb") as file:
        return file.read()


def tree(root):
    found = {}
    for folder, _, names in os.walk(root):
        found[os.path.relpath(folder, root)] = {name: read(os.path.join(folder, name)) for name in names}
    return found


def sized(path):
    return os.path.isdir(path) or os.stat(path).st_size


def write(path, mode, content):
    with open(path, mode) as file:
        return file.write(content), file.tell()


class SameOnBoth(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        example = next(examples)
        self.roots = f"{DISK}/{example}", f"{BUCKET}/{SEED}-{example}"
        self.files, self.open_name = (), None  # one file may stay open, on each side
        for root in self.roots:
            os.makedirs(f"{root}/a")  # from an empty start, most operations would only fail
            for name in ("a/b", "a-1"):
                write(f"{root}/{name}", "wb", b"start")

    def both(self, action, *names):
        on_disk, in_bucket = (outcome(action, *(f"{root}/{name}" for name in names)) for root in self.roots)
        assert in_bucket == on_disk, f"{in_bucket!r:.200} in the bucket, {on_disk!r:.200} on the disk"
        outcomes["error" if isinstance(on_disk, tuple) and isinstance(on_disk[0], str) else "success"] += 1

    def lacks_parent(self, name):
        """Listed: writing a file needs no parent folder."""
        return outcome(os.stat, os.path.dirname(f"{self.roots[0]}/{name}")) == ("FileNotFoundError", 2)

    def is_open(self, name):
        """Listed: an appender does not follow what is written through another descriptor."""
        return self.files and name == self.open_name

    @rule(name=paths, mode=modes, content=contents)
    def write(self, name, mode, content):
        if not self.lacks_parent(name) and not self.is_open(name):
            self.both(lambda path: write(path, mode, content), name)

    @rule(name=paths, action=st.sampled_from([os.mkdir, os.makedirs, os.rmdir, os.remove, shutil.rmtree]))
    def change(self, name, action):
        self.both(action, name)

    @rule(name=paths, action=st.sampled_from([read, sized, os.path.exists, os.path.isfile, os.path.isdir]))
    def ask(self, name, action):
        self.both(action, name)

    @rule(name=paths)
    def list(self, name):
        self.both(lambda path: sorted(os.listdir(path)), name)
        self.both(lambda path: sorted(glob.glob("**", root_dir=path, recursive=True)), name)

    @rule(name=paths, length=st.sampled_from([0, 3, 20]))
    def truncate(self, name, length):
        if not self.is_open(name):
            self.both(lambda path: os.truncate(path, length), name)

    @rule(source=paths, goal=paths)
    def rename(self, source, goal):
        if self.lacks_parent(goal):
            return
        self.both(os.rename, source, goal)
        if self.files and f"{self.open_name}/".startswith(f"{source}/") and os.path.exists(f"{self.roots[0]}/{goal}"):
            self.close()

    @rule(source=paths, goal=paths, action=st.sampled_from([shutil.copyfile, shutil.copy2]))
    def copy(self, source, goal, action):
        if not self.lacks_parent(goal) and not self.files:
            self.both(lambda one, other: action(one, other).removeprefix(other), source, goal)

    @precondition(lambda self: not self.files)
    @rule(name=paths, mode=modes)
    def open(self, name, mode):
        if not self.lacks_parent(name) and mode != "rb":
            on_disk, in_bucket = (outcome(open, f"{root}/{name}", mode, 0) for root in self.roots)
            if isinstance(on_disk, tuple) or isinstance(in_bucket, tuple):
                assert in_bucket == on_disk
            else:
                self.files, self.open_name = (on_disk, in_bucket), name

    @precondition(lambda self: self.files)
    @rule(
        call=st.tuples(st.just("write"), contents)
        | st.tuples(st.sampled_from(["read", "seek", "truncate"]), st.integers(0, 12))
        | st.just(("tell",)),
        sync=st.booleans(),
    )
    def use(self, call, sync):
        on_disk, in_bucket = (outcome(getattr(file, call[0]), *call[1:]) for file in self.files)
        assert in_bucket == on_disk
        if sync:
            os.fsync(self.files[1])

    @precondition(lambda self: self.files)
    @rule()
    def close(self):
        files, self.files = self.files, ()
        for file in files:
            file.close()

    def teardown(self):
        self.close()
        assert tree(self.roots[1]) == tree(self.roots[0])


options = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
options["phases"] = [Phase.generate]  # shrinking against a server takes too long
run_state_machine_as_test(
    seed(int(SEED))(SameOnBoth), settings=settings(max_examples=int(EXAMPLES), stateful_step_count=40, **options)
)
print(outcomes["success"], outcomes["error"])
