import pytest

from tests.rigs.cases import Program
from tests.rigs.petreloss import write_conf

pytestmark = [pytest.mark.slow, pytest.mark.warm]

FILEIO = Program(__file__, "programs/mmengine_fileio.py")


@pytest.fixture(autouse=True)
def clusters(run, bucket):
    write_conf(run.home / "petreloss.conf", bucket.endpoint)


@pytest.mark.parametrize("spelling", ["plain", "cluster", "petrel", "capitals", "absolute", "joined", "Path"])
def test_every_function_of_fileio(petrel, run, bucket, tmp_path, spelling):
    petrel(FILEIO.compare_with_a_disk, spelling, tmp_path)

    disk = tmp_path / "disk"
    files = sorted(str(path.relative_to(disk)) for path in disk.rglob("*") if path.is_file())
    assert bucket.files("0/") == files
    assert not list(run.cwd.iterdir())


def test_the_petrel_backend_with_a_path_mapping(petrel, run, bucket, tmp_path):
    petrel(FILEIO.use_the_petrel_backend, tmp_path)
    assert bucket.files("mapped/") == bucket.files("0/in/") != []
    assert not list(run.cwd.iterdir())


@pytest.mark.parametrize("case", FILEIO.checks, ids=str)
def test_backends(petrel, run, case):
    petrel(case)
    assert not list(run.cwd.iterdir())
