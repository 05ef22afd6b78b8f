"""What everyday calls cost in requests, and that the savings lose nothing."""

import signal

import pytest

from tests.rigs.cases import Program
from tests.rigs.proxy import after, s3_error

pytestmark = pytest.mark.warm

TREES = Program(__file__, "programs/trees.py")
TTL = {"AUTOPATCH_CACHE_TTL": "1h"}


def kinds(proxy):
    found = [request.kind for request in proxy.requests if request.kind != "versioning"]
    proxy.requests.clear()
    return found


def test_small_writes_and_folders_count_few_requests(petrel, bucket, proxy):
    petrel("os.makedirs(ROOT + '/out', exist_ok=True)")
    kinds(proxy)
    petrel("os.makedirs(ROOT + '/out', exist_ok=True)")
    assert kinds(proxy) == ["list"]
    petrel("os.makedirs(ROOT + '/out/new', exist_ok=True)")
    assert kinds(proxy) == ["list", "head", "list", "put"]
    petrel("for name in [*range(100, 130), 'z', 'a']: open(f'{ROOT}/out/{name}.txt', 'wb').close()")
    assert kinds(proxy) == ["list", "list", "put"] + ["list", "put"] * 31 and len(bucket.files()) == 32


def test_a_later_write_to_a_folder_still_finds_what_is_in_its_way(petrel, bucket):
    for key in ("d/b/inside", "d/z/inside", *(f"d/c{number}" for number in range(20))):
        bucket.put(key, b"x")
    code = """
        import shutil
        def write(name):
            try:
                with open(f"{ROOT}/{name}", "w") as file:
                    file.write(name)
            except OSError as error:
                print(name, type(error).__name__)
        for name in ("d/a", "d/b", "d/a", "d/z", "e/a"):
            write(name)
        shutil.rmtree(ROOT + "/e")
        os.symlink("d", ROOT + "/e")
        write("e/linked")
        os.remove(ROOT + "/e")
        write("e"), write("e/below")
    """
    assert petrel(code).stdout == "d/b IsADirectoryError\nd/z IsADirectoryError\ne/below NotADirectoryError\n"
    assert bucket.get("d/linked") == b"e/linked"


def test_an_append_counts_two_requests_and_keeps_a_line_that_comes_in_between(petrel, bucket, proxy):
    """The time for which an open's answer is used is lengthened, for a busy machine."""
    bucket.put("log", b"1")
    code = """
        from autopatch.storage.writes import appending
        appending._AT_ONCE_SECONDS = 60
        with open(ROOT + "/log", "a") as file:
            file.write("2")
    """
    petrel(code)
    assert kinds(proxy) == ["get", "put"]
    proxy.spoil("put", after(lambda: bucket.put("log", b"123")))
    petrel(code)
    assert bucket.get("log") == b"1232"


@pytest.mark.parametrize("ends", ["disk bucket", "bucket disk", "bucket bucket"])
def test_copytree_as_on_a_disk(petrel, run, bucket, ends):
    petrel(TREES.compare, *ends.split())
    if ends.endswith("bucket"):
        files = [path for path in (run.cwd / "target").rglob("*") if path.is_file()]
        on_disk = {str(path.relative_to(run.cwd)): path for path in files}
        assert bucket.files("target/") == sorted(key.removeprefix("target/") for key in on_disk) != []
        assert all(bucket.get(key) == path.read_bytes() for key, path in on_disk.items() if not path.is_symlink())


def test_copytree_counts_two_requests_a_file_at_most(petrel, run, bucket, proxy):
    for number in range(100):
        (run.cwd / "tree" / str(number % 2)).mkdir(parents=True, exist_ok=True)
        (run.cwd / "tree" / str(number % 2) / str(number)).write_text(str(number))
    for ends, each in (("'tree', ROOT + '/a'", 1), ("ROOT + '/a', ROOT + '/b'", 2), ("ROOT + '/b', 'back'", 1)):
        petrel(f"import shutil; shutil.copytree({ends})")
        assert 100 * each <= len(kinds(proxy)) <= 100 * each + 10
    assert bucket.get("b/1/99") == (run.cwd / "back/1/99").read_bytes() == b"99" and len(bucket.files()) == 200


def test_copytree_names_each_file_that_failed_and_copies_the_rest(petrel, run, bucket, proxy):
    (run.cwd / "tree").mkdir()
    for number in range(10):
        (run.cwd / "tree" / str(number)).write_text("x")
    proxy.spoil("put", s3_error(400, "InvalidArgument"), skip=3, times=2)
    code = """
        import shutil
        try:
            shutil.copytree("tree", ROOT + "/tree")
        except shutil.Error as error:
            print(*(os.path.basename(source) for source, _, why in error.args[0] if "InvalidArgument" in why))
    """
    failed = petrel(code).stdout.split()
    assert len(failed) == 2 and sorted(failed + bucket.files("tree/")) == list("0123456789")


def test_with_a_ttl_a_large_file_is_mapped_again_with_no_request(petrel, bucket, proxy):
    bucket.put("train.bin", bytes(range(256)) * 20_000)
    code = """
        import mmap
        for batch in range(5):
            with open(ROOT + "/train.bin", "rb") as file:
                assert mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)[-1] == 255
    """
    petrel(code, env=TTL)
    assert "head" not in kinds(proxy)
    petrel(code, env=TTL)
    assert kinds(proxy) == []
    petrel(code)
    assert kinds(proxy) == ["head"] * 5


def test_a_write_by_a_process_without_a_ttl_is_seen_by_one_with(petrel, bucket):
    read = "print(open(ROOT + '/a').read())"
    bucket.put("a", b"first")
    petrel(read, env=TTL)
    bucket.put("a", b"by another node")
    assert petrel(read, env=TTL).stdout == "first\n"
    petrel("import pathlib; pathlib.Path(ROOT, 'a').write_text('by this node')")
    assert petrel(read, env=TTL).stdout == "by this node\n"


def test_a_bad_ttl_is_named_and_the_server_is_asked(petrel, bucket, proxy):
    bucket.put("a", b"x")
    result = petrel(
        "open(ROOT + '/a').read(), open(ROOT + '/a').read()", env={"AUTOPATCH_CACHE_TTL": "soon"}, warm=False
    )
    assert result.stderr.count("AUTOPATCH_CACHE_TTL='soon' is not understood") == 1 and kinds(proxy) == ["get", "head"]


@pytest.mark.slow
def test_a_kill_while_reading_ahead_leaves_the_cache_right(petrel, bucket, proxy):
    for number in range(60):
        bucket.put(f"d/{number:02d}", b"%02d" % number * 50_000)
    code = "for name in os.listdir(ROOT + '/d'): assert open(f'{ROOT}/d/{name}').read() == name * 50_000"
    with petrel.start(code, env=TTL) as process:
        proxy.spoil("get", after(process.kill), skip=40)
        assert process.wait() == -signal.SIGKILL
    kinds(proxy)
    petrel(code, env=TTL)
    assert 0 < kinds(proxy).count("get") <= 45  # other guesses may have arrived before the kill did
