import io
import os

import pyarrow.parquet
import pytest

from tests.features.petrel.test_fsspec import write_clusters
from tests.rigs.cases import Program
from tests.rigs.proxy import s3_error

FRAMES = Program(__file__, "programs/frames.py")
NOWHERE = "http://127.0.0.1:9"

pytestmark = pytest.mark.warm


@pytest.fixture(autouse=True)
def on_loopback(run):
    """Were a patch to fail, DuckDB would download httpfs, and polars would ask AWS for the bucket's region."""
    run.env |= {"AUTOPATCH_STRICT": "1", "HTTP_PROXY": NOWHERE, "HTTPS_PROXY": NOWHERE, "NO_PROXY": "127.0.0.1"}


@pytest.mark.parametrize("case", FRAMES.checks, ids=str)
def test_same_as_a_disk(compare, case):
    compare(case)


def test_clusters_and_mapped_folders(petrel, run, bucket):
    write_clusters(run, bucket)
    petrel(FRAMES.use_other_spellings, env={"AUTOPATCH_PETREL_MAP": f"data={bucket.url}", "AWS_ENDPOINT_URL": NOWHERE})
    assert bucket.files() == [f"{number}.{kind}" for number in range(4) for kind in ("csv", "parquet")]
    assert not list(run.cwd.iterdir())


def test_storage_options_are_the_programs_own(petrel, bucket):
    petrel(FRAMES.use_own_options, bucket.endpoint, env={"AWS_ENDPOINT_URL": NOWHERE})
    assert bucket.files() == ["a.parquet"]


def test_a_server_that_duckdb_is_given_is_not_replaced(petrel, bucket):
    petrel(FRAMES.choose_own_server)
    assert bucket.files() == ["a.csv"]


def test_a_query_fetches_only_its_columns(petrel, bucket, proxy):
    large = pyarrow.Array.from_buffers(pyarrow.int64(), 2**20, [None, pyarrow.py_buffer(os.urandom(2**23))])
    pyarrow.parquet.write_table(pyarrow.table({"large": large, "small": [1] * 2**20}), content := io.BytesIO())
    bucket.put("wide.parquet", content.getvalue())
    petrel(FRAMES.read_one_column)
    assert proxy.bytes_fetched() < 3 * 2**20


def test_a_refused_upload_raises(petrel, proxy):
    proxy.spoil("put", s3_error(403, "AccessDenied"), times=None)
    petrel(FRAMES.write_what_is_refused)
