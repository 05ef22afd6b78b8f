"""What `autopatch doctor` reports about the client and its configuration. Never a secret."""

from importlib import import_module

from autopatch.storage.configuration import serving
from autopatch.storage.configuration.vendors import VENDORS
from autopatch.storage.schemes import SCHEMES
from autopatch.storage.stores import store_for


def why_no_client() -> str | None:
    try:
        for name in ("platformdirs", "tqdm"):  # a transfer imports them only when it needs them
            import_module(name)
        for scheme in SCHEMES.values():
            store_for(scheme.canonical)
    except Exception as cause:  # botocore and urllib3 of versions that do not fit fail in many ways
        return f"cannot be imported: {type(cause).__name__}: {cause}"
    return None


def describe_clusters() -> list[dict[str, str]]:
    """Raises OSError for a bad configuration."""
    schemes = {scheme.module: scheme.canonical for scheme in SCHEMES.values()}.values()  # one for each store
    return [server for scheme in schemes for server in store_for(scheme).describe_servers()]


def half_configured() -> dict[str, str]:
    """What to set, for each vendor's scheme that has keys in its variables and no way to its endpoint."""
    with_keys = (vendor for vendor in VENDORS.values() if "access_key" in vendor.from_variables())
    return {each.scheme: each.how_to_configure() for each in with_keys if not serving.is_configured(each.scheme)}
