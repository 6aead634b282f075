"""Says what is wrong with the values of a buffer whose arrangement is known."""

from collections.abc import Iterator

import numpy as np

from npulayout.analysis.diagnose.reading import Reading
from npulayout.analysis.diagnose.trial import Trial
from npulayout.core.dtypes import Array, value_range


def _wrong_values(reading: Reading) -> tuple[Array, Array]:
    """The golden and the decoded values of the elements that do not agree."""
    wrong = reading.agreement.wrong
    return reading.trial.reference.exact.reshape(-1)[wrong], reading.decoded.reshape(-1)[wrong]


def misplaced(reading: Reading) -> bool:
    """Whether the wrong elements hold the very values that they lack, in another order."""
    trial, reference = reading.trial, reading.trial.reference
    if reading.agreement.wrong.size < 4 or trial.distorted:
        return False
    golden, decoded = _wrong_values(reading)
    if not np.abs(decoded - golden).mean(dtype=np.float64) > 0.25 * reference.spread:
        return False
    if not trial.tolerance.noisy and golden.size > 0.1 * reference.size:
        # Many values will have moved to places where they happen to agree.
        golden, decoded = reference.exact.reshape(-1), reading.decoded.reshape(-1)
    error = np.abs(decoded - golden).mean(dtype=np.float64)
    sorted_error = np.abs(np.sort(decoded) - np.sort(golden)).mean(dtype=np.float64)
    rounding = 0.4 * np.mean(trial.tolerance.steps(golden, float(np.mean(trial.step))))
    return bool(sorted_error < min(0.03 * error, rounding + trial.tolerance.noise * reference.rms))


def describe(reading: Reading) -> Iterator[str]:
    """Sentences on how the decoded values differ from the golden ones."""
    trial, wrong = reading.trial, reading.agreement.wrong
    reference = trial.reference
    if trial.distorted:
        yield _distortion(trial) + ("" if trial.fits else " That does not explain every difference.")
        return
    if not wrong.size or (trial.tolerance.noisy and wrong.size > 0.02 * reference.size):
        size = reading.agreement.rms_error / reference.spread
        yield f"The errors are widespread: their RMS is {size:.2g} of the golden standard deviation."
    if reading.agreement.within_noise:
        yield (
            f"That is only {reading.agreement.rms_error / reference.rms:.2%} of the values, as a device's "
            "noise may be, but the golden tensor varies too little for it to count as agreeing."
        )
    if not wrong.size:
        return
    index = np.unravel_index(wrong, reference.shape)
    box = ", ".join(_span(at, length) for at, length in zip(index, reference.shape, strict=True))
    where = f", all within [{box}]" if set(box) - set(":, ") else ""
    yield f"Wrong beyond rounding and noise: {wrong.size} of {reference.size} elements{where}."
    golden, found = _wrong_values(reading)
    if undefined := np.count_nonzero(~np.isfinite(golden)):
        yield f"The golden tensor itself is NaN or infinite at {undefined} of them."
    if _clipped(reading, golden, found):
        yield f"They lie at the limits of {reading.layout.dtype}: the golden values are outside its range."
    elif not_finite := np.count_nonzero(~np.isfinite(found)):
        yield f"NaN or infinite: {not_finite} of them."
    elif wrong.size > 1 and np.all(found == found[0]):
        yield f"They all hold {found[0]:g}."
    elif misplaced(reading):
        yield "They hold each other's values, so they were moved rather than miscalculated."


def _span(indices: Array, length: int) -> str:
    first, last = indices.min(), indices.max()
    return ":" if last - first + 1 == length else str(first) if first == last else f"{first}:{last + 1}"


def _distortion(trial: Trial) -> str:
    if trial.distortion is None:
        return f"Each channel along axis {trial.distorted_axis} is off by a factor or an offset of its own."
    factor, offset = trial.distortion
    times = f" * {factor:.4g}" + (f" (1/{1 / factor:.4g})" if abs(factor) < 0.75 else "")
    plus = f" {'+' if offset > 0 else '-'} {abs(offset):.4g}"
    if not offset:
        return f"The values are off by a constant factor: the buffer holds golden{times}."
    if abs(factor - 1) < 2e-3:
        return f"The values are off by a constant offset: the buffer holds golden{plus}."
    return f"The values are off by a factor and an offset: the buffer holds golden{times}{plus}."


def _clipped(reading: Reading, golden: Array, found: Array) -> bool:
    rails, quant = np.array(value_range(reading.layout.dtype), np.float64), reading.quant
    if quant is not None:
        if quant.table_shape:
            return False
        rails = np.sort((rails - quant.zero_point) * quant.scale)
    low, high = rails
    reached = np.isclose(np.clip(found, low, high), np.clip(golden, low, high), rtol=1e-4, atol=0)
    return bool(np.all(reached & ((golden < low) | (golden > high))))
