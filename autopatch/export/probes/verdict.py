"""What the probes showed, in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch

from autopatch.export.probes.judging import Outcome
from autopatch.export.source import Position


@dataclass
class Failure:
    when: str  # such as "at t = 9, the smallest failing size found"
    difference: str
    explanation: str
    remedy: str
    position: Position
    inputs: Sequence[torch.Tensor]
    expected: list[torch.Tensor]

    def __str__(self) -> str:
        return "\n".join(filter(None, [f"{self.when}: {self.difference}", self.explanation, f"Remedy: {self.remedy}"]))


@dataclass
class Verdict:
    failure: Failure | None = None
    skipped: str = ""  # why no probe was run
    example: Outcome | None = None
    passed: int = 0  # probes
    sizes: dict[str, set[int]] = field(default_factory=dict)  # for each axis, with the example's
    others: list[str] = field(default_factory=list)  # what passed besides sizes
    too_small: dict[str, set[int]] = field(default_factory=dict)  # for the runtime, which says so
    untried: dict[str, set[int]] = field(default_factory=dict)  # for want of budget; no sizes for what is no axis

    def shown(self) -> str:
        """Completes "it matches on the example"."""
        tried = "; ".join([*_listed(self.sizes), *self.others])
        said = f"and on {self.passed} probe{'s' * (self.passed != 1)}" + (f" ({tried})" if tried else "")
        said = said if self.passed else "only, as no probe could be compared"
        if self.too_small:
            said += f"; the runtime raises an error at {'; '.join(_listed(self.too_small))}"
        if self.untried:
            said += f"; over the budget and not tried: {'; '.join(_listed(self.untried))}"
        return said


def _listed(sizes: Mapping[str, set[int]]) -> list[str]:
    return [f"{name} = {', '.join(map(str, sorted(each)))}" if each else name for name, each in sizes.items()]
