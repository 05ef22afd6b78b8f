"""CUDA code runs on Ascend, and Ascend checkpoints load on any machine."""

from autopatch.engine.feature import Feature
from autopatch.features import cuda

FEATURE = Feature(
    "npu",
    "CUDA code runs on Ascend, and Ascend checkpoints load on any machine",
    order=70,
    before_import={
        "torch": [f"{__name__}.autoload", f"{__name__}.environment"],
        "torch_npu": [f"{__name__}.torch_npu", f"{__name__}.environment"],
    },
    after_import={
        **cuda.AFTER_IMPORT,
        **{library: [f"{__name__}.torch", *cuda.AFTER_IMPORT[library]] for library in ("torch", "torch_npu")},
    },
)
