"""`open`, and descriptors."""

import io
import mmap
import os
import subprocess
import sys


def _use(path, mode, see, **options):
    data = b"new" if "b" in mode else "new"
    with open(path, mode, **options) as file:
        see(lambda: (file.name, file.mode, file.readable(), file.writable(), file.seekable(), file.isatty()))
        see(file.tell)
        see(file.read, 2)
        see(file.write, data)
        see(file.seek, 0)
        see(file.read)
    see(file.read)
    see(file.fileno)
    see(file.close)


def every_mode(at, see):
    for mode in ("r", "w", "a", "x", "r+", "w+", "a+", "x+"):
        for kind, buffering in (("t", -1), ("b", -1), ("b", 0)):
            name = f"{mode}{kind}{buffering}"
            at.fill(f"old-{name}")
            for state in ("old", "new"):
                see(_use, at(f"{state}-{name}"), mode + kind, see, buffering=buffering)


def wrong_paths(at, see):
    at.fill("file", "folder/")
    for name in ("folder", "folder/", "file/", "file/below", "file/far/below", "absent/", "nul\0"):
        for mode in ("r", "w", "a", "x", "r+"):
            see(open, at(name), mode)


def wrong_arguments_leave_the_file_alone(at, see):
    for mode in ("", "rw", "wbt", "q", "ww", 3):
        see(open, at("file"), mode)
    see(open, at("file"), "wb", encoding="utf-8")
    see(open, at("file"), "wb", newline="")
    see(open, at("file"), "w", closefd=False)
    see(open, at("file"), "w", buffering="1")
    see(open, at("file"), "w", colour=1)


def encodings_and_newlines(at, see):
    for encoding in ("utf-8-sig", "utf-16", "latin-1"):
        for mode in "wa":  # the second must add no byte-order mark
            with io.open(at(encoding), mode, encoding=encoding) as file:  # noqa: UP020
                file.write("é\n")
        with open(file=at(encoding), encoding=encoding) as file:
            see(file.read)
    with open(at("latin-1"), encoding="ascii", errors="replace") as file:
        see(file.read)
    for number, newline in enumerate((None, "", "\n", "\r", "\r\n")):
        with open(at(f"lines{number}"), "w", newline=newline) as file:
            file.write("a\nb\r\nc\rd")
        with open(at(f"lines{number}"), newline=newline) as file:
            see(list, file)
            see(lambda: file.newlines)


def seeking(at, see):
    with open(at("big"), "wb") as file:
        file.write(bytes(range(251)) * 10_000)
        file.seek(100, os.SEEK_END)
        file.write(b"after a hole")
    for buffering in (0, 16, -1):
        with open(at("big"), "rb", buffering) as file:
            for offset, whence in ((2**20 - 3, 0), (-15, 2), (-(2**21), 1), (5, 2), (-1, 0), (0, 9), (1.5, 0), (7, 0)):
                see(file.seek, offset, whence)
                see(file.read, 8)
            see(file.readinto, bytearray(9))
            see(file.readinto, b"read-only")
            see(file.readline)
            see(file.truncate, 1)
            see(lambda: len(file.read()))
            see(os.pread, file.fileno(), 4, 2_000_000)
            see(file.tell)


def truncating(at, see):
    for mode in ("r+b", "ab", "a+b"):
        at.fill(f"long-{mode}")
        with open(at(f"long-{mode}"), mode) as file:
            see(file.truncate, 3)
            file.write(b"!")
    at.fill("cut", "grown", "descriptor", "folder/")
    for name, size in (("cut", 1), ("grown", 9), ("absent", 1), ("folder", 1), ("cut", -1)):
        see(os.truncate, at(name), size)
    with open(at("descriptor"), "ab") as file:
        os.ftruncate(file.fileno(), 2)


def openers_and_descriptors(at, see):
    with open(at("private"), "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write("secret")
    with open(at("private"), opener=os.open) as file:
        see(lambda: (file.name, file.read(), os.fstat(file.fileno()).st_size))
    descriptor = os.open(at("raw"), os.O_RDWR | os.O_CREAT | os.O_EXCL)
    see(os.write, descriptor, b"abc")
    with open(descriptor, "wb", closefd=False) as file:
        file.write(b"def")
    see(os.fsync, descriptor)
    copy = os.dup(descriptor)
    os.close(descriptor)
    os.write(copy, b"ghi")
    os.close(copy)
    see(at.read, "raw")
    with os.fdopen(os.open(at("raw"), os.O_WRONLY), "wb") as file:
        file.write(b"A")
    see(os.open, at("raw"), os.O_CREAT | os.O_EXCL)
    see(os.open, at("raw"), os.O_DIRECTORY)
    see(os.open, at("absent"), os.O_WRONLY)
    see(os.open, at(), os.O_WRONLY)
    os.close(os.open(at("made"), os.O_CREAT))
    folder = os.open(at(), os.O_RDONLY)
    see(os.fsync, folder)
    os.close(folder)


def a_file_that_is_still_open(at, see):
    with open(at("draft"), "w") as file:
        print("one", file=file, flush=True)
        see(os.listdir, at())
        see(os.path.getsize, at("draft"))
        see(at.read, "draft")
        os.rename(at("draft"), at("final"))
        file.write("two")
    with open(at("deleted"), "w") as file:
        os.remove(at("deleted"))
        file.write("gone")
    with open(at("shared"), "a") as one, open(at("shared"), "a") as other:
        for file in (one, other):
            print("line", file=file, flush=True)
        see(at.read, "shared")


def a_time_set_while_open(at, see):
    with open(at("file"), "wb", 0) as file:
        file.write(b"data")
        os.utime(at("file"), (5, 6))
        see(os.path.getmtime, at("file"))
    see(os.path.getmtime, at("file"))


def redirected_output(at, see):
    saved = os.dup(1)
    with open(at("output"), "w") as file:
        os.dup2(file.fileno(), 1)
    os.write(1, b"through descriptor 1")
    os.dup2(saved, 1)
    os.close(saved)
    see(at.read, "output")


def reopening(at, see):
    with open(at("file"), "wb", 0) as first:
        first.write(b"first")
        with open(at("file"), "wb") as second:
            second.write(b"2")
        first.write(b"!")
        with open(at("file"), "ab") as third:
            third.write(b"3")
    see(at.read, "file")
    os.mkdir(at("folder"))
    with open(at("folder/log"), "a") as log:
        print("before", file=log, flush=True)
        see(os.rmdir, at("folder"))
        os.rename(at("folder"), at("renamed"))
        print("after", file=log)


def the_second_writer_outlasts_the_first(at, see):
    for mode in ("w", "a", "r+"):
        with open(at(mode), "w") as first:
            first.write("first")
            second = open(at(mode), mode)  # noqa: SIM115
        with second:
            second.write("second")
        see(at.read, mode)


def following_a_file_that_this_process_writes(at, see):
    with open(at("file"), "wb", 0) as writer, open(at("file"), "rb") as reader:
        for data in (b"one", b"two"):
            writer.write(data)
            see(reader.read)


def memory_maps(at, see):
    at.fill("read", "written", "outlives")
    with open(at("read"), "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as memory:
        see(memory.read)
    with open(at("written"), "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[:2] = b"WR"
    with open(at("outlives"), "r+b") as file:
        memory = mmap.mmap(file.fileno(), 0)
    memory[:3] = b"OUT"
    memory.close()
    see(at.read, "outlives")


def child_processes(at, see):
    at.fill("input")
    for mode in "wa":
        with open(at("input")) as source, open(at("output"), mode) as target:
            see(subprocess.call, ["cat"], stdin=source, stdout=target)
    with open(at("late"), "w") as target:
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=target)
    child.communicate(b"after the parent closed it")
    see(at.read, "late")
    see(subprocess.check_output, [sys.executable, "-c", f"print(open({at('output')!r}).read())"])
