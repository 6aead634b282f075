"""Two tensors side by side, slab by slab: their ranges first, then each element's error and verdict."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from npulayout.analysis.compare.tolerance import Tolerance
from npulayout.analysis.slabs import LARGEST_EXACT_INTEGER, Slab, slabs
from npulayout.core.dtypes import Array


@dataclass
class Extent:
    """One side's range where both are finite, and its count of other values."""

    low: float = math.inf
    high: float = -math.inf
    nan: int = 0
    inf: int = 0

    @property
    def peak(self) -> float:
        return max(-self.low, self.high, 0.0)


def extents(actual: Array, golden: Array) -> tuple[Extent, Extent]:
    both = Extent(), Extent()
    for slab in slabs(actual.shape):
        parts = [_orderable(slab, array) for array in (actual, golden)]
        ends = [(float(part.min()), float(part.max())) for part in parts]
        if not all(math.isfinite(end) for pair in ends for end in pair):
            for extent, part in zip(both, parts, strict=True):
                extent.nan += int(np.count_nonzero(np.isnan(part)))
                extent.inf += int(np.count_nonzero(np.isinf(part)))
            finite = np.isfinite(parts[0]).reshape(-1) & np.isfinite(parts[1]).reshape(-1)
            kept = [part.reshape(-1)[finite].astype(np.float64) for part in parts]
            ends = [(float(part.min(initial=math.inf)), float(part.max(initial=-math.inf))) for part in kept]
        for extent, (low, high) in zip(both, ends, strict=True):
            extent.low, extent.high = min(extent.low, low), max(extent.high, high)
    return both


def _orderable(slab: Slab, array: Array) -> Array:
    has_quick_minimum = array.dtype.kind in "biu" or array.itemsize > 2
    return slab.of(array) if has_quick_minimum else slab.values(array)


class Pairs(NamedTuple):
    """The elements of one slab, as flat float64."""

    slab: Slab
    actual: Array
    golden: Array
    golden_size: Array
    difference: Array
    error: Array
    """abs(difference); 0 where a NaN or infinity is matched, and inf where it is not."""
    failed: Array
    finite: Array | None
    """Where both are finite, or None if that is everywhere."""


def pairs(
    actual: Array, golden: Array, ranges: tuple[Extent, Extent], tolerance: Tolerance
) -> Iterator[Pairs]:
    beyond_float64 = max(extent.peak for extent in ranges) >= LARGEST_EXACT_INTEGER
    all_finite = not any(extent.nan or extent.inf for extent in ranges)
    for slab in slabs(actual.shape):
        x, y = slab.values(actual), slab.values(golden)
        difference = x - y
        if beyond_float64:
            difference += slab.remainders(actual) - slab.remainders(golden)
        error, size = np.abs(difference), np.abs(y)
        limit = size * tolerance.rtol
        limit += slab.spread(tolerance.atol)
        failed = error > limit
        finite = None if all_finite else np.isfinite(x) & np.isfinite(y)
        if finite is not None and finite.all():
            finite = None
        if finite is not None:
            unmatched = (x != y) & ~(np.isnan(x) & np.isnan(y))
            failed = np.where(finite, failed, unmatched)
            error = np.where(finite, error, np.where(unmatched, math.inf, 0.0))
        yield Pairs(slab, x, y, size, difference, error, failed, finite)
