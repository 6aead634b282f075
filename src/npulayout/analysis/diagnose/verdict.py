"""Turns the outcome of a search into a verdict, its readings and the notes that qualify it."""

from collections.abc import Iterator

import numpy as np

from npulayout import api
from npulayout.analysis.diagnose.damage import describe, misplaced
from npulayout.analysis.diagnose.fixes import natural_size, phrase
from npulayout.analysis.diagnose.named import simplest
from npulayout.analysis.diagnose.reading import Reading
from npulayout.analysis.diagnose.result import Candidate, Diagnosis, Verdict
from npulayout.analysis.diagnose.search import PROOF, Finding, Search
from npulayout.core.dtypes import Array
from npulayout.core.layout import Layout

_MOST_CANDIDATES = 8
SUMMARIES = {
    "match": "The buffer already agrees with the golden tensor, as dense bytes of its type.",
    "layout": "The buffer agrees with the golden tensor when it is read as {}.",
    "values": "The buffer is arranged as {}, but its values differ: this is not a layout problem.",
}


def conclude(search: Search) -> Diagnosis:
    leaders = search.leaders()[:_MOST_CANDIDATES]
    found = _diagnosis(search, "layout", filter(search.agrees, leaders))
    if found is None and leaders and _is_related(search, leaders[0]):
        found = _diagnosis(search, "values", iter(leaders))
    return found or _nothing_fits(search)


def _is_related(search: Search, best: Finding) -> bool:
    """Whether a reading that does not agree is still, beyond doubt, the arrangement."""
    trial, lead, reference = best.trial, best.lead, search.reference
    if best.margin < (PROOF if trial.distorted and trial.fits else 2 * PROOF):
        return False
    # Unrelated tensors can share their channel means, which puts one axis in order.
    scaled = (trial.channel_axis, trial.distorted_axis)
    ordered = all(score > 0.2 for axis, score in lead.axis_scores.items() if axis not in scaled)
    error = np.average(np.minimum(trial.error / reference.spread, 1), weights=reference.weights)
    close_throughout = lead.score > 0.55 and error < 0.4
    if not (ordered and (close_throughout or trial.sound_share > 0.45)) and trial.sound_share < 0.7:
        return False
    reading = search.reading(best)
    mostly_wrong = reading.agreement.wrong.size > 0.4 * min(2 * reference.varied, reference.size)
    return not (mostly_wrong and misplaced(reading))


def _diagnosis(search: Search, verdict: Verdict, findings: Iterator[Finding]) -> Diagnosis | None:
    first: Reading | None = None
    candidates: list[Candidate] = []
    rivals: list[str] = []
    for reading in map(search.reading, findings):
        if (layout := _named(search, reading.layout)) is None:
            continue
        first = first or reading
        if reading is first or _identical(reading.decoded, first.decoded):
            candidates.append(Candidate(layout, reading.quant))
        elif verdict == "layout":
            rivals.append(phrase(layout))
    if first is None:
        return None
    best, trial = candidates[0].layout, first.trial
    if (
        verdict == "layout"
        and first.quant is None
        and best.dtype == trial.reference.dtype
        and _is_dense(best)
    ):
        verdict = "match"
    notes = [
        *(describe(first) if verdict == "values" or trial.distorted else ()),
        *_caveats(search, first, best),
    ]
    if rivals:
        notes.append(f"These agree as well, with slightly different values: {'; '.join(rivals)}.")
    factor = trial.distortion[0] if trial.distortion and not trial.distortion[1] else None
    summary = SUMMARIES[verdict].format(phrase(best))
    return Diagnosis(verdict, summary, first.decoded, tuple(dict.fromkeys(candidates)), tuple(notes), factor)


def _named(search: Search, layout: Layout) -> Layout | None:
    named = simplest(layout, search.known.axes, search.known.format is not None)
    return named and named.positioned(start=named.start + search.known.header, flip=named.flip)


def _caveats(search: Search, reading: Reading, layout: Layout) -> Iterator[str]:
    if layout.axes != "ND" and search.known.axes is None:
        yield f"The name {layout.format} takes the golden tensor's axes as {layout.axes}."
    if reading.agreement.wrong.size > 0.25 * layout.size and layout.padding_bytes > 0.2 * layout.data_bytes:
        yield "So much is wrong that part of the tensor may lie in the bytes that this reading skips."
    if any(layout.shape[axis] == 3 for axis in layout.flip):
        yield "An axis of length 3 is reversed. In an image, that is BGR against RGB."
    if (tail := layout.nbytes - natural_size(layout)) > 0:
        yield f"The last {tail} bytes of the buffer are not part of the tensor."
    if reading.quant is not None and search.known.quant is None:
        yield (
            "The quantisation is fitted, and a wrong gain or bias looks just like another scale or "
            "zero point. Check them against the model's."
        )
    if reading.hidden_channels:
        yield (
            f"Along axis {reading.trial.channel_axis}, {reading.hidden_channels} of the channels are "
            "constant or damaged, so their scales are guesses."
        )


def _identical(one: Array, other: Array) -> bool:
    return np.array_equal(one.view(np.uint32), other.view(np.uint32))


def _is_dense(layout: Layout) -> bool:
    return layout.places_like(api.layout("ND", layout.shape, layout.dtype))


def _nothing_fits(search: Search) -> Diagnosis:
    reference, nbytes = search.reference, search.memory.nbytes
    if not np.isfinite(reference.exact).any():
        summary = "The golden tensor holds only NaN or infinities, so it cannot prove any reading."
        return Diagnosis("unknown", summary, notes=("Check the run that produced it.",))
    if any(each.trial.fits for each in search.findings) or search.evidence.clear.count < 12:
        summary = "The golden tensor has too few distinct values to prove any reading."
        return Diagnosis("unknown", summary, notes=("Run the model on a larger or more varied input.",))
    each = nbytes / reference.size
    notes = [
        f"The buffer has {nbytes} bytes for {reference.size} elements, which is {each:.4g} for each.",
        "Check that both come from the same tensor and the same input, and that the buffer is whole.",
    ]
    names = ("format", "dtype", "axes", "start", "quant")
    if stated := [name for name in names if getattr(search.known, name) is not None]:
        notes.append(f"The search kept to what was stated ({', '.join(stated)}). Try it without.")
    if max(reference.shape) == reference.size:
        notes.append("The golden tensor is flat. Give it its real shape, or no axis can be found or padded.")
    if reference.spread < 0.05 * reference.rms:
        notes.append(
            "The golden tensor is nearly constant, so rounding or noise may have erased its pattern."
        )
    return Diagnosis("unknown", "No reading of the buffer fits the golden tensor.", notes=tuple(notes))
