"""`os` and `os.path`."""

import os
import stat

_NAMES = ("file", "file/", "file/below", "full", "full/", "full/.", "empty", "absent", "absent/below")


def _tree(at):
    at.fill("file", "full/a", "full/sub/b", "empty/")


def questions(at, see):
    _tree(at)
    for path in map(at, (*_NAMES, "nul\0", "full/../file", "full//a", "x" * 1100)):
        for question in ("exists", "lexists", "isfile", "isdir", "islink", "ismount"):
            see(getattr(os.path, question), path)
        see(lambda path: stat.S_IFMT(os.stat(path).st_mode), path)
        see(lambda path: sorted(os.listdir(path)), path)
        see(os.access, path, os.R_OK | os.W_OK)
        see(os.readlink, path)
    for path in map(at, _NAMES):
        see(os.path.realpath, path)
        see(os.listxattr, path)
        see(os.chmod, path, 0o755)
    see(os.path.getsize, at("full/a"))
    see(os.path.samefile, at("file"), at("full/../file"))
    see(os.path.samefile, at("file"), at("full/a"))
    see(os.path.relpath, at("full/a"), at("empty"))


def making(at, see):
    _tree(at)
    for name in (*_NAMES, "slash/"):
        see(os.mkdir, at(name))
    for name in ("file", "file/a/b", "full", "a/b/c", "d/e/"):
        see(os.makedirs, at(name))
        see(os.makedirs, at(name), exist_ok=True)


def removing(at, see):
    for remove in (os.remove, os.rmdir):
        _tree(at)
        for name in ("file/", "file/below", "file", "full", "empty/.", "empty", "absent", "full/sub/b"):
            see(remove, at(name))
        see(os.listdir, at("full/sub"))
    at.fill("x/y/z/")
    see(os.removedirs, at("x/y/z"))


def renaming(at, see):
    pairs = [
        *(("file", target) for target in ("new", "file", "full/a", "empty", "full", "new/", "full/a/below")),
        *(("full", target) for target in ("new", "new/", "full", "file", "empty", "full/sub/in", "file/below")),
        *(("full/sub", "full"), ("empty", "full"), ("empty", "new"), ("absent", "new"), ("file/", "new")),
        *(("full/sub/b", "b"), ("full/a", "full"), ("full/.", "new")),
    ]
    for number, (source, target) in enumerate(pairs):
        at.fill(*(f"{number}/{name}" for name in ("file", "full/a", "full/sub/b", "empty/")))
        see(os.replace, at(f"{number}/{source}"), at(f"{number}/{target}"))
    at.fill("old/deep/file")
    see(os.renames, at("old/deep/file"), at("new/deep/file"))


def scanning(at, see):
    _tree(at)
    for folder in (at(), at("full/"), os.fsencode(at("full"))):
        with os.scandir(folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                see(lambda each: (each, each.path, os.fspath(each), each.is_dir(), each.is_file()), entry)
                see(lambda each: os.path.samestat(each.stat(), os.lstat(each)), entry)
                see(lambda each: each.inode() == os.stat(each).st_ino, entry)
    for name in ("file", "absent"):
        see(os.scandir, at(name))
        see(list, os.walk(at(name), onerror=lambda error: see(type, error)))
    for topdown in (True, False):
        see(sorted, [(top, sorted(folders), sorted(files)) for top, folders, files in os.walk(at(), topdown)])


def times(at, see):
    at.fill("file")
    for arguments in ({"times": (1, 2.5)}, {"ns": (1, 1_600_000_000_123_456_789)}):
        see(os.utime, at("file"), **arguments)
        see(lambda: os.stat(at("file")).st_mtime_ns)
    for wrong in ({"times": (1,)}, {"times": 5}, {"times": (1, 2), "ns": (1, 2)}, {"ns": (1.5, 2.5)}, {"when": 1}):
        see(os.utime, at("file"), **wrong)
    os.rename(at("file"), at("renamed"))
    see(os.path.getmtime, at("renamed"))
    see(os.utime, at())
    os.utime(at("renamed"))
    see(lambda: os.path.getmtime(at("renamed")) > 1_700_000_000)


def odd_names(at, see):
    names = ["a b", " ends ", "a+b", "100%", "%41", "a#b", "a?b=c&d", "é日本😀", "tab\t", "line\nfeed", "cr\r", "\x01"]
    names += ["<&>'\"", "a:b", "~", "*", "[x]", "...", "s3", "xs3:", "\x7f\x85\u2028"]
    at.fill(*(f"one/{name}/{name}" for name in names))
    see(sorted, os.listdir(at("one")))
    os.rename(at("one"), at("two"))
    for name in names:
        see(os.listdir, at(f"two/{name}"))
        see(at.read, f"two/{name}/{name}")
