"""onnxscript, whose optimizer torch's exporter runs."""

from autopatch.base.versions import Ability

FIXES_OPTIMIZER = Ability(
    "onnxscript>=0.5",
    "onnx-fix does not correct the ONNX optimizer, which may delete arithmetic such as `+ 1e-8`",
    features=("onnx-fix",),
)
