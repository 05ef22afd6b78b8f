"""One S3 server for a whole run of pytest. With several workers, the process that starts them starts it."""

import contextlib
import tempfile
from typing import NamedTuple

from tests.rigs import stores
from tests.rigs.ceph import Ceph
from tests.rigs.s3_server import S3Server
from tests.rigs.seaweedfs import SeaweedFS


class Server(NamedTuple):
    kind: str  # minio, moto, ceph or seaweedfs
    endpoint: str
    variables: dict[str, str]  # with which a program reaches it

    def environment(self):
        return self.variables


def start(config):
    """It ends when pytest does."""
    stack, ceph = contextlib.ExitStack(), config.getoption("ceph")
    config.add_cleanup(stack.close)
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="s3-"))
    store = stores.STORES.get(config.getoption("store"))
    own = SeaweedFS if store and store.is_seaweedfs else S3Server
    server = stack.enter_context(Ceph(folder, tls=ceph == "tls") if ceph else own(folder))
    variables = server.environment()
    if store:
        variables |= stack.enter_context(stores.reaching(store, server.endpoint))
    return Server(server.kind, server.endpoint, {name: str(value) for name, value in variables.items()})
