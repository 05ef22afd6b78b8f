"""pathlib, glob, shutil, filecmp and tempfile."""

import filecmp
import glob
import os
import shutil
import tempfile
from pathlib import Path

_TREE = ("a.txt", "b.pt", ".hidden", "sub/c.txt", "sub/deep/d.txt", "sub/.secret/e.txt", "empty/")


def paths(at, see):
    root = Path(at())
    file = root / "a" / "b" / "file.txt"
    see(file.parent.mkdir)
    see(file.parent.mkdir, parents=True)
    see(file.parent.mkdir, exist_ok=True)
    see(file.write_text, "é", encoding="utf-8")
    see(file.touch)
    see(file.touch, exist_ok=False)
    see((root / "touched").touch)
    for path in (file, file.parent, root / "absent", file / "below"):
        for method in ("exists", "is_file", "is_dir", "is_symlink", "is_fifo", "read_bytes", "resolve", "readlink"):
            see(getattr(path, method))
        see(lambda path: sorted(path.iterdir()), path)
        see(_resolve_strictly, path)
        see(path.chmod, 0o755)
        see(path.samefile, file)
        see(lambda path: path.lstat().st_nlink > 0, path)
    see(file.owner)
    moved = see(file.rename, root / "moved")
    see(moved.replace, root / "touched")
    see(moved.unlink)
    see(moved.unlink, missing_ok=True)
    see(file.parent.rmdir)


def patterns(at, see):
    at.fill(*_TREE)
    wanted = ["*", "*/", "*.txt", ".*", "?.p[st]", "*/*", "**", "**/", "**/*.txt", "sub/**", "*/c.txt", "a.txt"]
    for pattern in (*wanted, "absent/*", "absent/**", "a.txt/*", "a.txt/**", "**/deep/*"):
        see(lambda each: sorted(glob.glob(at(each), recursive=True)), pattern)
        see(lambda each: sorted(glob.iglob(each, root_dir=at(), recursive=True)), pattern)
        see(lambda each: sorted(Path(at()).glob(each)), pattern)
    see(lambda: sorted(glob.glob(os.fsencode(at("**")), recursive=True)))
    see(lambda: sorted(glob.glob(at("**"), recursive=True, include_hidden=True)))
    see(lambda: sorted(Path(at()).rglob("*.txt")))
    see(lambda: sorted((top, sorted(files)) for top, _, files in Path(at()).walk()))


def copying(at, see):
    at.fill("file", "folder/")
    os.utime(at("file"), (1, 1000))
    for copy in (shutil.copyfile, shutil.copy, shutil.copy2):
        for target in (copy.__name__, "folder", "file", "file/below"):
            see(copy, at("file"), at(target))
        see(lambda name: os.path.getmtime(at(name)) == 1000, copy.__name__)
        see(copy, at("absent"), at("never"))
        see(copy, at("folder"), at("never"))
        see(copy, Path(at("file")), Path(at("path")))
    see(shutil.copymode, at("file"), at("copy"))
    see(shutil.copystat, at("file"), at("copy"))
    see(os.path.getmtime, at("copy"))
    see(lambda: shutil.disk_usage(at()).free > 0)
    see(shutil.disk_usage, at("absent"))


def copying_over_an_open_file(at, see):
    at.fill("source")
    with open(at("log"), "a") as log:
        print("before", file=log, flush=True)
        shutil.copyfile(at("source"), at("log"))
        print("after", file=log, flush=True)
    see(at.read, "log")


def trees(at, see):
    at.fill(*(f"tree/{name}" for name in _TREE), "file", "odd/\x01", "odd/<&> +%", "odd/\x85\u2028")
    see(shutil.copytree, at("tree"), at("copy"), ignore=shutil.ignore_patterns("*.pt"))
    see(shutil.copytree, at("tree"), at("copy"))
    see(shutil.copytree, at("tree/sub"), at("copy"), dirs_exist_ok=True)
    see(shutil.move, at("copy/sub"), at("moved"))
    see(shutil.move, at("copy/a.txt"), at("moved"))
    see(shutil.move, at("tree/a.txt"), at("moved"))
    see(shutil.move, at("moved"), at("moved/deep"))
    see(shutil.move, at("absent"), at("never"))
    for name in ("tree/sub", "tree/empty", "odd", "file", "absent"):
        see(shutil.rmtree, at(name))
        see(shutil.rmtree, at(name), ignore_errors=True)
    failures = set()
    see(shutil.rmtree, at("file"), onerror=lambda function, path, error: failures.add((path, error[0])))
    see(list, failures)


def to_and_from_a_disk(at, see):
    at.fill(*(f"tree/{name}" for name in _TREE))
    with tempfile.TemporaryDirectory() as local:
        shutil.copytree(at("tree"), f"{local}/down")
        shutil.copytree(f"{local}/down", at("up"))
        shutil.move(at("tree"), f"{local}/moved")
        see(sorted, os.listdir(f"{local}/moved"))
        shutil.move(f"{local}/moved", at("back"))
        shutil.move(f"{local}/down/b.pt", at("b.pt"))
        see(sorted, os.listdir(local) + os.listdir(f"{local}/down"))
        os.mkfifo(f"{local}/pipe")
        see(lambda: shutil.copy2(f"{local}/pipe", at("pipe")))


def comparing(at, see):
    at.fill("one/same", "one/only", "one/sub/x")
    shutil.copytree(at("one"), at("two"))
    os.remove(at("two/only"))
    Path(at("two/sub/x")).write_text("other")
    see(filecmp.cmp, at("one/same"), at("two/same"))
    see(filecmp.cmp, at("one/sub/x"), at("two/sub/x"), shallow=False)
    see(filecmp.cmp, at("one/same"), at("absent"))
    see(filecmp.cmpfiles, at("one"), at("two"), ["same", "only", "sub/x"])
    both = filecmp.dircmp(at("one"), at("two"))
    see(lambda: (both.left_only, both.same_files, both.subdirs["sub"].diff_files))


def temporary_files(at, see):
    for kind in (tempfile.TemporaryFile, tempfile.NamedTemporaryFile, tempfile.SpooledTemporaryFile):
        with kind(dir=at()) as file:
            file.write(b"data")
            file.fileno()
            file.seek(0)
            see(file.read)
            see(len, os.listdir(at()))
        see(os.listdir, at())
    with tempfile.NamedTemporaryFile("w", dir=at(), delete=False) as file:
        file.write("kept")
    os.replace(file.name, at("kept"))
    descriptor, name = tempfile.mkstemp(dir=at())
    with os.fdopen(descriptor, "w") as file:
        file.write("made")
    os.rename(name, at("made"))
    with tempfile.TemporaryDirectory(dir=at()) as folder:
        Path(folder, "file").write_text("gone")
        see(list, os.listdir(folder))
    os.rename(tempfile.mkdtemp(dir=at()), at("folder"))


def _resolve_strictly(path):
    try:
        return path.absolute().resolve(strict=True).name
    except NotADirectoryError:  # on a disk, which path it names depends on Python's version
        return "below a file"
