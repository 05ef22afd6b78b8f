"""OpenVINO."""

from autopatch.base.versions import Ability

CONVERTS_NARROW_FLOATS = Ability(
    "openvino>=2025.1",
    "openvino neither corrects nor checks the conversion of float16, bfloat16 and float8 models",
    features=("openvino",),
    essential=True,
)
