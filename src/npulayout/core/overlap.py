"""Whether strides put two elements on the same bytes."""

import math

import numpy as np

from npulayout.core.placement import Placement
from npulayout.core.shapes import Shape

_MAX_ENUMERATED = 1 << 20


def elements_overlap(shape: Shape, placement: Placement, width: int) -> bool:
    """Exact, except that interleaved strides over more than a million elements count as overlapping.

    An index map is taken to be one-to-one, which is its recipe's duty.
    """
    if not all(shape):
        return False
    digits = [(abs(stride), extent) for axis in placement.storage_axes for extent, stride in axis.digits]
    digits = sorted(digit for digit in digits if digit[1] > 1)
    span, tangled = width, 0
    for count, (stride, extent) in enumerate(digits, 1):
        if stride < span:
            tangled = count
        span += (extent - 1) * stride
    if not tangled:
        return False
    if math.prod(extent for _, extent in digits[:tangled]) > _MAX_ENUMERATED:
        return True
    positions = np.zeros(1, np.int64)
    for stride, extent in digits[:tangled]:
        positions = np.add.outer(np.arange(extent) * stride, positions).ravel()
    return bool(np.diff(np.sort(positions)).min() < width)
