"""A sitecustomize that comes earlier on the path hides this one, and may import the module itself."""

import freeze_imports  # noqa: F401
