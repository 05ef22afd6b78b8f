import pytest

from tests.rigs.proxy import s3_error


def write_clusters(run, bucket):
    """`my_lab` is the test's server, and nothing answers for `down`."""
    (run.home / "petreloss.conf").write_text(
        f"[DEFAULT]\ndefault_cluster = lab\nhost_base = {bucket.endpoint}\n"
        f"access_key = {run.env['AWS_ACCESS_KEY_ID']}\nsecret_key = {run.env['AWS_SECRET_ACCESS_KEY']}\n"
        "[lab]\n[my_lab]\n[down]\nhost_base = http://127.0.0.1:9\nget_retry_max = 0\n"
    )


def test_every_spelling_reaches_the_bucket_and_names_stay_remote(petrel, run, bucket):
    write_clusters(run, bucket)
    petrel("""
        import fsspec, pathlib, pickle, pytest

        spellings = [ROOT, ROOT.replace("s3:", "petrel:"), "my_lab:" + ROOT, pathlib.Path(ROOT), os.path.abspath(ROOT)]
        for number, root in enumerate(spellings):
            with fsspec.open(f"{root}/{number}/a.txt", "w") as file:
                file.write("text")
            fs, path = fsspec.url_to_fs(f"{root}/{number}")
            fs = pickle.loads(pickle.dumps(fs))
            for (name,) in fs.ls(path), fs.glob(path + "/*.txt"), fs.glob(path + "/**/a.*"), fs.find(path):
                assert open(name).read() == "text"
        bare = ROOT.removeprefix("s3://") + "/0/a.txt"
        assert fsspec.filesystem("s3").cat(bare) == b"text"
        with pytest.raises(OSError, match="127.0.0.1:9"):
            fsspec.url_to_fs("down:" + ROOT)[0].exists(bare)
        assert fsspec.core.split_protocol("https://127.0.0.1/s3:/a")[0] == "https"
    """)
    assert bucket.files() == [f"{number}/a.txt" for number in range(5)]
    assert not list(run.cwd.iterdir())


def test_operations(petrel, bucket, tmp_path):
    petrel(
        """
        import fsspec, pytest, zipfile

        fs, local = fsspec.filesystem("s3"), sys.argv[1]
        fs.pipe({f"{ROOT}/d/a": b"0123456789", f"{ROOT}/d/sub/b": b"b", f"{ROOT}/d1/c": b"c"})
        assert fs.cat_file(f"{ROOT}/d/a", -4, -1) == b"678" and fs.du(f"{ROOT}/d") == 11
        assert [(e["type"], e["size"]) for e in fs.ls(f"{ROOT}/d", detail=True)] == [("file", 10), ("directory", 0)]
        assert fs.ls(f"{ROOT}/d/a") == [f"{ROOT}/d/a"] and ROOT in fs.ls("")
        assert fs.glob(f"{ROOT}/none/*") == [] and not fs.exists(f"{ROOT}/none")
        with pytest.raises(FileExistsError):
            fs.pipe_file(f"{ROOT}/d/a", b"", mode="create")
        with pytest.raises(FileNotFoundError):
            fs.rm(f"{ROOT}/none")
        with pytest.raises(IsADirectoryError):
            fs.rm(f"{ROOT}/d")

        fs.get(f"{ROOT}/d", f"{local}/d", recursive=True)
        fs.put(f"{local}/d", f"{ROOT}/put", recursive=True)
        fs.copy(f"{ROOT}/put", f"{ROOT}/copy", recursive=True)
        fs.mv(f"{ROOT}/copy", f"{ROOT}/moved", recursive=True)
        fs.rm(f"{ROOT}/d", recursive=True)
        fs.rm(f"{ROOT}/put/**/b")

        with fs.transaction:
            fs.pipe(f"{ROOT}/committed", b"new")
            assert not fs.exists(f"{ROOT}/committed")
        with pytest.raises(KeyError), fs.transaction:
            fs.pipe(f"{ROOT}/committed", b"torn")
            raise KeyError

        with zipfile.ZipFile(f"{ROOT}/a.zip", "w") as archive:
            archive.writestr("inner", "zipped")
        with fsspec.open(f"zip://inner::{ROOT}/a.zip") as file:
            assert file.read() == b"zipped"
        """,
        tmp_path,
    )
    assert bucket.files() == ["a.zip", "committed", "d1/c", "moved/a", "moved/sub/b", "put/a"]
    assert bucket.get("committed") == b"new"


def test_a_refusal_is_not_an_absence(petrel, proxy):
    proxy.spoil("head get list", s3_error(403, "InvalidAccessKeyId"), times=None)
    petrel("""
        import fsspec, pytest

        fs = fsspec.filesystem("s3")
        for ask in fs.exists, fs.isfile, fs.isdir, fs.find, lambda path: fs.glob(path + "/*", withdirs=False):
            with pytest.raises(PermissionError):
                ask(ROOT + "/run")
    """)


@pytest.mark.parametrize("s3fs_is_installed", [False, True])
def test_explicit_options_are_never_ignored(s3fs_is_installed, petrel, bucket):
    petrel(
        """
        import fsspec, pytest, types

        sys.modules["s3fs"] = types.SimpleNamespace(S3FileSystem=dict) if sys.argv[1] == "True" else None
        fsspec.url_to_fs(ROOT, anon=False, default_block_size=1, key=None)[0].pipe(ROOT + "/ours", b"")
        options = {"key": "id", "secret": "hush", "endpoint_url": "http://127.0.0.1:9"}
        if sys.modules["s3fs"]:
            assert fsspec.url_to_fs(ROOT, **options)[0] == options
        with pytest.raises(ValueError, match="endpoint_url, key, secret") as caught:
            fsspec.url_to_fs("lab:" + ROOT if sys.modules["s3fs"] else ROOT, **options)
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
