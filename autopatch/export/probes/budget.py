"""How much the probes of one export may cost."""

import math
import time

from autopatch.export.probes.axes import Shapes
from autopatch.export.probes.watching import Cost, Limit

SECONDS = 60
# The most of these three is the work that all probes together may take. An export's own time grows with the weights.
EXAMPLE_RUNS, TIMES_THE_WEIGHTS, LEAST_WORK = 4, 32, 2**30
_USUAL_RUNS = 32  # the work of an export's probes, if they start from the example's sizes
TIMES_THE_OPERATORS, LEAST_OPERATORS = 64, 20_000  # in one run
LARGEST_TENSOR = 128 * 2**20  # or twice the example's largest


class Budget:
    """Work is counted in bytes, so a busy machine tries the same sizes as an idle one. The clock is a last resort."""

    def __init__(self, example: Shapes, cost: Cost) -> None:
        self._measured = {example: cost}
        self._work = max(EXAMPLE_RUNS * cost.work, TIMES_THE_WEIGHTS * cost.weights, LEAST_WORK)
        self._largest = max(2 * cost.largest, LARGEST_TENSOR)
        self._operators = max(TIMES_THE_OPERATORS * cost.operators, LEAST_OPERATORS)
        self.is_tight = _USUAL_RUNS * cost.work > self._work
        self.renew()

    def renew(self) -> None:
        self._left = self._work
        self.limit = Limit(time.monotonic() + SECONDS, self._operators)

    def spend(self, shapes: Shapes, cost: Cost, is_whole: bool) -> None:
        """is_whole: the model ran to its end, so the cost says something of other sizes."""
        if is_whole:
            self._measured[shapes] = cost
        self._left -= cost.work

    def allows(self, shapes: Shapes) -> bool:
        """Judged from the runs so far. A tensor may grow with the square of an input, as attention's scores do."""

        def fits(known: Shapes, cost: Cost) -> bool:
            ratios = [
                [new / max(1, old) for old, new in zip(*pair, strict=True)] for pair in zip(known, shapes, strict=True)
            ]
            growth = max((math.prod(max(1, each) for each in own) for own in ratios), default=1)
            work = cost.work * max(map(math.prod, ratios), default=1)
            return cost.largest * growth**2 <= self._largest and work <= self._left

        return time.monotonic() < self.limit.deadline and any(fits(*each) for each in self._measured.items())
