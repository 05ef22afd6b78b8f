"""Complex arithmetic. The exporter holds a complex tensor as a real one with a last dimension of two."""

import math
from typing import Any

import onnx_ir as ir

from autopatch.export.fixes.table import Translation, aten, fix, op
from autopatch.export.fixes.terms import DOUBLE, FLOAT, Term, dtype_of, term, where
from autopatch.export.fixes.translations.angles import angle_of


def _parts(number: Any, dtype: Any) -> tuple[Term, Term]:
    """The real and imaginary parts of a complex tensor or a Python number."""
    if not isinstance(number, ir.Value):
        return term(number.real, dtype), term(number.imag, dtype)
    return term(number).apply("Gather", 0, axis=-1), term(number).apply("Gather", 1, axis=-1)


def _joined(real: Term, imaginary: Term) -> Any:
    return op.Concat(op.Unsqueeze(real.value, [-1]), op.Unsqueeze(imaginary.value, [-1]), axis=-1)


def _scaled(real: Term, imaginary: Term) -> tuple[Term, Term, Term]:
    """Parts that are safe to square, and the factor that was taken out. Zero becomes 1 times 0."""
    factor = abs(real).maximum(abs(imaginary))

    def share(part: Term) -> Term:
        return where(abs(part).equals(factor), part.apply("Sign"), part / factor)

    return where(factor.equals(0), 1, share(real)), share(imaginary), factor


@fix(aten.abs.default, complex=True)
def magnitude(stock: Translation, z: Any) -> Any:
    """The squares of a complex number's parts overflow above 1e19 and vanish below 1e-23."""
    real, imaginary = _parts(z, z.dtype)
    a, b, factor = _scaled(real, imaginary)
    return where(real.is_inf() | imaginary.is_inf(), math.inf, (a * a + b * b).apply("Sqrt") * factor).value


@fix(aten.angle.default, complex=True)
def phase(stock: Translation, z: Any) -> Any:
    """-π for π on the negative real axis, and the wrong sign if the real part is -0.0."""
    real, imaginary = _parts(z, z.dtype)
    return angle_of(imaginary, real).value


@fix(aten.div.Tensor, aten.div.Scalar, aten.true_divide.Tensor, aten.true_divide.Scalar, complex=True)
def quotient(stock: Translation, dividend: Any, divisor: Any) -> Any:
    """The squares of a complex divisor's parts overflow or vanish."""
    dtype = dtype_of(dividend, divisor)
    a, b = _parts(dividend, dtype)
    c, d, factor = _scaled(*_parts(divisor, dtype))
    square = c * c + d * d
    return _joined((a * c + b * d) / square / factor, (b * c - a * d) / square / factor)


@fix(aten.reciprocal.default, complex=True)
def reciprocal(stock: Translation, z: Any) -> Any:
    """The squares of a complex number's parts overflow or vanish."""
    return quotient(stock, 1, z)


@fix(aten.add.Tensor, aten.add.Scalar, aten.sub.Tensor, aten.sub.Scalar, complex=True)
def add_multiple(stock: Translation, z: Any, other: Any, alpha: Any = 1) -> Any:
    """A complex `alpha` scales the two parts separately."""
    if not isinstance(alpha, complex):
        return stock(z, other, alpha=alpha)
    real, imaginary = _parts(other, z.dtype)
    return stock(z, _joined(real * alpha.real - imaginary * alpha.imag, real * alpha.imag + imaginary * alpha.real))


@fix(aten.sum.dim_IntList, aten.mean.dim, complex=True)
def reduction(stock: Translation, z: Any, dim: Any = None, *args: Any, **kwargs: Any) -> Any:
    """`dim=()` mixes the real parts with the imaginary ones."""
    return stock(z, dim or list(range(len(z.shape) - 1)), *args, **kwargs)


@fix(aten.scalar_tensor.default)
def scalar_tensor(stock: Translation, number: Any, **options: Any) -> Any:
    """A Python complex that meets a complex128 tensor becomes two numbers."""
    if not isinstance(number, complex):
        return stock(number, **options)
    dtype = DOUBLE if options.get("dtype") == ir.DataType.COMPLEX128 else FLOAT
    return term([number.real, number.imag], dtype).value
