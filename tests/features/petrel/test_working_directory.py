"""A working directory in a bucket, as children and native code meet it. `io.FileIO` is native code."""

import subprocess

import pytest

from tests.rigs.proxy import s3_error
from tests.rigs.runner import messages, wait_until

pytestmark = pytest.mark.warm

ENTER = "import io, subprocess\nos.makedirs(ROOT + '/run', exist_ok=True)\nos.chdir(ROOT + '/run')\n"
CHILDREN = """
import multiprocessing, subprocess

CHILD = "import sys; open(sys.argv[1], 'w').write(open('data').read() + open('../beside').read())"
if __name__ == "__main__":
    subprocess.run([sys.executable, "-c", CHILD, "by-cwd"], cwd=sys.argv[1], env=dict(BEFORE), check=True)
    os.chdir(sys.argv[1])
    subprocess.run([sys.executable, "-c", CHILD, "inherited"], check=True)
    for method in ("fork", "spawn"):
        worker = multiprocessing.get_context(method).Process(target=os.mkdir, args=[method])
        worker.start(), worker.join()
    print(sorted(os.listdir()), open("by-cwd").read(), open("inherited").read())
"""


def nothing_is_local(run):
    return not [*run.cwd.iterdir(), *run.cache.glob("*/cwd/*"), *run.cache.glob("*/spool/*")]


@pytest.mark.parametrize("mapped", [False, True], ids=["location", "mapped"])
def test_python_children_follow(petrel, run, bucket, mapped):
    bucket.put("run/data", b"a")
    bucket.put("beside", b"remote")
    (beside := run.cwd / "beside").write_text("local")
    env = {"AUTOPATCH_PETREL_MAP": f"./out={bucket.url}/run"} if mapped else {}
    code = "BEFORE = dict(os.environ)" + CHILDREN
    result = petrel(code, "out" if mapped else f"{bucket.url}/run", env=env, warm=False)
    read = "alocal" if mapped else "aremote"
    assert result.stdout == f"['by-cwd', 'data', 'fork', 'inherited', 'spawn'] {read} {read}\n"
    beside.unlink()
    assert result.stderr == "" and nothing_is_local(run)


def test_what_native_code_writes_arrives(petrel, run, bucket):
    code = """
os.makedirs("sub")
io.FileIO("sub/seen", "w").write(b"1")
assert open("sub/seen").read() == "1"
io.FileIO("replaced", "w").write(b"old")
open("replaced", "a").write("er")
assert subprocess.run(["sort", "replaced"], capture_output=True).returncode  # rather than the old content
subprocess.run(["awk", 'BEGIN { print 1 > "child"; print 1 > "partial" }'], check=True)
subprocess.run(["awk", 'BEGIN { print 2 >> "child"; system("mv partial whole; ln -s whole link") }'], check=True)
assert sorted(os.listdir(ROOT + "/run")) == ["child", "link", "replaced", "sub", "whole"]
assert open("link").read() == "1\\n"
never_closed = io.FileIO("log", "w")
os.chdir("/")
never_closed.write(b"late")
"""
    assert petrel(ENTER + code).stderr == ""
    stored = {name: bucket.get(f"run/{name}") for name in bucket.files("run/")}
    expected = {"child": b"1\n2\n", "link": b"whole", "log": b"late", "replaced": b"older", "whole": b"1\n"}
    assert stored == expected | {"sub/seen": b"1"}
    assert nothing_is_local(run)


def test_native_code_replaces_no_object_that_it_could_not_see(petrel, run, bucket):
    bucket.put("run/log", b"first run\n")
    result = petrel(ENTER + "io.FileIO('log', 'a').write(b'second run')", check=False)
    (kept,) = run.cache.glob("*/spool/*/data")
    assert result.returncode == 1 and str(kept) in messages(result)[-1]
    assert (bucket.get("run/log"), kept.read_bytes()) == (b"first run\n", b"second run")


def test_a_failed_upload_is_reported_and_kept(petrel, run, bucket, proxy):
    bucket.put("run/", b"")
    proxy.spoil("put", s3_error(403, "AccessDenied"), times=None)
    result = petrel(ENTER + "io.FileIO('a', 'w').write(b'1')", check=False)
    (kept,) = run.cache.glob("*/spool/*/data")
    assert result.returncode == 1 and str(kept) in result.stderr and kept.read_bytes() == b"1"


def test_a_write_above_the_bucket_is_reported(petrel):
    result = petrel(ENTER + "io.FileIO('../../a', 'w').write(b'1')", check=False)
    assert result.returncode == 1 and "s3:/a" in result.stderr


def test_after_a_kill_recover_sends_it(petrel, run, bucket):
    petrel(ENTER + "io.FileIO('a', 'w').write(b'1'); os.kill(os.getpid(), 9)", check=False)
    assert "autopatch recover" in petrel(ENTER).stderr
    run(["-m", "autopatch", "recover"])
    assert bucket.get("run/a") == b"1" and nothing_is_local(run)


def test_it_is_uploaded_while_the_program_does_nothing(petrel, bucket):
    often = "from autopatch.storage.fs import working_directory; working_directory._ROUND_SECONDS = 0.1\n"
    with petrel.start(often + ENTER + "io.FileIO('a', 'w').write(b'1'); input()", stdin=subprocess.PIPE) as process:
        try:
            wait_until(lambda: bucket.files() == ["run/a"])
        finally:
            process.kill()
    assert bucket.get("run/a") == b"1"


def test_a_child_finds_the_shadow_among_folders_of_the_same_name(petrel, run, bucket):
    code = """
os.makedirs("tree/deep")
os.chdir("tree/deep")
child = "import io; io.FileIO('a', 'w').write(b'1'); print(open('a').read())"
subprocess.run([sys.executable, "-c", child], check=True)
"""
    assert petrel(ENTER + code, env={"AUTOPATCH_CACHE_DIR": "tree/cache"}, warm=False).stdout == "1\n"
    assert bucket.get("run/tree/deep/a") == b"1"


def test_native_writes_in_a_mapped_folder_are_reported(petrel, run, bucket):
    code = "import io; os.makedirs('out/1'); os.chdir('out/1'); io.FileIO('native', 'w'); open('python', 'w')"
    result = petrel(code, env={"AUTOPATCH_PETREL_MAP": f"out={bucket.url}/run"}, warm=False)
    assert f"{run.cwd}/out/1/native'" in result.stderr and bucket.files() == ["run/1/python"]


def test_relative_settings_stay_local(petrel, run, bucket):
    code = ENTER + "subprocess.run([sys.executable, '-c', 'open(\"a\", \"w\")'], check=True)"
    assert petrel(code, env={"AUTOPATCH_CACHE_DIR": "cache"}, warm=False).stderr == ""
    assert bucket.files() == ["run/a"] and [each.name for each in run.cwd.iterdir()] == ["cache"]


def test_other_kinds_of_name_keep_their_meaning(petrel, bucket):
    code = """
import fsspec, pathlib
from autopatch.storage.location import locate
assert not locate("https://example.org/a.csv") and not os.path.exists("hf://datasets/a")
assert pathlib.Path(ROOT, "run/a").resolve() == pathlib.Path("a").resolve() == pathlib.Path.cwd() / "a"
fsspec.filesystem("s3").pipe(ROOT.removeprefix("s3://") + "/bare", b"")
fsspec.core.url_to_fs("out")[0].pipe("out/relative", b"")
"""
    petrel(ENTER + code)
    assert bucket.files() == ["bare", "run/out/relative"]
