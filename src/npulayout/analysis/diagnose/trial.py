"""Tries one arrangement on the reference's grid: as each element type, with and without scales."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import ml_dtypes
import numpy as np

from npulayout.analysis.diagnose.lines import Lines, Scales, fit_lines, quantisation, usual_zeros
from npulayout.analysis.diagnose.memory import numbers
from npulayout.analysis.diagnose.reference import Reference, as_rows
from npulayout.analysis.diagnose.tolerance import Tolerance
from npulayout.core.dtypes import Array, Dtype, bits, is_float
from npulayout.core.layout import Layout
from npulayout.core.quant import Quant

# What each explanation must gain, as a logarithm of the error, to beat plain stored values. Within one power
# of two, float bits are linear in the value, so a near-constant map fits as floats and as integers alike.
_FACTOR, _SCALE, _SMALL_ZERO_POINT, _OFFSET, _ZERO_POINT, _PER_CHANNEL = 0.08, 0.2, 0.25, 0.3, 0.4, 0.2
_FEWEST_PER_CHANNEL, _FEWEST_FOR_ZERO_POINTS = 4, 8


@dataclass(frozen=True, eq=False)
class Trial:
    """One explanation of the cells on the grid."""

    reference: Reference
    layout: Layout
    explained: Array
    """The cells with everything applied that was fitted."""
    step: Array | float
    penalty: float = 0.0
    unknowns: int = 0
    """How many numbers were fitted."""
    quant: Quant | None = None
    channel_axis: int | None = None
    """The axis along which scales run. They are fitted to the whole tensor only if this trial wins."""
    distortion: tuple[float, float] | None = None
    """Floats hold `factor * golden + offset`. That explains them, but is no part of reading them."""
    distorted_axis: int | None = None

    @property
    def distorted(self) -> bool:
        return self.distortion is not None or self.distorted_axis is not None

    @cached_property
    def error(self) -> Array:
        """0 where the golden value is set aside, and infinite where the cell is not a number."""
        golden = self.reference.on_grid
        error: Array = np.abs(self.explained - golden)
        error[np.isnan(error)] = np.inf
        error[np.isnan(golden)] = 0
        return error

    @cached_property
    def log_error(self) -> Array:
        logarithm: Array = np.log(np.clip(self.error / (self.reference.spread or 1), 3e-4, 3))
        return logarithm

    @cached_property
    def cost(self) -> float:
        """Lower is better. The mean of logarithms lets the sound elements decide, however wild the rest."""
        weights = self.reference.weights
        overfit = 18 * self.unknowns
        return float(((self.log_error * weights).sum() + overfit) / max(weights.sum(), 1)) + self.penalty

    @cached_property
    def evidence(self) -> float:
        """The bits by which this fit beats chance, less what the fitted numbers account for."""
        floor = np.maximum(self.tolerance.least_step * self.step / 4, 1e-5 * self.reference.spread)
        closeness = np.log2(self.reference.spread / np.maximum(self.error, floor))
        each = np.clip(closeness - 1.5, -1, self.reference.surprise)[~np.isnan(self.reference.on_grid)]
        return float(np.sort(each)[: max(each.size - self.unknowns, 0)].sum())

    @cached_property
    def tolerance(self) -> Tolerance:
        return Tolerance(self.reference, self.layout.dtype, self.error, self.step)

    @cached_property
    def _outcome(self) -> tuple[bool, Array]:
        golden = self.reference.on_grid
        steps = np.broadcast_to(self.step, golden.shape).reshape(-1)
        rms_step = math.sqrt(np.mean(np.square(self.step)))
        return self.tolerance.check(golden.reshape(-1), self.explained.reshape(-1), steps.take, rms_step)[:2]

    @property
    def fits(self) -> bool:
        """Whether the explained values agree with the golden ones on the grid."""
        return self._outcome[0]

    @cached_property
    def sound_share(self) -> float:
        """The share of the grid's information that lies in elements which agree."""
        weights = self.reference.weights.reshape(-1)
        return 1 - float(weights[self._outcome[1]].sum() / max(weights.sum(), 1e-9))

    def near_share(self, axis: int | None = None) -> float:
        """The share of the grid that is roughly right, or of its last telling slice along `axis`."""
        weights = self.reference.weights
        near = weights * (self.error < 0.35 * self.reference.spread)
        if axis is None:
            return float(near.sum() / weights.sum())
        slices = as_rows(weights, axis).sum(axis=1)
        last = np.flatnonzero(slices >= 0.2 * slices.mean())[-1]
        return float(near.take(last, axis).sum() / slices[last])

    @cached_property
    def only_rounded(self) -> bool:
        """Whether the errors leave nothing for a better explanation to gain."""
        golden = np.nan_to_num(self.reference.on_grid)
        rounding = self.tolerance.least_step * self.step + self.tolerance.relative_step * np.abs(golden)
        return bool(np.all(self.error <= 0.6 * rounding + 1e-4 * self.reference.spread))


def as_stored(reference: Reference, layout: Layout, cells: Array, quant: Quant | None = None) -> Trial:
    """The cells as they are, or under a quantisation that the user gave."""
    codes = numbers(cells, layout.dtype)
    if quant is None:
        exact = reference.whole_numbers and not is_float(layout.dtype)
        return Trial(reference, layout, codes, 0.0 if exact or layout.dtype == np.bool_ else 1.0)
    at = quant.placement(layout).position(layout.shape, reference.grid)
    scale, zero = (
        np.broadcast_to(each, quant.table_shape).flat[at] for each in (quant.scale, quant.zero_point)
    )
    return Trial(reference, layout, (codes - zero) * scale, np.abs(scale.astype(np.float64)), quant=quant)


def best_trials(
    reference: Reference,
    layout: Layout,
    cells: Array,
    dtypes: Sequence[Dtype],
    quant: Quant | None,
    to_beat: float,
) -> list[Trial]:
    """The best explanation of `cells` as each of `dtypes`, but for those that plainly cannot compete."""
    plain = [as_stored(reference, replace(layout, dtype=dtype), cells, quant) for dtype in dtypes]
    exact = [trial for trial in plain if trial.cost < -1.5 and trial.fits and trial.only_rounded]
    if any(trial.cost < -4.5 for trial in exact):
        return exact
    if quant is not None:
        return [min([trial, *_distortions(trial)], key=lambda each: each.cost) for trial in plain]
    # Integers cannot beat floats that are right as they stand, wherever they are not damaged.
    sound = [
        each for each in plain if is_float(each.layout.dtype) and each.cost < -2 and each.sound_share > 0.7
    ]
    wide = [trial for trial in sound if bits(trial.layout.dtype) > 8]
    best = [min([trial, *_whole(trial)], key=lambda each: each.cost) for trial in wide or plain]
    if wide or any(trial.only_rounded for trial in best) or to_beat < -3.5:
        return best
    return [min([trial, *_per_channel(trial, cells)], key=lambda each: each.cost) for trial in best]


def _carries_scales(dtype: Dtype) -> bool:
    """Integers do, and so do 8- and 4-bit floats. A factor on a wider float is a fault."""
    return not is_float(dtype) or bits(dtype) <= 8


def _may_be_distorted(trial: Trial, codes: Array) -> bool:
    """Small integers, seen as floats, are subnormal and proportional to their values."""
    least_normal = float(ml_dtypes.finfo(trial.layout.dtype).smallest_normal)
    return bool(np.average(np.abs(codes) > 2 * least_normal, weights=trial.reference.weights) > 0.1)


def _distortions(plain: Trial) -> Iterator[Trial]:
    """Explanations by a factor, and by a factor and an offset, of values that should have been right."""
    lines = fit_lines(plain.reference.on_grid.reshape(1, -1), plain.explained.reshape(1, -1), 0)
    options = [(lines.slope_through(0.0)[0], 0.0, _FACTOR, 1), (lines.slope[0], lines.zero[0], _OFFSET, 2)]
    for factor, offset, penalty, unknowns in options:
        if 1e-6 < abs(factor) < 1e6:
            explained, step = (plain.explained - offset) / factor, plain.step / abs(factor)
            trial = replace(plain, explained=explained, step=step, penalty=penalty, unknowns=unknowns)
            yield replace(trial, distortion=(float(factor), float(offset)))


def _whole(plain: Trial) -> Iterator[Trial]:
    """Explanations with one scale, or one factor, for the whole tensor."""
    reference, dtype, codes = plain.reference, plain.layout.dtype, plain.explained
    if not _carries_scales(dtype):
        yield from _distortions(plain) if _may_be_distorted(plain, codes) else ()
        return
    lines = fit_lines(reference.on_grid.reshape(1, -1), codes.reshape(1, -1), float(not is_float(dtype)))
    if dtype != np.bool_ and (scales := scales_for(lines, dtype, reference, reference.on_grid.size)):
        scale, zero = _customary(float(scales.scale[0]), lines), float(scales.zero[0])
        explained, penalty = (codes - zero) * scale, _penalty(scales, dtype)
        yield Trial(
            reference, plain.layout, explained, scale, penalty, 1 + scales.free_zero, Quant(scale, zero)
        )


def scales_for(lines: Lines, dtype: Dtype, reference: Reference, per_row: int) -> Scales | None:
    if is_float(dtype):
        return quantisation(lines, [0.0], 0.02 * reference.spread, False)
    free = per_row >= _FEWEST_FOR_ZERO_POINTS or len(lines.kept) == 1
    return quantisation(lines, usual_zeros(dtype), 0.02 * reference.spread, free)


def _penalty(scales: Scales, dtype: Dtype) -> float:
    if is_float(dtype):
        return _OFFSET
    if not scales.free_zero:
        return _SCALE
    return _SMALL_ZERO_POINT if np.abs(scales.zero[scales.known]).max() <= 256 else _ZERO_POINT


def _customary(scale: float, lines: Lines) -> float:
    """A power of two, or 1/255, if the fit cannot tell `scale` from it."""
    for simple in (2.0 ** round(math.log2(scale)), 1 / 255):
        uncertainty = math.sqrt(
            max(1 - lines.products[0] ** 2 / (lines.golden_squares * lines.code_squares)[0], 0)
        )
        if abs(scale / simple - 1) < min(3 * uncertainty / math.sqrt(lines.kept[0]), 1e-3) + 1e-7:
            return simple
    return scale


def _per_channel(whole: Trial, cells: Array) -> Iterator[Trial]:
    """Explanations with scales along one axis, where many channels need them. For a few, it is damage."""
    reference, dtype, golden = whole.reference, whole.layout.dtype, whole.reference.on_grid
    codes = numbers(cells, dtype)
    if dtype == np.bool_ or not (_carries_scales(dtype) or _may_be_distorted(whole, codes)):
        return
    for axis, length in enumerate(golden.shape):
        if length < 2 or golden.size < _FEWEST_PER_CHANNEL * length:
            continue
        lines = fit_lines(as_rows(golden, axis), as_rows(codes, axis), float(not is_float(dtype)))
        along = [length if each == axis else 1 for each in range(golden.ndim)]
        if not _carries_scales(dtype):
            known = lines.live
            scale = np.where(known, 1 / lines.slope, 1).reshape(along)
            explained = (codes - np.where(known, lines.zero, 0).reshape(along)) * scale
            penalty, unknowns = _OFFSET + _PER_CHANNEL, 2 * int(known.sum())
            trial = Trial(
                reference, whole.layout, explained, abs(scale), penalty, unknowns, distorted_axis=axis
            )
        elif scales := scales_for(lines, dtype, reference, golden.size // length):
            known, scale = scales.known, scales.scale.reshape(along)
            explained, penalty = (codes - scales.zero.reshape(along)) * scale, _penalty(scales, dtype)
            unknowns = int(known.sum()) * (1 + scales.free_zero)
            trial = Trial(
                reference, whole.layout, explained, scale, penalty + _PER_CHANNEL, unknowns, None, axis
            )
        else:
            continue
        if _many_gain(whole, trial, axis, known):
            yield trial
            if trial.fits:
                return


def _many_gain(whole: Trial, trial: Trial, axis: int, known: Array) -> bool:
    weights = as_rows(whole.reference.weights, axis)[known]
    gains = (as_rows(whole.log_error - trial.log_error, axis)[known] * weights).sum(axis=1)
    better = np.count_nonzero(gains > 0.2 * weights.sum(axis=1) + 18)
    return bool(known.any() and (2 * better >= len(gains) or (better >= 2 and better >= 0.3 * len(gains))))
