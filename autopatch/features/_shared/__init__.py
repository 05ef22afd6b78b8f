"""Patches that several features include, and helpers for patches of more than one feature."""

from autopatch.engine.feature import Manifest

# The packages for which cuda-libs has a stand-in. A module of their own would make start-up dearer.
COVERED = frozenset(
    {"apex", "dropout_layer_norm", "flash_attn", "pynvml", "rotary_emb", "triton", "xentropy_cuda_lib", "xformers"}
)

COMPILER = Manifest(__name__, after_import={"torch._dynamo": ["compiler"]})
EXITS = Manifest(__name__, at_start=["exits"])
LAUNCHER = Manifest(__name__, after_import={"deepspeed.launcher.multinode_runner": ["launcher"]})
OPERATORS = Manifest(__name__, after_import={"torch": ["operators"]})
STREAMING = Manifest(__name__, after_import={"torch.onnx._internal.exporter._core": ["streaming"]})


def _why_not_translate() -> str | None:
    from autopatch.features._shared.cuda.target import why_not_translate  # which imports torch, so not at start-up

    return why_not_translate()


def _why_not_place_checkpoints() -> str | None:
    """With a device's feature on, its checkpoints load on any machine, also where no call is translated."""
    from autopatch.features._shared.cuda.target import wanted_devices

    return None if wanted_devices() else _why_not_translate()


_CUDA, _ASCEND = f"{__name__}.cuda", f"{__name__}.ascend"
_ON_TORCH = ("tensors", "legacy_types", "runtime", "amp", "profiler", "torchscript", "refusals")
_ASK_FOR_PROGRAMS = ("transformers.utils.import_utils", "accelerate.utils.imports", "mmengine.device.utils")

CUDA = Manifest(
    _CUDA,
    after_import={
        "torch": [*_ON_TORCH, "generic", "distributed", "gloo", "collectives", "parallel", "data_parallel", "eager"],
        "torch._dynamo": ["dynamo"],
        "accelerate": ["libraries.accelerate", "libraries.accelerate_fsdp"],
        "transformers.modeling_utils": ["libraries.transformers_4", "libraries.transformers_attention"],
        "transformers.integrations.accelerate": ["libraries.transformers"],
        "transformers.pipelines.base": ["libraries.transformers_pipelines"],
        "transformers.training_args": ["libraries.transformers_trainer"],
        "deepspeed.accelerator.real_accelerator": ["libraries.deepspeed"],
    },
    unless=_why_not_translate,
    includes=[
        Manifest(_CUDA, after_import={"torch": ["checkpoints"]}, unless=_why_not_place_checkpoints),
        Manifest(_CUDA, after_import={"safetensors": ["libraries.safetensors"]}),
        # Such an import may come before torch's.
        Manifest(_CUDA, when_sought=dict.fromkeys(sorted(COVERED), ("advice",))),
        Manifest(_CUDA, after_import=dict.fromkeys(_ASK_FOR_PROGRAMS, ("libraries.questions",))),
        COMPILER,
        LAUNCHER,
        OPERATORS,
    ],
)
ASCEND = Manifest(
    _ASCEND,
    after_import={"torch": ["transfer_to_npu"], "torch_npu": ["load"]},
    unless=_why_not_translate,
    includes=[
        Manifest(_ASCEND, after_import={"torch": ["checkpoints"]}, unless=_why_not_place_checkpoints),
        # torch_npu replaces some of torch's functions, so if it is imported later they are wrapped again.
        Manifest(_CUDA, after_import={"torch_npu": _ON_TORCH}, unless=_why_not_translate),
    ],
)
