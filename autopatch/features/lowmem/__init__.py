"""Ordinary load-and-export scripts keep weights in files instead of RAM."""

from autopatch.engine.feature import Feature
from autopatch.features import Order
from autopatch.features._shared import COMPILER, LAUNCHER, STREAMING

FEATURE = Feature(
    "lowmem",
    "Ordinary load-and-export scripts keep weights in files instead of RAM",
    __name__,
    after_import={
        "torch": ["torch"],
        "safetensors": ["safetensors"],
        "transformers.core_model_loading": ["transformers"],
        "torch._dynamo.trace_rules": ["dynamo"],
    },
    includes=[STREAMING, COMPILER, LAUNCHER],
    order=Order.LOWMEM,
)
