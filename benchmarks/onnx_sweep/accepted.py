"""The mismatches that onnx-fix leaves, each with its reason."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Accepted:
    operators: str  # ATen operators without namespace and overload, or names in op_db for a fault of a decomposition
    triggers: tuple[str, ...]
    reason: str
    dtype: str | None = None  # only for samples of this one

    def covers(self, outcome, mismatch):
        name = mismatch.operator
        if name.startswith(("aten.", "prims.")):
            name = name.split(".")[1]
        return (
            name in self.operators.split() and mismatch.trigger in self.triggers and self.dtype in (None, outcome.dtype)
        )


ACCEPTED = []


def others(outcome):
    """A sample's mismatches under onnx-fix that are not accepted."""
    return [each for each in outcome.fixed.mismatches if not any(entry.covers(outcome, each) for entry in ACCEPTED)]
