"""Run ML repositories with no code changes. The names in `__all__` are the whole public interface."""

__all__ = ["disable", "enable", "enabled", "patch", "staged", "status"]
_HOMES = {"patch": "autopatch.engine.patch", "staged": "autopatch.features.petrel.table"}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from autopatch.engine.api import disable, enable, enabled, status
    from autopatch.engine.patch import patch
    from autopatch.features.petrel.table import staged


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'autopatch' has no attribute {name!r}")
    # Not `import_module`: Python 3.10's locks even an imported module, and a fork can leave that lock held.
    module = __import__(_HOMES.get(name, "autopatch.engine.api"), fromlist=[name])
    return getattr(module, name)


def _boot() -> None:
    """Called by `autopatch.pth` and `autopatch.start`. The latter cannot test the variable itself."""
    import os

    if os.environ.get("AUTOPATCH"):
        from autopatch.engine.boot import boot

        boot()
