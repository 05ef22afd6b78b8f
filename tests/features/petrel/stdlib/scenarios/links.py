"""Symbolic links, and a working directory."""

import glob
import os
import shutil
import stat
import tempfile
from pathlib import Path

_LINKS = {"file": "run/a", "folder": "run", "chain": "file", "dangling": "gone", "loop": "loop", "run/up": "../file"}


def _tree(at):
    at.fill("run/a", "run/sub/b")
    for name, target in _LINKS.items():
        os.symlink(target, at(name))


def _write(path, mode):
    with open(path, mode) as file:
        return file.write(mode)


def _kind(status):
    return stat.S_IFMT(status.st_mode), stat.S_ISDIR(status.st_mode) or status.st_size


def asking_about_links(at, see):
    _tree(at)
    for name in ("file", "file/", "file/x", "folder", "folder/", "folder/a", "folder/up", "folder/no", "dangling"):
        for question in ("exists", "lexists", "isfile", "isdir", "islink", "realpath"):
            see(getattr(os.path, question), at(name))
        see(lambda path: _kind(os.stat(path)), at(name))
        see(lambda path: _kind(os.lstat(path)), at(name))
        see(lambda path: sorted(os.listdir(path)), at(name))
        see(os.readlink, at(name))
        see(at.read, name)
    see(at.read, "loop")
    see(os.path.samefile, at("chain"), at("run/a"))
    see(os.open, at("file"), os.O_RDONLY | os.O_NOFOLLOW)
    see(lambda: sorted((each.name, each.is_symlink(), each.is_dir()) for each in os.scandir(at("run"))))
    see(lambda: sorted(glob.glob(at("folder/*"))))


def writing_through_links(at, see):
    _tree(at)
    for name, mode in [("chain", "w"), ("file", "a"), ("file", "r+"), ("dangling", "x"), ("dangling", "a")]:
        see(_write, at(name), mode)
    for name, mode in [("folder", "w"), ("folder/new", "w"), ("folder/once", "x"), ("folder/sub/b", "a")]:
        see(_write, at(name), mode)
    with open(at("run/a"), "a") as unsent:
        print("seen through the link", file=unsent, flush=True)
        see(at.read, "chain")
    see(os.mkdir, at("folder"))
    see(os.makedirs, at("folder"), exist_ok=True)
    see(os.makedirs, at("folder/c/d"))
    see(shutil.copyfile, at("run/sub/b"), at("file"))
    see(shutil.copyfile, at("run/a"), at("file"))
    see(shutil.copy2, at("file"), at("copy"))
    see(shutil.copy2, at("file"), at("second"), follow_symlinks=False)
    see(shutil.copytree, at("run"), at("followed"))
    see(shutil.copytree, at("folder"), at("kept"), symlinks=True)
    see(os.utime, at("file"), (1, 2))
    see(os.path.getmtime, at("run/a"))


def replacing_links(at, see):
    _tree(at)
    for name in ("file", "run", "run/a", "dangling", "run/a/x", "folder/inner"):
        see(os.symlink, "sub", at(name))
    os.symlink("run/sub/b", at("tmp"))
    see(os.replace, at("tmp"), at("file"))
    see(os.rename, at("folder/a"), at("folder/sub/a"))
    see(os.rename, at("run/sub"), at("folder"))
    see(os.rename, at("folder"), at("latest"))
    see(os.rmdir, at("latest"))
    shutil.rmtree(at("latest"), ignore_errors=False, onerror=lambda *_: see(str, "refused"))
    for name in ("latest/", "latest/sub/a", "latest/up", "dangling", "loop", "latest"):
        see(os.remove, at(name))
    Path(at("whole")).symlink_to(Path(at("run/sub/b")).resolve())
    see(at.read, "whole")
    os.remove(at("whole"))


def working_directory(at, see):
    at.fill("run/a", "run/sub/b", "beside")
    os.symlink("run/sub", at("link"))
    start, run, link = os.getcwd(), os.path.abspath(at("run")), os.path.abspath(at("link"))
    for name in ("beside", "absent"):
        see(os.chdir, at(name))
    os.chdir(run)
    see(_write, "new", "w")
    see(os.makedirs, "made/deep")
    see(os.rename, "a", "../moved")
    see(lambda: (sorted(os.listdir()), sorted(glob.glob("**", recursive=True)), sorted(map(str, Path().rglob("b")))))
    see(lambda: (Path.cwd().name, (Path.cwd() / "new").read_text(), os.path.relpath(os.path.abspath("sub/b"))))
    see(os.path.exists, "")
    see(os.rmdir, ".")
    with tempfile.TemporaryDirectory() as local:  # its removal names entries relative to descriptors
        os.makedirs(f"{local}/sub/b")
        see(lambda: os.path.isdir(os.path.relpath(local)))
    see(lambda: os.path.exists(local))
    os.chdir("..")
    see(lambda: sorted(os.listdir(".")))
    os.chdir(link)
    see(lambda: (Path.cwd().name, os.listdir()))
    os.rename(run, run + "-done")
    see(_write, "late", "w")
    os.chdir(start)
    see(os.listdir)
