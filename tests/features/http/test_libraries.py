import json
import struct

import pytest

from tests.rigs.cases import Program

pytestmark = pytest.mark.slow

LIBRARIES = Program(__file__, "programs/libraries.py")


@pytest.mark.parametrize("case", LIBRARIES.checks, ids=str)
def test_libraries(run, site, case):
    assert "s3cr3t" not in run(case, *site, features="http").stderr
    assert not list(run.cwd.iterdir()) and not list(run.cache.glob("*/spool/*"))


def test_a_row_of_a_safetensors_file_is_fetched_alone(run, server):
    header = json.dumps({"a": {"dtype": "U8", "shape": [1000, 10_000], "data_offsets": [0, 10**7]}}).encode()
    url = server.put("a.safetensors", struct.pack("<Q", len(header)) + header + b"\1" * 10**7)
    assert run(LIBRARIES.one_row, url, features="http").stdout == "10000\n"
    assert [each.headers["range"][:10] for each in server.requests] == ["bytes=0-26", "bytes=9961"]


def test_from_pretrained(run, site):
    assert "s3cr3t" not in run(LIBRARIES.from_pretrained, *site, features="http").stderr


def test_async_save_does_not_put_off_the_refusal(run, server):
    run(LIBRARIES.save_a_large_checkpoint, f"{server.url}/a.pt", features="http,petrel,async-save")
    assert not server.requests
