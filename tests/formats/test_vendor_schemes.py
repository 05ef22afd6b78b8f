"""These libraries know the vendors' addresses, so they run where only our S3 server can be reached."""

from tests.formats.test_loggers import python  # noqa: F401
from tests.rigs.cases import Program
from tests.rigs.vendors import variables

PROGRAM = Program(__file__, "programs/vendor_schemes.py")
NOWHERE = dict.fromkeys(["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"], "http://127.0.0.1:9")
NOWHERE |= {"AWS_SESSION_TOKEN": "of-aws", "AUTOPATCH_STRICT": 1}


def test_polars_and_duckdb(petrel, run, bucket, python):  # noqa: F811
    petrel(PROGRAM.use_frames, env=variables(bucket.endpoint) | NOWHERE, python=python)
    assert bucket.files() == [f"{scheme}/{name}.parquet" for scheme in ("gs", "obs", "r2") for name in "ab"]
    assert not list(run.cwd.iterdir())


def test_tensorboardx_and_mlflow(petrel, run, bucket, python):  # noqa: F811
    petrel(PROGRAM.use_loggers, env=variables(bucket.endpoint) | NOWHERE, python=python)
    assert len(bucket.files("events/")) == 1 and any(key.endswith("artifacts/note.txt") for key in bucket.files())
    assert not list(run.cwd.iterdir())


def test_polars_own_client_pays_and_writes_nothing_without_the_options(petrel, bucket, proxy):
    petrel(PROGRAM.query_with_options, env={"AUTOPATCH_PETREL_OPTIONS": "requester_pays=1,storage_class=STANDARD"})
    its_own = [each for each in proxy.requests if "autopatch" not in each.headers["user-agent"]]
    assert {each.headers.get("x-amz-request-payer") for each in its_own} == {"requester"}
    assert bucket.files() == ["a.parquet"]
