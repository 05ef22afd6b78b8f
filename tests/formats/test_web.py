import pytest

from tests.rigs.cases import Program
from tests.rigs.web_fixtures import server, site  # noqa: F401

WEB = Program(__file__, "programs/web.py")


@pytest.mark.parametrize("case", WEB.checks, ids=str)
def test_reading_from_the_web(run, site, case):  # noqa: F811
    run(case, *site, features="http")
    assert not list(run.cwd.iterdir()) and not list(run.cache.glob("*/spool/*"))


def test_ffmpeg_fetches_its_own_streams(run, server):  # noqa: F811
    run(WEB.open_streams, f"{server.url}/camera", features="http")
    assert {each.headers["user-agent"][:4] for each in server.requests} == {"Lavf"}
