"""The exponential function in lane code, since LLVM would call the C library for each row."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from gpuxai.kernels.lanes import Lanes, as_float32, int_vector, larger, smaller, vectorized


@intrinsic
def _two_to_the(typing: Any, low_bits: Lanes) -> Lanes:
    """The float32 whose exponent is the lowest bits of the one given."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], int_vector(low_bits.width))
        return builder.bitcast(builder.shl(bits, ir.Constant(bits.type, 23)), values[0].type)

    return low_bits(low_bits), emit


_LN2_HIGH = 355 / 512  # few enough bits that its multiples are exact
_LN2_LOW = float(np.log(2)) - _LN2_HIGH
_ROUNDING = 1.5 * 2**23 + 127  # a sum with this has the nearest whole number, and the exponent's bias, in its low bits
_C2, _C3, _C4, _C5, _C6 = (
    np.polynomial.Chebyshev.interpolate(lambda r: (np.expm1(r) - r) / r**2, 4, (-0.35, 0.351))
    .convert(kind=np.polynomial.Polynomial)
    .coef.tolist()
)


@vectorized
def exp(x: Lanes) -> Lanes:
    """e to the x in float32, to about one unit in the last place, for x from -87 to 88; clamped beyond."""
    y = smaller(larger(as_float32(x), -87.0), 88.0)
    rounded = y * 1.4426950408889634 + _ROUNDING
    twos = rounded - _ROUNDING
    r = y - twos * _LN2_HIGH - twos * _LN2_LOW
    square = r * r
    series = _C2 + r * _C3 + square * (_C4 + r * _C5 + square * _C6)
    return (1.0 + (r + square * series)) * _two_to_the(rounded)
