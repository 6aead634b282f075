"""How far an element may stray, by default and when told."""

import math
from typing import Any, NamedTuple

from npulayout.core.dtypes import Array, Dtype, dtype_name, float_facts, is_float
from npulayout.core.errors import DataError

# rtol is about one step of the narrow types, and allows for the order of summation in the wide ones.
DEFAULTS = {
    "float64": (1e-7, 1e-9),
    "float32": (1e-4, 1e-5),
    "float16": (1e-3, 1e-3),
    "bfloat16": (8e-3, 8e-3),
    "float8_e4m3fn": (0.125, 0.0),
    "float8_e5m2": (0.25, 0.0),
    "float4_e2m1fn": (0.5, 0.0),
}


class Tolerance(NamedTuple):
    rtol: float
    atol: Array | float
    """An array in the tensor's shape where the quantisation step varies by channel."""


def checked(value: Any, name: str) -> float | None:
    """A tolerance that the user gave, or None."""
    if value is None:
        return None
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise DataError(f"{name} must be a finite number that is 0 or more, not {value!r}.")
    return number


def default_tolerance(actual: Dtype, golden: Dtype, golden_peak: float) -> tuple[float, float]:
    """The rtol and atol of the coarser float type. Integers in `actual` must be exact."""
    if not is_float(actual):
        return 0.0, 0.0
    floats = [dtype for dtype in (actual, golden) if is_float(dtype)]
    rtol, atol = max(DEFAULTS[dtype_name(dtype)] for dtype in floats)
    # A fixed atol would pass anything for a tensor of small values, such as a softmax over many classes.
    if 0 < golden_peak < 1:
        atol *= golden_peak
    return rtol, max(atol, *(float(float_facts(dtype).smallest_subnormal) for dtype in floats))
