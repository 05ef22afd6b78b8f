"""The line that follows the traceback of a program whose native code could not find an object."""

import pytest

from tests.rigs.proxy import s3_error, stall
from tests.rigs.runner import messages

NATIVE = "import io; io.FileIO(ROOT + '/a b.bin')"
CHAINED = """
sys.excepthook = lambda *error: print("a hook of its own", file=sys.stderr)
try:
    raise RuntimeError(f"Unable to open {ROOT}/a b.bin: no such file")
except RuntimeError as cause:
    raise ValueError("no data") from cause
"""


@pytest.fixture
def dies(petrel, bucket):
    bucket.put("a b.bin", b"data")

    def dies(code):
        result = petrel(code, check=False)
        assert result.returncode == 1
        return result

    return dies


@pytest.mark.parametrize("code", [NATIVE, CHAINED], ids=["filename", "text of a cause"])
def test_one_line_comes_last(dies, bucket, code):
    result = dies(code)
    assert messages(result) == result.stderr.splitlines()[-1:]
    assert f"{bucket.url}/a b.bin exists" in result.stderr and "opens paths in native code" in result.stderr


@pytest.mark.parametrize(
    "code",
    [
        "import io; io.FileIO(ROOT + '/absent')",
        "os.listdir(ROOT + '/a b.bin')",
        "assert False, f'no classes in {ROOT}/a b.bin'",
    ],
    ids=["absent", "our own", "about the content"],
)
def test_other_errors_get_none(dies, code):
    assert not messages(dies(code))


@pytest.mark.parametrize("fault", [s3_error(403, "InvalidAccessKeyId"), stall], ids=["refused", "stalled"])
def test_an_outage_adds_nothing(dies, proxy, fault):
    proxy.spoil("head get list", fault, times=None)
    impatient = "from autopatch.features.petrel.commands import advice; advice._PATIENCE_SECONDS = 1\n"
    assert dies(impatient + NATIVE).stderr.splitlines()[-1].startswith("FileNotFoundError")
    assert proxy.requests
