from tests.rigs.web_fixtures import server, site  # noqa: F401
