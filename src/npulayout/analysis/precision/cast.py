"""Tries a cast on a whole tensor, slab by slab, and counts what it loses."""

import math
from itertools import islice

import numpy as np

from npulayout.analysis.places import Places
from npulayout.analysis.precision.result import LOSSES, Place
from npulayout.analysis.precision.types import Limits
from npulayout.analysis.slabs import Slab, decibels, index_at, norm, number_at, slabs
from npulayout.core.dtypes import Array
from npulayout.core.quant import Quant

_EXAMPLES = 3
_EXPONENT_BITS = np.uint64(0x7FF << 52)
_NOUNS = dict(zip(LOSSES, ("overflows", "flushed values", "subnormals", "inexact integers"), strict=True))


def rounded(values: Array, target: Limits) -> Array:
    """The nearest numbers of `target`, ties to even, as if its range had no end."""
    if target.epsilon is None:
        whole: Array = np.rint(values)
        return whole
    if target.bits == 64:
        return values
    # A real cast hides overflow in some types, and takes float64 through float32 in others.
    power = (values.view(np.uint64) & _EXPONENT_BITS).view(np.float64)
    step = np.clip(power, target.smallest_normal, 2 * target.highest, out=power)
    step *= target.epsilon
    nearest: Array = np.rint(values / step)
    nearest *= step
    return nearest


class Cast:
    """The losses of `array` in `target`: after `quant` if there is one, and otherwise with their places."""

    def __init__(self, array: Array, target: Limits, quant: Quant | None = None) -> None:
        self._array, self._target, self.quant = array, target, quant
        self.counts = dict.fromkeys(LOSSES, 0)
        self._places = {loss: Places(array.shape) for loss in LOSSES}
        self._examples: dict[str, list[int]] = {loss: [] for loss in LOSSES}
        self.nan = self.inf = self.nonzero = self.fractions = 0
        self.low, self.high = math.inf, -math.inf
        self.max_error = self.max_relative_error = self._signal = self._noise = 0.0
        scale: Array | float = 1.0 if quant is None else float(quant.scale.flat[0])
        if quant is not None and quant.scale.ndim:
            along = [-1 if axis == quant.axis else 1 for axis in range(array.ndim)]
            scale = np.broadcast_to(quant.scale.reshape(along), array.shape)
        for slab in slabs(array.shape):
            self._add(slab, slab.spread(scale))

    def _add(self, slab: Slab, scale: Array | float) -> None:
        target, values = self._target, self._finite_values(slab)
        zero_point = int(self.quant.zero_point) if self.quant else 0
        free = rounded(values / scale if self.quant else values, target)
        stored = np.clip(free, float(target.lowest - zero_point), float(target.highest - zero_point))
        difference = values - (stored * scale if self.quant else stored)
        remainders = slab.remainders(self._array)
        if target.epsilon is not None or target.bits < 64:
            difference += remainders
        error, size = np.abs(difference), np.abs(values)
        overflow, nonzero, whole = stored != free, values != 0, values == np.rint(values)
        if target.epsilon is None and target.bits == 64:
            # The highest code is itself beyond float64, which rounds it up to the first that overflows.
            overflow |= (free == float(target.highest)) & (remainders >= 0)
        zeroed = stored == 0
        self._record(slab, "overflow", overflow)
        self._record(slab, "flushed", zeroed & nonzero & ~overflow)
        if self.quant is None:
            if target.smallest_normal is not None:
                self._record(slab, "subnormal", (np.abs(stored) < target.smallest_normal) & ~zeroed)
            self._record(slab, "inexact_integers", whole & (error != 0) & ~overflow)
        self.nonzero += int(np.count_nonzero(nonzero))
        self.fractions += values.size - int(np.count_nonzero(whole))
        largest = float(error.max())
        self.max_error = max(self.max_error, largest)
        self._signal = math.hypot(self._signal, norm(values, max(-self.low, self.high)))
        self._noise = math.hypot(self._noise, norm(error, largest))
        size += ~nonzero
        self.max_relative_error = max(self.max_relative_error, float((error / size).max()))

    def _finite_values(self, slab: Slab) -> Array:
        """The slab with zeros, which lose nothing, in place of NaN and inf."""
        values = slab.values(self._array)
        low, high = float(values.min()), float(values.max())
        if not (math.isfinite(low) and math.isfinite(high)):
            finite, nan = np.isfinite(values), int(np.count_nonzero(np.isnan(values)))
            self.nan += nan
            self.inf += values.size - int(np.count_nonzero(finite)) - nan
            low, high = (
                float(values[finite].min(initial=math.inf)),
                float(values[finite].max(initial=-math.inf)),
            )
            values = np.where(finite, values, 0.0)
        self.low, self.high = min(self.low, low), max(self.high, high)
        return values

    def _record(self, slab: Slab, loss: str, marked: Array) -> None:
        count = int(np.count_nonzero(marked))
        self.counts[loss] += count
        if count and self.quant is None:
            self._places[loss].add(slab, marked)
            if wanted := _EXAMPLES - len(self._examples[loss]):
                self._examples[loss] += (
                    slab.start + int(at) for at in islice(np.flatnonzero(marked), wanted)
                )

    @property
    def sqnr_db(self) -> float:
        return decibels(self._signal, self._noise)

    @property
    def rmse(self) -> float:
        return self._noise / math.sqrt(max(self._array.size - self.nan - self.inf, 1))

    def where(self, axes: str) -> tuple[Place, ...]:
        places = []
        for loss, positions in self._examples.items():
            indices = [index_at(position, self._array.shape) for position in positions]
            examples = tuple((index, number_at(self._array, index)) for index in indices)
            if examples:
                findings = self._places[loss].findings(_NOUNS[loss], axes, causes=False)
                places.append(Place(loss, examples, tuple(findings)))
        return tuple(places)
