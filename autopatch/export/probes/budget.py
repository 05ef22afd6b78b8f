"""How much the probes of one export may cost."""

import math
import time

from autopatch.export.probes.axes import Shapes
from autopatch.export.probes.watching import Cost

SECONDS = 60
EXAMPLE_RUNS, LEAST_WORK = 16, 2**30  # the bytes that operators read and write
LARGEST_TENSOR = 128 * 2**20  # or twice the example's largest


class Budget:
    """Work is counted in bytes, so a busy machine tries the same sizes as an idle one. The clock is a last resort."""

    def __init__(self, example: Shapes, cost: Cost) -> None:
        self._measured = {example: cost}
        self._work = max(EXAMPLE_RUNS * (cost.weights + cost.activations), LEAST_WORK)
        self._largest = max(2 * cost.largest, LARGEST_TENSOR)
        self.renew()

    def renew(self) -> None:
        self._left = self._work
        self.deadline = time.monotonic() + SECONDS

    def spend(self, shapes: Shapes, cost: Cost, is_whole: bool) -> None:
        """is_whole: the model ran to its end, so the cost says something of other sizes."""
        if is_whole:
            self._measured[shapes] = cost
        self._left -= cost.weights + cost.activations

    def allows(self, shapes: Shapes) -> bool:
        """Judged from the runs so far. A tensor may grow with the square of an input, as attention's scores do."""

        def fits(known: Shapes, cost: Cost) -> bool:
            growth = max(map(_growth, known, shapes), default=1)
            largest = cost.largest * growth**2
            return largest <= self._largest and cost.weights + cost.activations * growth <= self._left

        return time.monotonic() < self.deadline and any(fits(*each) for each in self._measured.items())


def _growth(known: tuple[int, ...], wanted: tuple[int, ...]) -> float:
    return math.prod(max(1, new / max(1, old)) for old, new in zip(known, wanted, strict=True))
