from tests.rigs.storage_fixtures import petrel, proxy, small_disk  # noqa: F401
from tests.rigs.warm_storage import run  # noqa: F401
