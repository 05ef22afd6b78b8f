"""Helper programs, as repositories call them. What they print must not depend on where `ROOT` is."""

import asyncio
import os
import subprocess
from pathlib import Path

ROOT = os.environ["ROOT"]
ODD = """it's $(touch run) "a" `b`;.pt"""


def show(command, **options):
    shell = isinstance(command, str)
    done = subprocess.run(command, shell=shell, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.args == command
    print(done.returncode, done.stdout.replace(ROOT, "ROOT"))


def begin():
    os.makedirs(f"{ROOT}/data/sub")
    for name in ("a.txt", "data/x.pt", "data/sub/y.pt", f"data/{ODD}"):
        Path(ROOT, name).write_text(f"{name}\n")


def end():
    for path in sorted(Path(ROOT).rglob("*")):
        print(path.relative_to(ROOT), path.is_file() and path.suffix != ".tgz" and path.read_text())


def check_files_and_folders():
    begin()
    print(os.system(f"mkdir -p {ROOT}/out/code && cp {__file__} {ROOT}/out/code"))
    show(["cp", "-r", Path(ROOT, "data"), Path(ROOT, "out")])
    show(["mv", f"{ROOT}/out/data/{ODD}", f"{ROOT}/absent", f"{ROOT}/a.txt", f"{ROOT}/out"])
    show(f"rm {ROOT}/data '{ROOT}/data/*' || rm -rf $OUT/data/*.pt {ROOT}/none*", env={**os.environ, "OUT": ROOT})
    show(["touch", f"{ROOT}/DONE", f"{ROOT}/out/a.txt"])
    end()


def check_pipes_and_redirections():
    begin()
    show(f"cat {ROOT}/data/*.pt | tr a-z A-Z > {ROOT}/upper; echo more >> {ROOT}/a.txt")
    show(f"sh -c 'cat; echo error >&2; exit 3' < {ROOT}/a.txt > {ROOT}/log 2>&1; echo $?")
    print(os.popen(f"[ -d {ROOT}/data ] && ls {ROOT}/data").read())

    async def count():
        child = await asyncio.create_subprocess_exec("wc", "-l", f"{ROOT}/a.txt", stdout=subprocess.PIPE)
        print((await child.communicate())[0].decode().replace(ROOT, "ROOT"))

    asyncio.run(count())
    end()


def check_links():
    begin()
    for text, name in (("x.pt", "data/latest"), ("../../a.txt", "data/sub/far"), ("sub", "data/near")):
        os.symlink(text, f"{ROOT}/{name}")
    data = f"{ROOT}/data"
    show(f"ln -sf {data}/x.pt {data} || mv {data}/latest {data}/x.pt || cp -a {data}/latest {data}/x.pt")
    show(f"tar ch --exclude={data}/sub/y.pt {data}/sub 2>/dev/null | tar xO")
    show(f'cp -rL {data} {ROOT}/plain && bash -c "rm -rf {data}/near/"')
    for name in ("latest", "near"):
        os.remove(f"{data}/{name}")
    end()


def check_archives_and_cd():
    begin()
    show(["tar", "czf", f"{ROOT}/data.tgz", "-C", ROOT, "data"])
    show(f"(cd {ROOT}/data/sub && tar xzf ../../data.tgz --strip-components 1) && echo unpacked")
    show(["tar", "-tf", f"{ROOT}/absent.tar"])
    end()
