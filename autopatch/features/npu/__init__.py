"""Ascend checkpoints load on any machine, and torch imports whether or not torch_npu can."""

from autopatch.engine.feature import Feature

FEATURE = Feature(
    "npu",
    "Ascend checkpoints load on any machine, and a torch_npu without CANN does not break torch",
    order=70,
    before_import={"torch": [f"{__name__}.autoload"], "torch_npu": [f"{__name__}.torch_npu"]},
    after_import={"torch": [f"{__name__}.torch"]},
)
