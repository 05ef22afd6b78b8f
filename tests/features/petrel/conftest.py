from tests.rigs.storage_fixtures import petrel, proxy  # noqa: F401
from tests.rigs.warm_storage import run  # noqa: F401
