"""`diagnose`: checks the input, starts the search, and answers the cases that a search cannot."""

from dataclasses import replace
from typing import Any

import numpy as np

from npulayout import api
from npulayout.analysis.diagnose.fixes import phrase
from npulayout.analysis.diagnose.known import Known
from npulayout.analysis.diagnose.memory import Memory
from npulayout.analysis.diagnose.models import as_stored
from npulayout.analysis.diagnose.named import in_format
from npulayout.analysis.diagnose.reading import read
from npulayout.analysis.diagnose.reference import Reference
from npulayout.analysis.diagnose.result import Candidate, Diagnosis
from npulayout.analysis.diagnose.search import Search
from npulayout.analysis.diagnose.stages import Stages, of_one_format
from npulayout.analysis.diagnose.verdict import SUMMARIES, conclude
from npulayout.core.buffers import as_array, as_bytes
from npulayout.core.dtypes import Array, bits, resolve_dtype
from npulayout.core.errors import DataError
from npulayout.core.quant import Quant
from npulayout.core.shapes import ceil_div, checked_shape

_MOST_AXES = 8


def diagnose(
    buffer: Any,
    golden: Any,
    *,
    format: str | int | None = None,
    dtype: Any = None,
    axes: str | None = None,
    start: int | None = None,
    quant: Quant | None = None,
) -> Diagnosis:
    """Find the arrangement, element type and quantisation under which `buffer` holds `golden`.

    `buffer` is any C-contiguous array or buffer, taken as raw bytes. The keywords state what is known, and
    narrow the search to it: the stored `format` and `dtype`, the `axes` of `golden` (such as "NHWC"), the
    bytes before the first element, and the quantisation.
    """
    raw, expected = np.asarray(as_bytes(buffer)), _checked_golden(golden)
    known = Known.checked(expected.shape, format, dtype, axes, start, quant)
    if raw.size <= known.header:
        after = f", and start skips {known.header}" if known.header else ""
        raise DataError(f"The buffer has {raw.size} bytes{after}, so there is nothing to read.")
    memory = Memory(raw[known.header :])
    # Arbitrary bytes are read as floats throughout.
    with np.errstate(all="ignore"):
        reference = Reference(np.atleast_1d(expected))
        found = _search(memory, reference, known)
        if found.verdict == "unknown" and known.allows_dense(reference.dtype):
            found = _unproven_match(memory, reference, expected.shape) or found
        found = _big_endian(memory, reference, known, found) or found
    return found


def _checked_golden(golden: Any) -> Array:
    expected = as_array(golden)
    resolve_dtype(expected.dtype)
    if 0 in checked_shape(expected.shape):
        raise DataError(f"The golden tensor has the shape {expected.shape}, so there is nothing to look for.")
    if (moving := sum(length > 1 for length in expected.shape)) > _MOST_AXES:
        raise DataError(
            f"The golden tensor has {moving} axes longer than 1, but the search takes at most {_MOST_AXES}. "
            "Reshape it so that axes which are stored together become one."
        )
    return expected


def _search(memory: Memory, reference: Reference, known: Known) -> Diagnosis:
    layouts = in_format(reference.shape, known)
    width = min(known.widths)
    if (needed := ceil_div(reference.size * width, 8)) > memory.nbytes:
        note = f"{reference.size} elements of {width} bits take {needed} bytes; there are {memory.nbytes}."
        return Diagnosis("unknown", "The buffer is too short to hold the golden tensor.", notes=(note,))
    search = Search(memory, reference, known)
    if search.evidence.clear.count:
        search.run(of_one_format(layouts, memory, known) if layouts else Stages(memory, reference, known))
    return conclude(search)


def _big_endian(memory: Memory, reference: Reference, known: Known, found: Diagnosis) -> Diagnosis | None:
    """The high bytes of big-endian numbers can pass for an 8-bit type with gaps between its elements."""
    if found.decoded is None or known.dtype is not None or known.quant is not None:
        return None
    layout = found.candidates[0].layout
    if bits(layout.dtype) != 8:
        return None
    offsets = reference.offsets(layout).reshape(-1)
    spacing = int(np.gcd.reduce(offsets - offsets[0])) // 8
    for size in (each for each in (8, 4, 2) if spacing % each == 0 and memory.nbytes % each == 0):
        swapped = _search(Memory(memory.raw.view(f"u{size}").byteswap().view(np.uint8)), reference, known)
        if swapped.decoded is None or bits((wide := swapped.candidates[0].layout).dtype) != 8 * size:
            continue
        coarse, fine = (_typical_error(each, reference) for each in (found.decoded, swapped.decoded))
        if fine < coarse / 2:
            notes = (
                f"With each {size} bytes reversed, it is arranged as {phrase(wide)}.",
                f'Swap them, as `np.fromfile(name, "u{size}").byteswap()` does, and diagnose the result.',
            )
            return Diagnosis("unknown", "The buffer is big-endian, which no layout describes.", notes=notes)
    return None


def _typical_error(decoded: Array, reference: Reference) -> float:
    error = np.abs(decoded.reshape(-1) - reference.values.reshape(-1))
    return float(np.fmin(error, reference.spread / 4).mean(dtype=np.float64))


def _unproven_match(memory: Memory, reference: Reference, shape: tuple[int, ...]) -> Diagnosis | None:
    """Dense bytes of the right size that agree need no evidence, however small or constant the tensor."""
    layout = api.layout("ND", reference.shape, reference.dtype)
    if layout.nbytes != memory.nbytes:
        return None
    cells = memory.cells(bits(layout.dtype), reference.offsets(layout))
    reading = read(memory, as_stored(reference, layout, cells))
    if not reading.agreement.agrees:
        return None
    candidate = Candidate(api.layout("ND", shape, layout.dtype), None)
    found = Diagnosis("match", SUMMARIES["match"], reading.decoded.reshape(shape), (candidate,))
    doubt = "The golden tensor varies too little to rule out other arrangements."
    return replace(found, notes=(doubt,)) if reference.size > 1 else found
