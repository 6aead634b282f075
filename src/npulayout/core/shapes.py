"""Checks and arithmetic on shapes and counts."""

import math
import operator
import re
from typing import Any

from npulayout.core.errors import LayoutError

Shape = tuple[int, ...]

MAX_RANK = 16
# Bit offsets then fit a signed 64-bit integer with room to spare.
MAX_BYTES = 1 << 56


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def round_up(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple


def whole_number(value: Any, what: str, minimum: int | None = 0) -> int:
    """`value` as an int, refusing floats, booleans and anything below `minimum`."""
    if isinstance(value, bool) or getattr(value, "shape", ()) != ():
        raise LayoutError(f"{what} must be a whole number, not {value!r}.")
    try:
        number = operator.index(value)
    except TypeError:
        raise LayoutError(f"{what} must be a whole number, not {value!r}.") from None
    if minimum is not None and number < minimum:
        raise LayoutError(f"{what} must be at least {minimum}, not {number}.")
    return number


def whole_numbers(values: Any, what: str) -> Shape:
    """At most MAX_RANK whole numbers, from a sequence, one number, or text such as 1x3x8 or [1, 3, 8]."""
    if isinstance(values, str):
        values = _parse_numbers(values, what)
    try:
        count = len(values)
    except TypeError:
        values, count = [values], 1
    if count > MAX_RANK:
        raise LayoutError(f"{what} has {count} entries, but the highest supported rank is {MAX_RANK}.")
    return tuple(whole_number(value, f"Each entry of {what}", None) for value in values)


def _parse_numbers(text: str, what: str) -> list[int]:
    import unicodedata

    # NFKC turns the full-width commas and brackets of a Chinese keyboard into ASCII.
    inner = unicodedata.normalize("NFKC", text).strip().strip("[](){}").strip().removesuffix(",")
    parts = re.split(r"\s*[,xX×*]\s*|\s+", inner.strip()) if inner else []
    if not all(re.fullmatch(r"-?[0-9]{1,20}", part) for part in parts):
        raise LayoutError(f"Cannot read {what} from {text!r}. Write it as 1,3,224,224 or 1x3x224x224.")
    return [int(part) for part in parts]


def checked_shape(shape: Any) -> Shape:
    """A shape with no negative length, whose element count cannot overflow."""
    lengths = whole_numbers(shape, "the shape")
    if any(length < 0 for length in lengths):
        raise LayoutError(f"The shape {lengths} has a negative length. Replace it with the real size.")
    count = math.prod(max(length, 1) for length in lengths)
    if count > MAX_BYTES:
        raise LayoutError(f"The shape {lengths} spans {count} elements; the limit is 2**56.")
    return lengths


def dense_strides(shape: Shape, step: int = 1) -> Shape:
    """C-order strides, where neighbours along the last axis are `step` apart."""
    strides = []
    for length in reversed(shape):
        strides.append(step)
        step *= max(length, 1)
    return tuple(reversed(strides))
