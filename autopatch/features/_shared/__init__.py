"""Patches that several features include, and helpers for patches of more than one feature."""

from autopatch.engine.feature import Manifest

COMPILER = Manifest(__name__, after_import={"torch._dynamo.trace_rules": ["compiler"]})
EXITS = Manifest(__name__, at_start=["exits"])
LAUNCHER = Manifest(__name__, after_import={"deepspeed.launcher.multinode_runner": ["launcher"]})
STREAMING = Manifest(__name__, after_import={"torch.onnx._internal.exporter._core": ["streaming"]})
