"""Try values and sizes, the likeliest to fail first, until one fails or the budget is spent."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from autopatch.export.probes import sizes
from autopatch.export.probes.axes import Axis, Shapes, Sizes, alternatives, shapes_at, shapes_of
from autopatch.export.probes.budget import Budget
from autopatch.export.probes.eager import Run
from autopatch.export.probes.judging import Judge, Outcome
from autopatch.export.probes.values import Style, Values
from autopatch.export.probes.verdict import Verdict
from autopatch.export.probes.watching import OutOfTime

_SCANNED = 16  # of the smallest sizes, each of which is tried in the search for the smallest that fails


@dataclass
class Failed(Exception):
    sizes: Sizes
    style: Style
    outcome: Outcome


class Search:
    def __init__(self, judge: Judge, values: Values, example: Run) -> None:
        self._judge, self._values, self._example_run = judge, values, example
        self._example = shapes_of(values.example)
        self._budget = Budget(self._example, example.watch.cost)
        self._style = Style()
        self._accepted: dict[tuple[Shapes, Style], bool] = {}
        self._passed: dict[Axis, set[int]] = {axis: set() for axis in values.axes}
        self._verdict = Verdict()

    def run(self, suspicious: Callable[[Axis], list[int]]) -> Verdict:
        """Raises `Failed` at the first mismatch. suspicious: the sizes at which the model's code may turn."""
        self._try_values()
        axes = list(self._passed)
        for axis in axes:
            self._try_sizes(axis, sizes.nearby(axis)[:1])
            self._try_smallest(axis)
        for axis in axes:
            self._try_sizes(axis, suspicious(axis))
        self._try_together(axes)
        for axis in axes:
            self._try_sizes(axis, sizes.nearby(axis))
        for axis in [each for each in axes if not self._passed[each] and each.name not in self._verdict.untried]:
            for other in alternatives(axis, axes, self._example):
                self._try_sizes(other, sizes.nearby(other))
        for axis in [each for each, passed in self._passed.items() if passed or each.name in self._verdict.untried]:
            self._try_sizes(axis, sizes.far(axis))
        for axis, passed in self._passed.items():
            if passed or axis.is_named:
                self._verdict.sizes.setdefault(axis.name, set()).update({axis.size, *passed})
        return self._verdict

    def _try_values(self) -> None:
        """Values that the model rejects at the example's sizes are not used at others."""
        for kind in ("fresh", "positive", "the example's"):
            self._style = Style(kind)
            if (accepted := self._try({}, self._style)) is not False:
                break
        styles = [replace(self._style, mirrored=True)] * (self._style.values != "the example's")
        if any(not mask.is_causal for mask in self._values.masks.values()):
            styles = [*(replace(self._style, padding=side) for side in ("right", "left")), *styles]
        outcomes = {self._style: accepted} | {style: self._try({}, style) for style in styles}
        self._verdict.untried |= {str(style): set() for style, accepted in outcomes.items() if accepted is None}
        passed = [style for style, accepted in outcomes.items() if accepted and style.values != "the example's"]
        self._verdict.others += ["fresh values"] * bool(passed)
        if sides := [style.padding for style, accepted in outcomes.items() if accepted and style.padding]:
            self._verdict.others.append(f"masks padded on the {' and '.join(sides)}")

    def _try_smallest(self, axis: Axis) -> None:
        """Convolutions and windows need a few positions, so the smallest size that the model accepts is sought."""
        rejected = axis.low - 1
        for accepted in sizes.small(axis):
            if (is_accepted := self._try({axis: accepted}, self._style)) is None:
                self._verdict.untried.setdefault(axis.name, set()).add(accepted)
            if is_accepted is not False:
                break
            rejected = accepted
        else:
            return
        while is_accepted and accepted - rejected > 1:
            middle = (rejected + accepted) // 2
            rejected, accepted = (rejected, middle) if self._try({axis: middle}, self._style) else (middle, accepted)

    def _try_sizes(self, axis: Axis, wanted: Iterable[int]) -> None:
        for size in wanted:
            # The cost of a far size is known too roughly. Sizes on the way there tell it better.
            reached = max([axis.size, *self._passed.get(axis, ())])
            while not self._allows({axis: size}) and (step := self._farthest_step(axis, reached, size)):
                if not self._try({axis: step}, self._style):
                    break
                reached = step
            else:
                if self._try({axis: size}, self._style) is None:
                    self._verdict.untried.setdefault(axis.name, set()).add(size)
                continue
            self._verdict.untried.setdefault(axis.name, set()).add(size)

    def _farthest_step(self, axis: Axis, reached: int, goal: int) -> int | None:
        steps = [max(1, reached) * 2**power for power in range(1, goal.bit_length())]
        return next((each for each in reversed(steps) if each < goal and self._allows({axis: each})), None)

    def _try_together(self, axes: list[Axis]) -> None:
        """Some faults need two sizes to differ from the example's, or padding in a batch of several rows."""
        varied = {axis: sorted(self._passed[axis]) for axis in axes if self._passed[axis]}
        larger = {
            axis: next((each for each in passed if each > axis.size), axis.size) for axis, passed in varied.items()
        }
        if len(varied) > 1:
            self._try({axis: min(passed[0], axis.size) for axis, passed in varied.items()}, self._style)
        self._try(larger, replace(self._style, padding="left" if self._values.masks else ""))

    def _allows(self, at: Sizes) -> bool:
        shapes = shapes_at(at, self._example)
        return (shapes, self._style) in self._accepted or self._budget.allows(shapes)

    def _try(self, at: Sizes, style: Style) -> bool | None:
        """Whether the model accepts the probe, or None if that is over the budget."""
        key = shapes_at(at, self._example), style
        if key not in self._accepted:
            if not (outcome := self._outcome(at, style)):
                return None
            if outcome.difference:
                raise Failed(at, style, outcome)
            self._accepted[key] = outcome.passed
            self._verdict.passed += outcome.passed
        for axis, size in at.items() if self._accepted[key] else ():
            self._passed.setdefault(axis, set()).update({size} - {axis.size})
        return self._accepted[key]

    def _outcome(self, at: Sizes, style: Style) -> Outcome | None:
        shapes = shapes_at(at, self._example)
        if not self._budget.allows(shapes):
            return None
        try:
            outcome = self._judge.judge(self._values.made(shapes, style), self._budget.deadline, self._example_run)
        except OutOfTime:
            return None
        self._budget.spend(shapes, outcome.run.watch.cost, is_whole=not outcome.run.error)
        if outcome.runtime_failed and (tiny := [axis for axis, size in at.items() if _is_tiny_image(axis, size)]):
            for axis in tiny if len(at) == 1 else ():
                self._verdict.too_small.setdefault(axis.name, set()).add(at[axis])
            return replace(outcome, difference="", rejected=outcome.difference)
        return outcome

    def smallest(self, failed: Failed) -> tuple[str, Outcome]:
        """Shrink a failure to one axis, and to its smallest size. Returns when it happens, and what."""
        self._budget.renew()
        at, outcome = {axis: size for axis, size in failed.sizes.items() if size != axis.size}, failed.outcome

        def fails(other: Sizes) -> bool:
            nonlocal at, outcome
            if self._accepted.get((shapes_at(other, self._example), failed.style)) is not None:
                return False
            if (found := self._outcome(other, failed.style)) and found.difference:
                at, outcome = dict(other), found
            return bool(found and found.difference)

        for axis in list(at):
            if len(at) > 1:
                fails({each: size for each, size in at.items() if each is not axis})
        for axis in list(at):
            scanned = [size for size in range(axis.low, min(at[axis], axis.low + _SCANNED)) if size != axis.size]
            if not any(fails(at | {axis: size}) for size in scanned):
                right = max([axis.low + _SCANNED - 1, *(each for each in [axis.size] if each < at[axis])])
                while at[axis] - right > 1:
                    middle = (right + at[axis]) // 2
                    right = right if fails(at | {axis: middle}) else middle
        if not at:
            return f"with {failed.style} (at the example's sizes)", outcome
        padded = f", with {failed.style}" if failed.style.padding else ""
        where = ", ".join(f"{axis.name} = {size}" for axis, size in at.items())
        example = ", ".join(str(axis.size) for axis in at)
        return f"at {where}{padded} (the smallest failing size found; the example has {example})", outcome


def _is_tiny_image(axis: Axis, size: int) -> bool:
    """Runtimes differ on whether a window may be larger than its input. An error there is loud, and harms nobody."""
    return axis.low == 1 and 4 * size <= axis.size and all(each.dim >= 2 for each in axis.dimensions)
