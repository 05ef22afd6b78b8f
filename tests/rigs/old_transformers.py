"""transformers 4, laid over the installed libraries."""

from tests.rigs.tools import install_into, made_once

VERSION = "4.57.6"
# Only what has to differ from tests/requirements.txt.
_PINS = (f"transformers=={VERSION}", "huggingface-hub==0.36.0", "tokenizers==0.22.1", "peft==0.18.0", "datasets==4.0.0")


def with_old_transformers():
    """The variables that make a process import it."""
    folder = made_once("-".join(_PINS).replace("==", "-"), lambda target: install_into(target, *_PINS))
    return {"PYTHONPATH": str(folder)}
