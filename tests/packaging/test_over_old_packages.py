"""Installing changes no other package. These need no torch."""

import pytest

from tests.rigs.images import OLD_S3, USE_S3FS, Image

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("way", ["pip install", "Dockerfile"])
def test_an_old_s3fs_is_left_working(run, bucket, tmp_path, way):
    image = Image(tmp_path, run, *OLD_S3)
    before = image.versions()
    if way == "Dockerfile":
        built = image.build()
        assert built.returncode == 0 and built.stdout.endswith("No problem found.\n"), built.stdout
    else:
        image.install_plainly()

    after = image.versions()
    assert after.items() >= before.items() and "autopatch" in after
    assert image.shell("python -m pip check").stdout == "No broken requirements found.\n"
    run(USE_S3FS, f"{bucket.url}/file", python=image.python)
    append = "import sys\nwith open(sys.argv[1], 'a') as file: file.write(' and petrel')"
    run(append, f"{bucket.url}/file", features="petrel", env={"AUTOPATCH_STRICT": "1"}, python=image.python)
    assert bucket.get("file") == b"from s3fs and petrel"


def test_the_dockerfile_fails_rather_than_upgrade_what_is_too_old(run, tmp_path):
    image = Image(tmp_path, run, "platformdirs==2.0.0a3")
    before = image.versions()
    built = image.build()
    assert built.returncode and "platformdirs==2.0.0a3" in built.stdout, built.stdout
    assert image.versions() == before
