from tests.rigs.storage_fixtures import petrel, proxy, small_disk  # noqa: F401
