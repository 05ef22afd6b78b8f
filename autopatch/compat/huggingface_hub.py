"""How the versions of huggingface_hub differ."""

import sys
from types import SimpleNamespace

from autopatch.base.versions import Versions

LISTS_TREES = Versions("huggingface-hub>=0.20")


def not_found(message: str) -> Exception:
    """The error for a file that a repository lacks. Before version 1 it had no subclass for the server's answer."""
    from huggingface_hub import utils

    errors = sys.modules[utils.EntryNotFoundError.__module__]
    kind = getattr(errors, "RemoteEntryNotFoundError", utils.EntryNotFoundError)
    # The response is one of requests, httpx or httpx2, and this is all that is read of it.
    failure: Exception = kind(message, response=SimpleNamespace(status_code=404, headers={}, request=None, json=dict))
    return failure


def resolves_no_revisions() -> str | None:
    if hasattr(sys.modules["huggingface_hub.hf_api"], "resolve_revision"):
        return None
    return "this version of huggingface_hub does not resolve revisions"


def caches_no_listings() -> str | None:
    if hasattr(sys.modules["huggingface_hub._snapshot_download"], "get_cached_repo_tree"):
        return None
    return "this version of huggingface_hub does not cache listings"
