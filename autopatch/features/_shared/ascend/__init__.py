"""Patches about Ascend that `cpu` has as well as `npu`."""
