"""The tail of the error function, in which `1 - erf(x)` has no digits left. `log_ndtr` is built on these."""

import math
from typing import Any

from autopatch.export.fixes.table import Translation, aten, fix
from autopatch.export.fixes.terms import DOUBLE, Term, in_floats, where

_TAIL = 1.75


def _scaled_tail(x: Term) -> Term:
    """Laplace's continued fraction for `erfcx`, deep enough for the dtype from `_TAIL` on."""
    fraction = x
    for level in range(80 if x.dtype == DOUBLE else 16, 0, -1):
        fraction = x + level / 2 / fraction
    return 1 / math.sqrt(math.pi) / fraction


@fix(aten.erfc.default, aten.special_erfc.default)
def erfc(stock: Translation, x: Any) -> Any:
    """Imprecise above 2, and 0 above 4."""
    return in_floats(lambda x: where(x > _TAIL, (-x * x).apply("Exp") * _scaled_tail(x), 1 - x.apply("Erf")), x)


@fix(aten.special_erfcx.default)
def erfcx(stock: Translation, x: Any) -> Any:
    """Imprecise above 2, 0 above 4, and NaN above 9."""
    return in_floats(lambda x: where(x > _TAIL, _scaled_tail(x), (x * x).apply("Exp") * (1 - x.apply("Erf"))), x)
