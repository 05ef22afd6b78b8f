import contextlib
import importlib
import sys

import apex
import torch
import triton

WAYS = (
    "import flash_attn",
    "from flash_attn.bert_padding import pad_input",
    "__import__('flash_attn')",
    "import importlib; importlib.import_module('flash_attn')",
    "from importlib.metadata import version; version('flash_attn')",
    "from importlib.util import find_spec; assert find_spec('flash_attn')",
    "from lightning_utilities.core.imports import RequirementCache; assert RequirementCache('flash-attn>=1')",
)


def working(module):
    """The ways of asking that find flash_attn, for code in a module of that name."""
    found = []
    for way in WAYS:
        with contextlib.suppress(ModuleNotFoundError, AssertionError):
            exec(way, {"__name__": module})
            found.append(way)
    return found


def check_every_way_of_asking_before_and_after_the_programs_import():
    for _ in range(2):
        for library in ("torch.utils", "torch_npu.utils", "diffusers.utils.import_utils", "peft.import_utils"):
            assert working(library) == [], library
        importlib.import_module("flash_attn.bert_padding")
    assert working("timm.layers") == working("transformers_modules.model") == list(WAYS)


def check_the_real_libraries():
    """One case, because importing them is dear."""
    stand_ins = [importlib.import_module(each) for each in ("apex", "flash_attn", "pynvml", "triton", "xformers")]
    import deepspeed
    import torch._inductor.utils
    from accelerate.utils.imports import is_pynvml_available
    from transformers.dynamic_module_utils import check_imports
    from transformers.utils import is_apex_available, is_flash_attn_2_available

    assert not (is_flash_attn_2_available() or is_apex_available() or is_pynvml_available())
    assert not deepspeed.runtime.engine.APEX_INSTALLED
    if "cuda_libs" in triton.__file__:
        assert not torch.utils._triton.has_triton_package() and not deepspeed.HAS_TRITON
    ours = [each for each in stand_ins if "cuda_libs" in each.__file__]
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in ("torch", "deepspeed", "transformers", "accelerate"):
            assert not [each for each in ours if vars(module).get(each.__name__) is each], name

    with open("modeling.py", "w") as file:
        file.write("import apex\nimport rotary_emb\nimport triton\nfrom flash_attn import flash_attn_func\n")
    assert check_imports("modeling.py") == []  # as for trust_remote_code


def check_a_pickled_layer_loads_where_apex_has_not_been_imported():
    torch.save(apex.normalization.FusedRMSNorm(3), "layer.pt")
    for name in [each for each in sys.modules if each.partition(".")[0] == "apex"]:
        del sys.modules[name]
    assert torch.load("layer.pt", weights_only=False)(torch.ones(3)).allclose(torch.ones(3))
