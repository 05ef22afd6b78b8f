"""`torch.save` returns after a snapshot, and the file is written in the background."""

from autopatch.engine.feature import Feature

FEATURE = Feature(
    "async-save",
    "torch.save returns after a snapshot and writes in the background",
    order=10,
    after_import={
        # From the start, not from torch's import: a script may have taken `from os import remove` by then.
        "os": [f"{__name__}.stdlib", "autopatch.features.exits"],
        "autopatch.storage.tree": [f"{__name__}.buckets"],
        "torch": [f"{__name__}.torch"],
        "torch_npu": [f"{__name__}.torch", f"{__name__}.torch_npu"],
        "torch._dynamo.trace_rules": ["autopatch.features.compiler"],
        "deepspeed.launcher.multinode_runner": ["autopatch.features.launcher"],
    },
)
