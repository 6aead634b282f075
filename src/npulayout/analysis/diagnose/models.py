"""Explains the cells of one arrangement: as each element type, as they are or with scales or a factor."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from npulayout.analysis.diagnose.lines import Lines, Scales, fit_lines, quantisation, usual_zeros
from npulayout.analysis.diagnose.memory import numbers
from npulayout.analysis.diagnose.reference import Reference, as_rows
from npulayout.analysis.diagnose.trial import OVERFIT, Trial
from npulayout.core.dtypes import Array, Dtype, bits, float_facts, is_float
from npulayout.core.layout import Layout
from npulayout.core.quant import Quant

# What each explanation must gain, as a logarithm of the error, to beat plain stored values. Within one power
# of two, float bits are linear in the value, so a near-constant map fits as floats and as integers alike.
_FACTOR, _SCALE, _SMALL_ZERO_POINT, _OFFSET, _ZERO_POINT, _PER_CHANNEL = 0.08, 0.2, 0.25, 0.3, 0.4, 0.2
_FEWEST_PER_CHANNEL, _FEWEST_FOR_ZERO_POINTS = 4, 8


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
    least_normal = float(float_facts(trial.layout.dtype).smallest_normal)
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
        if abs(scale / simple - 1) < min(3 * lines.uncertainty[0], 1e-3) + 1e-7:
            return simple
    return scale


def _per_channel(whole: Trial, cells: Array) -> Iterator[Trial]:
    """Explanations with scales along one axis, where many channels need them. For a few, it is damage."""
    dtype, golden = whole.layout.dtype, whole.reference.on_grid
    codes, scaled = numbers(cells, dtype), _carries_scales(dtype)
    if dtype == np.bool_ or not (scaled or _may_be_distorted(whole, codes)):
        return
    for axis, length in enumerate(golden.shape):
        if length > 1 and golden.size >= length * (
            _FEWEST_PER_CHANNEL if scaled else _FEWEST_FOR_ZERO_POINTS
        ):
            lines = fit_lines(as_rows(golden, axis), as_rows(codes, axis), float(not is_float(dtype)))
            if trial := _along(whole, codes, axis, lines):
                yield trial
                if trial.fits:
                    return


def _along(whole: Trial, codes: Array, axis: int, lines: Lines) -> Trial | None:
    reference, dtype, length = whole.reference, whole.layout.dtype, codes.shape[axis]
    if not _carries_scales(dtype):
        live = lines.live
        scales = Scales(np.where(live, 1 / lines.slope, 1), np.where(live, lines.zero, 0), live, True)
        trial = replace(whole, distortion=None, distorted_axis=axis)
    elif fitted := scales_for(lines, dtype, reference, codes.size // length):
        scales, trial = fitted, replace(whole, quant=None, channel_axis=axis)
    else:
        return None
    along = [length if each == axis else 1 for each in range(codes.ndim)]
    scale, zero = scales.scale.reshape(along), scales.zero.reshape(along)
    others = tuple(each for each in range(codes.ndim) if each != axis)
    distance = np.nan_to_num(np.abs(reference.on_grid - reference.centre))
    peaks = distance == distance.max(axis=others, keepdims=True)
    decisive = peaks & (peaks.sum(axis=others, keepdims=True) == 1)
    trial = replace(
        trial,
        explained=(codes - zero) * scale,
        step=np.abs(scale),
        penalty=_penalty(scales, dtype) + _PER_CHANNEL,
        unknowns=int(scales.known.sum()) * (1 + scales.free_zero),
        decisive=decisive,
    )
    return trial if _needed(whole, trial, others, lines, scales) else None


def _needed(whole: Trial, trial: Trial, others: tuple[int, ...], lines: Lines, scales: Scales) -> bool:
    """Whether many channels call for values of their own. `others` are the axes within a channel."""
    weights = trial.reference.weights * ~np.asarray(trial.decisive)
    totals = weights.sum(axis=others)
    gains = ((whole.log_error - trial.log_error) * weights).sum(axis=others)
    telling = scales.known & (totals > OVERFIT)
    if not telling.any():
        return False
    gaining = _many((gains > 0.2 * totals + OVERFIT)[telling])
    scale, zero, doubt = scales.scale[telling], scales.zero[telling], lines.uncertainty[telling]
    middle = np.argsort(scale)[scale.size // 2]
    apart = np.abs(scale / scale[middle] - 1)
    clearly_apart = _many(apart > np.maximum(0.015, 5 * np.hypot(doubt, doubt[middle])))
    # One damaged channel can drag a common line away from the others, which then gain as well.
    return clearly_apart or (gaining and _many((apart > 0.007) | (zero != zero[middle])))


def _many(channels: Array) -> bool:
    count = np.count_nonzero(channels)
    return bool(count and (2 * count >= channels.size or (count >= 2 and count >= 0.3 * channels.size)))
