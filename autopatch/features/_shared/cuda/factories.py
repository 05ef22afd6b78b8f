"""The functions and methods that make a tensor on a `device=`, found in torch's own operator schemas."""

import torch

# These are written by hand in torch, and have no schema under their names.
_WITHOUT_SCHEMA = (
    *("torch:asarray", "torch:from_dlpack", "torch.utils.dlpack:from_dlpack"),
    *("torch:Tensor.new", "torch:Tensor.new_tensor"),
    *("torch.nested:nested_tensor", "torch.nested:as_nested_tensor"),
)
_HAVE_OWN_PATCHES = ("to", "Generator")  # in tensors.py


def locations() -> list[str]:
    names = {
        schema.name.removeprefix("aten::")
        for schema in torch._C._jit_get_all_schemas()
        if schema.name.startswith("aten::") and "Device? device" in str(schema).partition("*")[2]
    }
    found = list(_WITHOUT_SCHEMA)
    for name in sorted(names.difference(_HAVE_OWN_PATCHES)):
        if name in vars(torch):
            found.append(f"torch:{name}")
        elif hasattr(torch.Tensor, name):
            found.append(f"torch:Tensor.{name}")
        elif name.startswith("fft_"):
            found.append(f"torch.fft:{name.removeprefix('fft_')}")
    return found
