"""What the scenarios in stdlib/ cannot compare with a disk: how links are stored, their cost, and local ones."""

import pytest

pytestmark = pytest.mark.warm


def test_a_link_is_one_small_object_as_s3fs_fuse_stores_it(petrel, bucket, proxy):
    bucket.put("run/epoch_3.pth", b"weights")
    petrel("os.symlink('epoch_3.pth', ROOT + '/run/latest.pth')")
    stored = bucket.client.get_object(Bucket=bucket.name, Key="run/latest.pth")
    assert (stored["Body"].read(), stored["Metadata"]["mode"]) == (b"epoch_3.pth", "41471")
    assert [each.kind for each in proxy.requests if each.kind not in ("head", "list", "versioning")] == ["put"]


def test_other_tools_modes(petrel, bucket):
    """s3fs-fuse writes a mode in decimal, and rclone in octal."""
    bucket.put("a", b"content")
    for key, mode in {"link": "41471", "s3fs": "33188", "rclone": "100644", "odd": "rw-"}.items():
        bucket.client.put_object(Bucket=bucket.name, Key=key, Body=b"a", Metadata={"mode": mode})
    code = "print(*(open(f'{ROOT}/{name}').read() for name in ('link', 's3fs', 'rclone', 'odd')))"
    assert petrel(code).stdout == "content a a a\n"


@pytest.mark.parametrize(
    ("mode", "key", "kinds"),
    [("r", "old", ["get"]), ("w", "old", ["list", "put"]), ("w", "new", ["list", "list", "put"])],
)
def test_an_ordinary_file_pays_nothing_for_links(petrel, bucket, proxy, mode, key, kinds):
    bucket.put("run/old", bytes(5000))
    petrel(f"open(ROOT + '/run/{key}', '{mode}b').close()")
    assert [each.kind for each in proxy.requests] == kinds


def test_a_folder_is_seen_behind_many_names_that_start_like_it(petrel, bucket):
    for number in range(20):
        bucket.put(f"a.{number}", b"")
    bucket.put("a/b", b"")
    assert "IsADirectoryError" in petrel("open(ROOT + '/a', 'w')", check=False).stderr


def test_a_link_never_leads_to_the_local_disk(petrel, run, bucket):
    (secret := run.home / "secret").write_text("local")
    bucket.client.put_object(Bucket=bucket.name, Key="link", Body=bytes(secret), Metadata={"mode": "41471"})
    for mode in "rwa":
        assert "links out of a bucket are not followed" in petrel(f"open(ROOT + '/link', '{mode}')", check=False).stderr
    assert secret.read_text() == "local"


def test_a_target_in_a_mapped_folder_is_stored_so_that_others_can_follow_it(petrel, bucket):
    bucket.put("run/a", b"content")
    mapped = {"AUTOPATCH_PETREL_MAP": f"out={bucket.url}/run"}
    code = """
        os.symlink(os.path.abspath("out/a"), "out/absolute"), os.symlink("a", "out/relative")
        assert os.readlink("out/absolute") == os.path.abspath("out/a")
        try:
            os.symlink("../train.py", "out/local")
        except OSError as error:
            print(error)
    """
    assert "no links to the local disk" in petrel(code, env=mapped).stdout
    code = "os.rename(ROOT + '/run/absolute', ROOT + '/moved'); print(open(ROOT + '/moved').read())"
    assert petrel(code).stdout == "content\n" and bucket.get("run/relative") == b"a"


def test_a_link_that_is_moved_to_the_disk_stays_one(petrel, run, bucket):
    bucket.put("run/a", b"content")
    petrel("os.symlink('a', ROOT + '/run/latest'); os.rename(ROOT + '/run', 'run')")
    assert (str((run.cwd / "run/latest").readlink()), (run.cwd / "run/latest").read_text()) == ("a", "content")


def test_a_local_link_redirects_a_hard_coded_folder(petrel, run, bucket):
    (run.cwd / "runs").symlink_to(f"{bucket.url}/not/made/yet")
    (run.cwd / "chain").symlink_to("runs")
    (run.cwd / "dangling").symlink_to("gone")
    code = """
        import glob, pathlib, shutil
        os.makedirs("runs/exp", exist_ok=True)
        print("step 1", file=open("runs/exp/log", "a"))
        (pathlib.Path("chain/exp").resolve() / "resolved").write_text("2")
        shutil.copy(os.path.abspath("runs/exp/log"), "chain")
        os.rename("runs/log", "runs/moved")
        assert sorted(glob.glob("runs/*/*")) == ["runs/exp/log", "runs/exp/resolved"]
        assert os.path.getsize("chain/moved") == 7 and os.path.isdir("runs") and os.path.islink("runs")
        assert not os.path.exists("runs/absent") and not os.path.exists("dangling/a")
        assert os.readlink("runs") == ROOT + "/not/made/yet"
        os.symlink(ROOT + "/not/made/yet/moved", "file")
        assert open("file").read() == "step 1\\n"

        shutil.rmtree("runs", ignore_errors=True)
        shutil.move("chain", "other")
        for link in ("other", "runs", "file", "dangling"):
            os.remove(link)
    """
    assert petrel(code).stderr == ""
    assert bucket.files("not/made/yet/") == ["exp/log", "exp/resolved", "moved"]
    assert not list(run.cwd.iterdir())


def test_a_location_behind_wildcards_matches_once(petrel, run, bucket):
    (run.cwd / "a/b/c").mkdir(parents=True)
    bucket.put("g.yaml", b"")
    code = """
        import glob, pathlib
        name, here = pathlib.Path(ROOT, "g.yaml"), pathlib.Path.cwd()
        for found in (
            glob.glob(str(here / "**" / name), recursive=True),
            glob.glob(f"*/*/{ROOT}/*.yaml"),
            glob.glob(f"/runs [1]/{name}"),
            list(here.rglob(str(name))),
            list(here.glob(f"**/{ROOT}/*.yaml")),
        ):
            print(len(found), os.path.samefile(found[0], name))
        assert glob.glob(f"**/{ROOT}/absent", recursive=True) == []
    """
    assert petrel(code).stdout == "1 True\n" * 5


@pytest.mark.parametrize("folder", ["ROOT + '/run'", "'mapped'", "'link'"])
def test_a_file_has_one_real_path(petrel, run, bucket, folder):
    """Or a script that keeps only the latest checkpoint deletes it."""
    bucket.put("run/a", b"")
    (run.cwd / "link").symlink_to(f"{bucket.url}/run")
    code = f"""
        folder = os.path.abspath({folder})
        os.symlink("a", folder + "/latest"), os.symlink(folder + "/a", folder + "/best")
        found = {{os.path.realpath({folder} + name) for name in ("/a", "/latest", "/best")}}
        os.mkdir("local"), os.chdir("local")
        found.add(os.path.realpath(folder + "/latest"))
        os.chdir(folder)
        found |= {{os.path.realpath("best"), os.path.abspath("a"), os.getcwd() + "/a"}}
        assert len(found) == 1 and os.path.samefile("a", "latest"), found
        assert os.path.abspath(ROOT + "/run/a") == os.path.realpath(ROOT + "/run/latest")
    """
    env = {"AUTOPATCH_PETREL_MAP": f"mapped={bucket.url}/run"} if "mapped" in folder else {}
    petrel(code, env=env, warm=not env)
