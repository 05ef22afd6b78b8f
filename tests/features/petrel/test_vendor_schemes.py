"""obs://, oss://, cos://, gs:// and r2://, with MinIO in each vendor's place."""

import pytest

from tests.rigs import offline
from tests.rigs.cases import Program
from tests.rigs.petreloss import write_conf
from tests.rigs.runner import messages
from tests.rigs.vendors import variables

PROGRAM = Program(__file__, "programs/vendor_schemes.py")
GCSFS = """
import fsspec

class GCSFileSystem(fsspec.AbstractFileSystem):
    protocol = "gs"
"""

pytestmark = [pytest.mark.warm, pytest.mark.any_server]


@pytest.fixture
def vendors(run, bucket):
    run.env |= variables(bucket.endpoint) | {"AWS_ENDPOINT_URL": "http://127.0.0.1:9", "AUTOPATCH_STRICT": 1}


def install(run, package, source=""):
    (run.home / package).mkdir()
    (run.home / package / "__init__.py").write_text(source)
    return {"PYTHONPATH": run.home}


def test_files_commands_a_mapping_and_a_working_directory(petrel, run, bucket, vendors):
    petrel(PROGRAM.use_files, env={"AUTOPATCH_PETREL_MAP": f"mapped=oss://{bucket.name}/oss"})
    assert bucket.files() == ["cos/a", "cos/here", "gs/a", "obs/a", "oss/a", "oss/copy", "r2/a", "r2/cp"]
    assert {bucket.get(key) for key in bucket.files()} == {b"onetwo"} and not list(run.cwd.iterdir())


def test_hadoops_spellings_are_s3(petrel, bucket):
    code = """
        import fsspec
        open(ROOT.replace("s3", "s3a", 1) + "/a", "w").close()
        print(fsspec.filesystem("s3n").ls(ROOT.replace("s3", "s3n", 1)))
    """
    assert petrel(code).stdout == f"['{bucket.url}/a']\n"


def test_fsspec(petrel, run, bucket, vendors):
    conf = write_conf(run.home / "petreloss.conf", bucket.endpoint)
    conf.write_text(conf.read_text().replace("[lab]", "").replace("[DEFAULT]", "[lab]"))
    petrel(PROGRAM.use_fsspec)
    assert bucket.files() == ["a"]


def test_gcsfs_keeps_its_scheme_until_a_cluster_is_set(petrel, run, vendors):
    assert not petrel(PROGRAM.share_with_gcsfs, env=install(run, "gcsfs", GCSFS) | {"GS_ACCESS_KEY_ID": None}).stderr


@pytest.mark.parametrize("use", ["os.path.exists(URL)", "os.makedirs(URL)", "fsspec.open(URL).open()"])
def test_with_no_cluster_and_no_library_the_error_says_what_to_set(petrel, run, use):
    done = petrel(f"import fsspec; URL = 'obs://bucket/a'; {use}", check=False)
    assert "set OBS_ACCESS_KEY_ID, OBS_SECRET_ACCESS_KEY and OBS_REGION (or OBS_ENDPOINT), or add [obs]" in done.stderr
    assert done.returncode == 1 and not list(run.cwd.iterdir())


@pytest.mark.parametrize("use", ["os.path.exists('r2://b/last.pt')", "glob.glob('r2://b/*')", "os.mkdir('r2:')"])
def test_a_library_that_happens_to_be_installed_does_not_hide_a_checkpoint(petrel, run, use):
    (warning,) = messages(petrel(f"import glob; assert not {use}", env=install(run, "duckdb")))
    assert "local disk" in warning and "set R2_ACCESS_KEY_ID" in warning


def test_a_mapping_to_a_scheme_with_no_cluster_says_what_to_set(petrel, run):
    (warning,) = messages(petrel("pass", env=install(run, "gcsfs") | {"AUTOPATCH_PETREL_MAP": "out=gs://b"}))
    assert "set GS_ACCESS_KEY_ID" in warning


def test_recover_needs_the_cluster_and_then_sends(petrel, run, bucket, vendors):
    code = f"file = open('gs://{bucket.name}/a', 'wb', 0); file.write(b'kept'); os.kill(os.getpid(), 9)"
    petrel(code, check=False)
    without = install(run, "gcsfs") | {"GS_ACCESS_KEY_ID": None}
    assert "set GS_ACCESS_KEY_ID" in run(["-m", "autopatch", "recover"], env=without, check=False).stdout
    run(["-m", "autopatch", "recover"])
    assert bucket.get("a") == b"kept"


def test_a_bad_option_is_reported_at_start_up_and_nothing_is_written(petrel, bucket):
    env = {"AUTOPATCH_PETREL_OPTIONS": "server_side_encyption=AES256"}
    done = petrel("print('started'); open(ROOT + '/a', 'w').close()", env=env, check=False, warm=False)
    assert "did you mean server_side_encryption?" in messages(done)[0]
    assert (done.stdout, done.returncode, bucket.keys()) == ("started\n", 1, [])


@pytest.mark.slow
def test_pandas_pyarrow_datasets_and_tensorboard(petrel, run, bucket, vendors, tmp_path):
    pytest.importorskip("datasets")
    if not offline.is_possible():  # pyarrow knows Google's address
        pytest.skip("needs user namespaces")
    with offline.namespace(tmp_path / "python", int(bucket.endpoint.rpartition(":")[2])) as python:
        petrel(PROGRAM.use_tables, python=python)
    assert len(bucket.files("gs/")) == len(bucket.files("obs/")) == 5 and not list(run.cwd.iterdir())
