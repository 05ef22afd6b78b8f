"""The translation of CUDA calls, which the features `npu` and `cpu` share. `target` says where the calls go."""

_ON_TORCH = ("tensors", "legacy_types", "runtime", "amp", "tools", "refusals")

# torch_npu replaces some of torch's functions, so if it is imported later they are wrapped again.
_MODULES = {
    "torch": (*_ON_TORCH, "distributed", "parallel"),
    "torch_npu": _ON_TORCH,
    "torch._dynamo": ("dynamo",),
}

AFTER_IMPORT = {library: [f"{__name__}.{name}" for name in names] for library, names in _MODULES.items()}
AFTER_IMPORT["torch._dynamo.trace_rules"] = ["autopatch.features.compiler"]
