"""Try values and sizes, the likeliest to fail first, until one fails or the budget is spent."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from autopatch.export.probes import sizes
from autopatch.export.probes.axes import Axis, Shapes, Sizes, alternatives, first_alone, shapes_at, shapes_of
from autopatch.export.probes.budget import Budget
from autopatch.export.probes.eager import Run
from autopatch.export.probes.judging import Judge, Outcome
from autopatch.export.probes.values import Style, Values
from autopatch.export.probes.verdict import Verdict
from autopatch.export.probes.watching import Stopped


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
        self._style = Style("the example's")
        self._accepted: dict[tuple[Shapes, Style], bool] = {}
        self._passed: dict[Axis, set[int]] = {axis: set() for axis in values.axes}
        self._usual: dict[Axis, int] = {}  # sizes in place of the example's, if that is dear
        self._verdict = Verdict()

    def run(self, suspicious: Callable[[Axis], list[int]]) -> Verdict:
        """Raises `Failed` at the first mismatch. suspicious: the sizes at which the model's code may turn."""
        axes = list(self._passed)
        for axis in axes if self._budget.is_tight else ():
            self._reduce(axis, sizes.reduced(axis))
        self._choose_values()
        self._try_values()
        for axis in axes:
            self._try_sizes(axis, self._nearby(axis)[:1])
            self._try_smallest(axis)
        self._try_together(axes)
        for axis in axes if self._budget.is_tight else ():
            self._reduce(axis, sorted(self._passed[axis])[:1] if axis.dimensions[0].dim == 0 else ())  # the batch
        for axis in axes:
            self._try_sizes(axis, self._nearby(axis))
        for axis in axes:
            self._try_sizes(axis, suspicious(axis))
        for axis in axes:
            if not self._passed[axis] and axis.name not in self._verdict.untried:
                for other in alternatives(axis, axes, self._example):
                    self._try_sizes(other, self._nearby(other))
            elif alone := first_alone(axis, self._values.masks):
                self._try_sizes(alone, self._nearby(alone)[:1])
        for axis in [each for each, passed in self._passed.items() if passed or each.name in self._verdict.untried]:
            self._try_sizes(axis, sizes.far(axis))
        for axis, passed in self._passed.items():
            if passed or axis in axes:
                self._verdict.sizes.setdefault(axis.name, set()).update({axis.size, *passed})
        return self._verdict

    def _choose_values(self) -> None:
        """Values that the model rejects at sizes that it accepts are not used at others."""
        for kind in ("fresh", "positive", "the example's"):
            self._style = Style(kind)
            if self._try({}, self._style):
                break

    def _reduce(self, axis: Axis, smaller: Iterable[int]) -> None:
        """The probes that follow have the first of these sizes that passes, unless they are about this axis."""
        if size := next((each for each in smaller if each < axis.size and self._try({axis: each}, self._style)), None):
            self._usual[axis] = size

    def _nearby(self, axis: Axis) -> list[int]:
        return sizes.nearby(axis, self._usual.get(axis, axis.size))

    def _try_values(self) -> None:
        styles = [self._style]
        if any(not mask.is_causal for mask in self._values.masks.values()):
            styles += (replace(self._style, padding=side) for side in ("right", "left"))
        styles += [replace(self._style, mirrored=True)] * (self._style.values != "the example's")
        styles += [replace(self._style, other_counts=True)] * self._values.has_counts
        outcomes = {style: self._try({}, style) for style in styles}
        self._verdict.untried |= {str(style): set() for style, accepted in outcomes.items() if accepted is None}
        passed = [style for style, accepted in outcomes.items() if accepted]
        self._verdict.others += ["fresh values"] * any(style.values != "the example's" for style in passed)
        if sides := [style.padding for style in passed if style.padding]:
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
            if size > sizes.odd_and_large(axis):
                self._approach(axis, size)
            if self._try({axis: size}, self._style) is None:
                self._verdict.untried.setdefault(axis.name, set()).add(size)

    def _approach(self, axis: Axis, goal: int) -> None:
        """The cost of a far size is known too roughly. Sizes on the way tell it better, and come as near as can be."""
        reached = max([axis.size, 1, *self._passed.get(axis, ())])
        while not self._allows({axis: goal}):
            steps = [step for power in range(goal.bit_length(), 0, -1) if (step := reached * 2**power) < goal]
            reached = next((each for each in steps if self._allows({axis: each})), 0)
            if not reached or not self._try({axis: reached}, self._style):
                return

    def _try_together(self, axes: list[Axis]) -> None:
        """Some faults need two sizes to differ from the example's, or padding in a batch of several rows."""
        varied = {axis: sorted(self._passed[axis]) for axis in axes if self._passed[axis]}
        if len(varied) > 1:
            self._try({axis: min(passed[0], axis.size) for axis, passed in varied.items()}, self._style)
        odd = {axis: size for axis, passed in varied.items() for size in self._nearby(axis)[:1] if size in passed}
        self._try(odd, replace(self._style, padding="left" if self._values.masks else ""))

    def _with_usual(self, at: Sizes) -> Sizes:
        """An axis that is one of `alternatives` stands for others, which then keep the example's size."""
        taken = {each for axis in at for each in axis.dimensions}
        return {axis: size for axis, size in self._usual.items() if taken.isdisjoint(axis.dimensions)} | dict(at)

    def _allows(self, at: Sizes) -> bool:
        shapes = shapes_at(self._with_usual(at), self._example)
        return (shapes, self._style) in self._accepted or self._budget.allows(shapes)

    def _try(self, at: Sizes, style: Style) -> bool | None:
        """Whether the model accepts the probe, or None if that is over the budget."""
        about, at = at, self._with_usual(at)
        key = shapes_at(at, self._example), style
        if key not in self._accepted:
            if not (outcome := self._outcome(at, style)):
                return None
            for axis, size in about.items() if outcome.runtime_failed and outcome.rejected and len(about) == 1 else ():
                self._verdict.too_small.setdefault(axis.name, set()).add(size)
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
            outcome = self._judge.judge(self._values.made(shapes, style), self._budget.limit, self._example_run)
        except Stopped:
            return None
        self._budget.spend(shapes, outcome.run.watch.cost, is_whole=not outcome.run.error)
        if outcome.runtime_failed and any(
            _is_small_image(*each) for each in at.items() if each not in self._usual.items()
        ):
            return replace(outcome, difference="", rejected=outcome.difference)
        return outcome

    def smallest(self, failed: Failed) -> tuple[str, Outcome]:
        """When the failure happens at the least, and what."""
        self._budget.renew()
        outcome = failed.outcome

        def fails(at: Sizes) -> bool:
            nonlocal outcome
            is_known = (shapes_at(at, self._example), failed.style) in self._accepted
            if not is_known and (found := self._outcome(at, failed.style)) and found.difference:
                outcome = found
                return True
            return False

        if not (at := sizes.shrunk(failed.sizes, fails)):
            return f"with {failed.style} (at the example's sizes)", outcome
        style = f", with {failed.style}" if failed.style.padding or failed.style.other_counts else ""
        where = ", ".join(f"{axis.name} = {size}" for axis, size in at.items())
        example = ", ".join(str(axis.size) for axis in at)
        return f"at {where}{style} (the smallest failing size found; the example has {example})", outcome


def _is_small_image(axis: Axis, size: int) -> bool:
    """Runtimes differ on whether a window may be larger than its input. An error there is loud, and harms nobody."""
    return axis.low == 1 and 2 * size < axis.size and all(each.dim >= 2 for each in axis.dimensions)
