from pathlib import Path

import pytest

from tests.rigs.cases import Program
from tests.rigs.proxy import s3_error

PROGRAMS = Path(__file__).with_name("programs")
OPERATIONS = Program(__file__, "programs/fsspec_operations.py")

pytestmark = pytest.mark.warm("fsspec", "pytest")


def write_clusters(run, bucket):
    """`my_lab` is the test's server, and nothing answers for `down`."""
    (run.home / "petreloss.conf").write_text(
        f"[DEFAULT]\ndefault_cluster = lab\nhost_base = {bucket.endpoint}\n"
        f"access_key = {run.env['AWS_ACCESS_KEY_ID']}\nsecret_key = {run.env['AWS_SECRET_ACCESS_KEY']}\n"
        "[lab]\n[my_lab]\n[down]\nhost_base = http://127.0.0.1:9\nget_retry_max = 0\n"
    )


def test_every_spelling_reaches_the_bucket_and_names_stay_remote(petrel, run, bucket):
    write_clusters(run, bucket)
    petrel(PROGRAMS / "fsspec_spellings.py")
    assert bucket.files() == [f"{number}/a.txt" for number in range(5)]
    assert not list(run.cwd.iterdir())


AT_FIRST = ["d/a", "d/sub/b", "d1/c"]
LEFT = {
    "read_and_list": AT_FIRST,
    "walk": AT_FIRST,
    "errors": AT_FIRST,
    "copy_move_and_delete": ["d1/c", "moved/a", "moved/sub/b", "put/a"],
    "chained_url": ["a.zip", *AT_FIRST],
}


@pytest.mark.parametrize("case", LEFT)
def test_operations(petrel, bucket, case):
    petrel(getattr(OPERATIONS, case))
    assert bucket.files() == LEFT[case]


def test_transactions(petrel, bucket):
    petrel(OPERATIONS.transactions)
    assert bucket.files() == ["committed", *AT_FIRST]
    assert bucket.get("committed") == b"new"


def test_a_refusal_is_not_an_absence(petrel, proxy):
    proxy.spoil("head get list", s3_error(403, "InvalidAccessKeyId"), times=None)
    petrel("""
        import fsspec, pytest

        fs = fsspec.filesystem("s3")
        for ask in fs.exists, fs.isfile, fs.isdir, fs.find, lambda path: fs.glob(path + "/*"):
            with pytest.raises(PermissionError):
                ask(ROOT + "/run")
    """)


@pytest.mark.parametrize("s3fs_is_installed", [False, True])
def test_explicit_options_are_never_ignored(s3fs_is_installed, petrel, bucket):
    petrel(
        """
        import fsspec, pytest, types

        sys.modules["s3fs"] = types.SimpleNamespace(S3FileSystem=dict) if sys.argv[1] == "True" else None
        fsspec.core.url_to_fs(ROOT, anon=False, default_block_size=1, key=None)[0].pipe(ROOT + "/ours", b"")
        options = {"key": "id", "secret": "hush", "endpoint_url": "http://127.0.0.1:9"}
        if sys.modules["s3fs"]:
            assert fsspec.core.url_to_fs(ROOT, **options)[0] == options
        with pytest.raises(ValueError, match="endpoint_url, key, secret") as caught:
            fsspec.core.url_to_fs("lab:" + ROOT if sys.modules["s3fs"] else ROOT, **options)
        assert "hush" not in str(caught.value)
        """,
        s3fs_is_installed,
    )
    assert bucket.files() == ["ours"]


def test_disabling_puts_back_what_was_registered(petrel):
    petrel(
        """
        import autopatch, fsspec
        from fsspec.implementations.memory import MemoryFileSystem

        fsspec.register_implementation("s3", MemoryFileSystem, clobber=True)
        with autopatch.enabled("petrel"):
            assert fsspec.filesystem("s3").isdir(ROOT)
        assert fsspec.get_filesystem_class("s3") is MemoryFileSystem and "petrel" not in fsspec.registry
        assert fsspec.core.split_protocol("s3:/b/k") == (None, "s3:/b/k")
        """,
        features=None,
    )


def test_a_repositorys_own_datasets_module_does_no_harm(petrel, run, bucket):
    (run.cwd / "datasets.py").touch()
    code = f"import datasets, fsspec; fsspec.open('{bucket.url}/x', 'w').open().write('x')"
    assert (run(["-c", code], features="petrel", warm=False).stderr, bucket.get("x")) == ("", b"x")


def test_our_class_can_be_unpickled_before_fsspec_is_imported(run):
    pickled = run("import fsspec, pickle; print(pickle.dumps(fsspec.registry['s3']))", features="petrel").stdout
    code = f"""
        import autopatch, pickle
        ours = pickle.loads({pickled.strip()})
        import fsspec
        assert fsspec.get_filesystem_class("petrel") is ours
        autopatch.disable()
        print("petrel" in [*fsspec.registry, *fsspec.available_protocols()], fsspec.registry.get("s3"))
    """
    result = run(code, features="petrel", warm=False)
    assert (result.stdout, result.stderr) == ("False None\n", "")
