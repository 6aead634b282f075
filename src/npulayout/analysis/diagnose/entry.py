"""`diagnose`: checks the input, answers the cases that need no search, and starts one for the rest."""

from dataclasses import replace
from typing import Any

import numpy as np

from npulayout import api
from npulayout.analysis.diagnose.memory import Memory
from npulayout.analysis.diagnose.named import in_format, usual_type
from npulayout.analysis.diagnose.reading import read
from npulayout.analysis.diagnose.reference import Reference
from npulayout.analysis.diagnose.result import Candidate, Diagnosis
from npulayout.analysis.diagnose.search import Search
from npulayout.analysis.diagnose.stages import Stages, of_one_format
from npulayout.analysis.diagnose.trial import as_stored
from npulayout.analysis.diagnose.verdict import SUMMARIES, Judge
from npulayout.core.buffers import as_array, as_bytes
from npulayout.core.builders import axis_names
from npulayout.core.dtypes import Array, Dtype, bits, resolve_dtype
from npulayout.core.errors import DataError, QuantError
from npulayout.core.quant import Quant
from npulayout.core.shapes import checked_shape, whole_number

_WIDTHS = (32, 16, 8, 64, 4)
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
    dtype = None if dtype is None else resolve_dtype(dtype)
    axes = None if axes is None else axis_names(axes, expected.shape)
    header = 0 if start is None else whole_number(start, "start")
    if raw.size <= header:
        raise DataError(
            f"The buffer has {raw.size} bytes, so nothing is left to read after the first {header}."
        )
    if quant is not None:
        if not isinstance(quant, Quant):
            raise QuantError(f"quant must be a Quant, not {quant!r:.80}.")
        layout = api.layout("ND", expected.shape, dtype or "int8", axes=axes)
        quant.placement(layout)
        quant = quant if quant.axis is None else quant.replace(axis=layout.axis_number(quant.axis))
    # Wild bytes are read as floats all along.
    with np.errstate(all="ignore"):
        found = _diagnose(
            Memory(raw[header:]), Reference(np.atleast_1d(expected)), format, dtype, axes, start, quant
        )
    return found if expected.ndim else _as_scalar(found)


def _checked_golden(golden: Any) -> Array:
    expected = as_array(golden)
    resolve_dtype(expected.dtype)
    checked_shape(expected.shape)
    if not expected.size:
        raise DataError(
            f"The golden tensor has the shape {expected.shape}, so it has no elements to look for."
        )
    if (moving := sum(length > 1 for length in expected.shape)) > _MOST_AXES:
        raise DataError(
            f"The golden tensor has {moving} axes longer than 1, but the search takes at most {_MOST_AXES}. "
            "Reshape it so that axes which are stored together become one."
        )
    return expected


def _diagnose(
    memory: Memory,
    reference: Reference,
    format: str | int | None,
    dtype: Dtype | None,
    axes: str | None,
    start: int | None,
    quant: Quant | None,
) -> Diagnosis:
    widths = _WIDTHS if dtype is None else (bits(dtype),)
    dtypes = [usual_type(width) for width in widths] if dtype is None else [dtype]
    layouts = None if format is None else in_format(format, reference.shape, dtypes, axes)
    if (needed := -(-reference.size * min(widths) // 8)) > memory.nbytes:
        note = f"{reference.size} elements of {min(widths)} bits take {needed} bytes, but there are {memory.nbytes}."
        return Diagnosis("unknown", "The buffer is too short to hold the golden tensor.", notes=(note,))
    search = Search(memory, reference, dtype, quant, start is None)
    if search.evidence.clear.count:
        stages = Stages(memory, reference, widths, axes, start is None) if layouts is None else None
        search.run(stages or of_one_format(layouts or (), memory, start is None))
    found = Judge(search, axes, start or 0, format is not None).conclude()
    as_it_is = not start and quant is None and (dtype is None or dtype == reference.dtype) and format is None
    return (
        _unproven_match(memory, reference, axes) if found.verdict == "unknown" and as_it_is else None
    ) or found


def _unproven_match(memory: Memory, reference: Reference, axes: str | None) -> Diagnosis | None:
    """Dense bytes of the right size that agree need no evidence, however small or constant the tensor."""
    layout = api.layout("ND", reference.shape, reference.dtype, axes=axes)
    if layout.nbytes != memory.nbytes:
        return None
    reading = read(
        memory, as_stored(reference, layout, memory.cells(bits(layout.dtype), reference.offsets(layout)))
    )
    if not reading.agreement.agrees:
        return None
    notes = (
        ("The golden tensor varies too little to rule out other arrangements.",) if reference.size > 1 else ()
    )
    return Diagnosis("match", SUMMARIES["match"], reading.decoded, (Candidate(layout, None),), notes)


def _as_scalar(found: Diagnosis) -> Diagnosis:
    if found.decoded is None:
        return found
    scalar = Candidate(api.layout("ND", (), found.candidates[0].layout.dtype), None)
    return replace(found, decoded=found.decoded.reshape(()), candidates=(scalar,))
