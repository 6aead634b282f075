"""The limits of each element type, and the traps that follow from them."""

import math
from dataclasses import dataclass
from functools import cache

from npulayout.core.dtypes import DTYPES, Dtype, bits, dtype_name, float_facts, is_float, value_range


@dataclass(frozen=True)
class Limits:
    """What a type can hold. The last five fields are None for integers."""

    dtype: str
    bits: int
    lowest: float
    highest: float
    digits: float
    """Significant decimal digits."""
    exact_integers: int
    """Every whole number up to this one can be stored."""
    significand_bits: int | None = None
    epsilon: float | None = None
    smallest_normal: float | None = None
    smallest_subnormal: float | None = None
    exp_overflows_above: float | None = None


@cache
def limits(dtype: Dtype) -> Limits:
    name, width, (lowest, highest) = dtype_name(dtype), bits(dtype), value_range(dtype)
    if not is_float(dtype):
        return Limits(name, width, lowest, highest, math.log10(highest + 1), int(highest))
    facts = float_facts(dtype)
    significand = int(facts.nmant) + 1
    return Limits(
        *(name, width, lowest, highest, significand * math.log10(2), min(2**significand, int(highest))),
        significand_bits=significand,
        epsilon=float(facts.eps),
        smallest_normal=float(facts.smallest_normal),
        smallest_subnormal=float(facts.smallest_subnormal),
        exp_overflows_above=math.log(highest),
    )


def all_limits() -> tuple[Limits, ...]:
    """The floats and then the integers, each from the widest to the narrowest."""
    numbers = [dtype for name, dtype in DTYPES.items() if name != "bool"]
    return tuple(map(limits, sorted(numbers, key=lambda dtype: (not is_float(dtype), -bits(dtype)))))


TRAPS = (
    (
        "float16",
        "exp(x) overflows above 11.09, against 88.72 in float32. Subtract the maximum before a softmax.",
    ),
    ("float16", "x * x overflows from 256, so a variance or a norm does long before the values do."),
    ("float16", "An epsilon of 1e-8 or 1e-12 becomes 0, and 1e-5 is subnormal. Use 6.2e-5 or more."),
    ("float16", "A mask of -1e9 becomes -inf, and the softmax of a fully masked row is then NaN."),
    ("float16", "2048 + 1 is 2048: indices, counts and running sums go wrong from there."),
    ("bfloat16", "It has the range of float32, but 256 + 1 is 256. Keep positions and sums in float32."),
    ("float8_e4m3fn", "It has no inf: a cast that does not saturate turns values above 464 into NaN."),
    ("float8_e5m2", "It has the exponents of float16, but neighbouring values are up to 25% apart."),
    ("float32", "Whole numbers above 16777216 are rounded, so int64 ids and large int32 sums change."),
    ("int8", "One outlier sets the scale for a whole tensor. Scales per channel confine it."),
)
