"""The translation of CUDA calls, which the features `npu` and `cpu` share. `target` says where the calls go."""

from autopatch.engine.feature import Manifest
from autopatch.features._shared import COMPILER, LAUNCHER

_ON_TORCH = ("tensors", "legacy_types", "runtime", "amp", "tools", "refusals")

# torch_npu replaces some of torch's functions, so if it is imported later they are wrapped again.
_MODULES = {
    "torch": (*_ON_TORCH, "distributed", "collectives", "parallel", "fsdp", "checkpoints"),
    "torch_npu": (*_ON_TORCH, "vendor_load"),
    "torch._dynamo": ("dynamo",),
    "safetensors": ("libraries.safetensors",),
    "accelerate": ("libraries.accelerate",),
    "transformers.integrations.accelerate": ("libraries.transformers",),
    "transformers.pipelines.base": ("libraries.transformers_pipelines",),
    "transformers.training_args": ("libraries.transformers_trainer",),
    "deepspeed.accelerator.real_accelerator": ("libraries.deepspeed",),
}

CUDA = Manifest(__name__, after_import=_MODULES, includes=[COMPILER, LAUNCHER])
