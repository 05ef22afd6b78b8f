"""Choose the sizes at which an axis is tried."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from autopatch.export.probes.axes import NO_BOUND, Axis, Guard, Shapes, Sizes, shapes_at

_NEAR = 64  # sizes on either side of the example's, at each of which the guards are asked
_SCANNED = 16  # of the smallest sizes, each of which is tried in the search for the smallest that fails
_ODD = 37
_FARTHEST = 2**24


def within(axis: Axis, sizes: Iterable[int]) -> list[int]:
    return [size for size in dict.fromkeys(sizes) if axis.low <= size <= axis.high and size != axis.size]


def small(axis: Axis) -> list[int]:
    """The declared smallest, and powers of two up to the example's."""
    return within(axis, [axis.low, *(2**power for power in range(1, (axis.size - 1).bit_length()))])


def reduced(axis: Axis) -> list[int]:
    """Cheaper than the example's, yet large enough to behave like it."""
    least = 32 if axis.dimensions[0].dim >= 2 else 8  # an image's side, or a length
    return within(axis, (axis.size // part for part in (8, 4, 2) if axis.size // part >= least))


def nearby(axis: Axis, usual: int) -> list[int]:
    """Odd, even, and a multiple of whatever the example is a multiple of. usual: its size in the other probes."""
    return within(axis, [usual + 1, 2 * axis.size]) or within(axis, [axis.size - 1, axis.size // 2])


def far(axis: Axis) -> list[int]:
    """The declared bound comes first."""
    return within(axis, [*[axis.high] * (axis.high < NO_BOUND), odd_and_large(axis)])


def odd_and_large(axis: Axis) -> int:
    return max(2 * axis.size + 3, _ODD)


def beside_guards(axis: Axis, guards: Sequence[Guard], example: Shapes) -> list[int]:
    """For each guard, the nearest sizes on either side of the example between which it stops holding."""
    shapes = cache(lambda size: shapes_at({axis: size}, example))
    steps = [*range(1, _NEAR), *(2**power for power in range(_NEAR.bit_length() - 1, _FARTHEST.bit_length()))]
    common = {axis.low, min(axis.high, _FARTHEST), *(axis.size + sign * step for step in steps for sign in (1, -1))}

    def crossings(guard: Guard) -> Iterator[int]:
        asked = sorted(within(axis, common | {each for each in guard.numbers if each <= _FARTHEST}))
        for side in ([each for each in asked if each > axis.size], [each for each in asked[::-1] if each < axis.size]):
            inside = axis.size
            for outside in side:
                if guard.holds(shapes(outside)):
                    inside = outside
                    continue
                while abs(outside - inside) > 1:
                    middle = (inside + outside) // 2
                    inside, outside = (middle, outside) if guard.holds(shapes(middle)) else (inside, middle)
                yield from (outside, inside)
                break

    return within(axis, (size for guard in guards for size in crossings(guard)))


def shrunk(failing: Sizes, fails: Callable[[Sizes], bool]) -> Sizes:
    """As few axes as still fail, each at its smallest size. They are the last for which `fails` said yes."""
    at = {axis: size for axis, size in failing.items() if size != axis.size}
    for axis in list(at):
        if fails(without := {each: size for each, size in at.items() if each is not axis}):
            at = without
    for axis in at:
        scanned = within(axis, range(axis.low, min(at[axis], axis.low + _SCANNED)))
        if size := next((each for each in scanned if fails(at | {axis: each})), None):
            at[axis] = size
            continue
        right = max(axis.low + _SCANNED - 1, axis.size if axis.size < at[axis] else 0)
        while at[axis] - right > 1:
            middle = (right + at[axis]) // 2
            right, at[axis] = (right, middle) if fails(at | {axis: middle}) else (middle, at[axis])
    return at
