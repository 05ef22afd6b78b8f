"""A program's ways of asking for a package. The working folder comes first on the path."""

import builtins
import importlib
import importlib.metadata
import importlib.util
import os
import sys

import pytest
from lightning_utilities.core.imports import RequirementCache

import autopatch

sys.path.insert(0, os.getcwd())
LACKS = "autopatch's stand-in for pynvml .* lacks pynvml.nvmlNothing"


def kind(origin):
    return "stand-in" if "cuda_libs/packages" in str(origin) else "real"


def find(name):
    print(kind(importlib.util.find_spec(name).origin))


def describe(name):
    module = importlib.import_module(name)
    assert module is sys.modules[name] and module.__spec__.loader is module.__loader__
    print(kind(module.__file__), *[each.version for each in importlib.metadata.distributions(name=name)][:1])


def describe_without_the_feature(name):
    autopatch.disable("cuda-libs")
    describe(name)


def describe_replaced(name):
    describe(name)
    if hasattr(sys.modules[name], "__path__"):
        assert importlib.util.find_spec(f"{name}.extra") is None
        with pytest.raises(ModuleNotFoundError, match=f"stand-in for {name} .* lacks {name}.extra"):
            importlib.import_module(f"{name}.extra")
        with pytest.raises(ImportError, match=f"lacks {name}.extra"):
            exec(f"from {name} import extra")


def check_probes_find_it_without_importing_it():
    assert importlib.util.find_spec("flash_attn")
    assert importlib.metadata.version("flash-attn") == importlib.metadata.version("Flash_Attn")
    assert RequirementCache("flash-attn>=2.0.0.post1") and not RequirementCache("flash-attn>=99")
    assert not {"flash_attn", "torch"} & sys.modules.keys()


def check_its_metadata_has_its_version():
    import pynvml

    assert importlib.metadata.version("nvidia-ml-py") == pynvml.__version__


def check_a_list_of_what_is_installed_has_none():
    assert not [each for each in importlib.metadata.distributions() if type(each).__module__.startswith("autopatch")]


def check_it_says_what_it_lacks():
    import pynvml

    with pytest.raises(AttributeError, match=LACKS):
        pynvml.nvmlNothing()
    with pytest.raises(ImportError, match=LACKS):
        from pynvml import nvmlNothing  # noqa: F401
    assert not hasattr(pynvml, "nvmlNothing")


def check_a_failed_imports_traceback_has_no_frame_of_ours():
    importlib.import_module("pynvml")
    with pytest.raises(ModuleNotFoundError) as caught:
        import no_such_module  # noqa: F401
    assert len(caught.traceback) == 1 or sys.version_info < (3, 11)


def check_a_namesake_of_a_library_is_shown_it():
    with open("transformers.py", "w") as file:
        file.write("import pynvml")
    assert importlib.import_module("transformers").pynvml.nvmlInit


def check_status_and_disable():
    def state():
        return next(row.state for row in autopatch.status() if row.name.endswith("hide-from-import-statements"))

    original = builtins.__import__
    assert state() == "waiting"
    first = importlib.import_module("pynvml")
    assert state() == "applied"
    autopatch.disable()
    assert builtins.__import__ is original and "pynvml" not in sys.modules and not importlib.util.find_spec("apex")
    with pytest.raises(importlib.metadata.PackageNotFoundError):
        importlib.metadata.version("apex")
    autopatch.enable("cuda-libs")
    assert importlib.import_module("pynvml") is not first and state() == "applied"
