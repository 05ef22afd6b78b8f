from tests.rigs.storage_fixtures import petrel, proxy  # noqa: F401
