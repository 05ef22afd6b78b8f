"""One server's operations, behind the `Store` protocol."""

from typing import NamedTuple

from autopatch.storage.location import Location
from autopatch.storage.schemes import SCHEMES
from autopatch.storage.stores.protocol import Server, Store

_stores: dict[str, Store] = {}


class Address(NamedTuple):
    """The same for every spelling of one object."""

    server: str
    bucket: str
    key: str


def store_for(scheme: str) -> Store:
    if scheme not in _stores:
        _stores[scheme] = __import__(SCHEMES[scheme].module, fromlist=["STORE"]).STORE
    return _stores[scheme]


def store_of(location: Location) -> Store:
    return store_for(location.scheme)


def server_of(location: Location) -> Server:
    return store_of(location).server(location)


def address(location: Location) -> Address:
    return Address(f"{server_of(location).cluster}:{location.scheme}", location.bucket, location.key)
