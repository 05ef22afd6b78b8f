"""Models with 16-bit and 8-bit float weights convert correctly, and stay compact."""

from autopatch.engine.feature import Feature

FEATURE = Feature(
    "openvino",
    "16-bit and 8-bit float models convert to OpenVINO correctly and stay compact",
    order=45,
    after_import={
        "openvino": [f"{__name__}.convert"],
        "deepspeed.launcher.multinode_runner": ["autopatch.features.launcher"],
    },
)
