"""Every vendor's variables, for a server on loopback."""

from autopatch.storage.configuration.vendors import VENDORS
from tests.rigs.s3_server import ACCESS_KEY, SECRET_KEY


def variables(endpoint):
    found = {}
    for vendor in VENDORS.values():
        keys = vendor.keys[0]
        found |= {vendor.endpoint_variables[0]: endpoint, keys.access_key: ACCESS_KEY, keys.secret_key: SECRET_KEY}
    return found
