"""Says what is wrong with the values of a buffer whose arrangement is known."""

from collections.abc import Iterator

import numpy as np

from npulayout.analysis.diagnose.reading import Reading
from npulayout.core.dtypes import is_integer, value_range


def misplaced(reading: Reading) -> bool:
    """Whether the wrong elements hold the very values that they lack, in another order."""
    reference, wrong = reading.trial.reference, reading.agreement.wrong
    if wrong.size < 4 or reading.trial.distorted:
        return False
    golden, decoded = reference.exact.reshape(-1)[wrong], reading.decoded.reshape(-1)[wrong]
    error = np.abs(decoded - golden).mean(dtype=np.float64)
    sorted_error = np.abs(np.sort(decoded) - np.sort(golden)).mean(dtype=np.float64)
    rounded = 0.4 * np.mean(reading.trial.tolerance.steps(golden, float(np.mean(reading.trial.step))))
    noise = reading.trial.tolerance.noise * reference.rms
    return bool(error > 0.25 * reference.spread and sorted_error < min(0.03 * error, rounded + noise))


def describe(reading: Reading) -> Iterator[str]:
    """Sentences on how the decoded values differ from the golden ones."""
    trial, wrong = reading.trial, reading.agreement.wrong
    reference = trial.reference
    if trial.distorted:
        yield _distortion(reading) + ("" if trial.fits else " That does not explain every difference.")
        return
    if not wrong.size or (wrong.size > 0.02 * reference.size and trial.tolerance.noise >= 0.015):
        size = reading.agreement.rms_error / reference.spread
        if np.isfinite(size):
            yield f"The errors are everywhere: their RMS is {size:.1%} of the golden tensor's standard deviation."
    if not wrong.size:
        return
    index = np.unravel_index(wrong, reference.shape)
    box = ", ".join(
        _span(int(at.min()), int(at.max()), n) for at, n in zip(index, reference.shape, strict=True)
    )
    where = f", all within [{box}]" if set(box) - set(":, ") else ""
    yield f"{wrong.size} of {reference.size} elements differ by more than rounding and noise{where}."
    found = reading.decoded.reshape(-1)[wrong]
    if not_finite := np.count_nonzero(~np.isfinite(found)):
        yield f"{not_finite} of them are NaN or infinite."
    elif wrong.size > 1 and np.all(found == found[0]):
        yield f"They all hold {found[0]:g}."
    if _clipped(reading):
        yield f"They lie at the limits of {reading.layout.dtype}: the golden values are outside its range."
    elif misplaced(reading):
        yield "They hold each other's values, so they were moved rather than miscalculated."


def _span(first: int, last: int, length: int) -> str:
    return ":" if last - first + 1 == length else str(first) if first == last else f"{first}:{last + 1}"


def _distortion(reading: Reading) -> str:
    trial = reading.trial
    if trial.distortion is None:
        return f"Each channel along axis {trial.distorted_axis} is off by a factor or an offset of its own."
    factor, offset = trial.distortion
    inverse = f" (1/{1 / factor:.4g})" if abs(factor) < 0.75 else ""
    if not offset:
        return f"The values are off by a constant factor: the buffer holds golden * {factor:.4g}{inverse}."
    added = f"{'+' if offset > 0 else '-'} {abs(offset):.4g}"
    if abs(factor - 1) < 2e-3:
        return f"The values are off by a constant offset: the buffer holds golden {added}."
    return f"The values are off by a factor and an offset: the buffer holds golden * {factor:.4g}{inverse} {added}."


def _clipped(reading: Reading) -> bool:
    quant, dtype = reading.quant, reading.layout.dtype
    if (quant is not None and quant.table_shape) or (
        quant is None and not is_integer(dtype) and dtype.itemsize > 2
    ):
        return False
    rails = np.array(value_range(dtype), np.float64)
    if quant is not None:
        rails = (rails - quant.zero_point) * quant.scale
    wrong = reading.agreement.wrong
    golden, found = reading.trial.reference.exact.reshape(-1)[wrong], reading.decoded.reshape(-1)[wrong]
    return bool(
        np.all(
            (golden < rails.min()) & (found < 0.999 * rails.min() + 0.001 * rails.max())
            | (golden > rails.max()) & (found > 0.999 * rails.max() + 0.001 * rails.min())
        )
    )
