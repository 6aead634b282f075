"""Checks the arrays of a request, and runs its plan. Everything here takes resolved Layouts."""

import warnings
from typing import Any

import numpy as np

from npulayout.core.buffers import allocate, as_array, as_bytes
from npulayout.core.dtypes import FLOAT32, Array, Dtype, resolve_dtype
from npulayout.core.engine import Program
from npulayout.core.errors import AssumptionWarning, DataError, DtypeError, QuantError
from npulayout.core.jobs import Job, convert_job, pack_job, source_axis_of_each_target_axis, unpack_program
from npulayout.core.layout import Layout
from npulayout.core.lengths import check_length
from npulayout.core.pad_value import check_padding_can_be_kept, resolve_pad
from npulayout.core.pieces import TooManyPiecesError
from npulayout.core.quant import Quant
from npulayout.core.scaling import Scaling
from npulayout.core.shapes import whole_number

_MOST_THREADS = 1024
_NO_TABLES = (None, None, None)


def pack(
    array: Any, layout: Layout, quant: Quant | None, out: Any, threads: Any, pad: Any, saturate: bool
) -> Array:
    if type(array) is not np.ndarray or not array.dtype.isnative:
        array = as_array(array)
    scaling, scales, zero_points = _NO_TABLES if quant is None else _tables(quant, layout, quantise=True)
    if type(pad) is not int:
        pad = resolve_pad(pad, quant)
    job = pack_job(layout, array.dtype, array.shape, array.strides, scaling, pad, bool(saturate))
    return _write_buffer(job, array, layout, out, pad, scales, zero_points, threads)


def unpack(
    buffer: Any, layout: Layout, out_dtype: Any, quant: Quant | None, out: Any, threads: Any, saturate: bool
) -> Array:
    source = buffer if _is_exactly(buffer, layout.nbytes) else source_bytes(buffer, layout)
    scaling, scales, zero_points = _NO_TABLES if quant is None else _tables(quant, layout, quantise=False)
    dtype = (layout.dtype if quant is None else FLOAT32) if out_dtype is None else resolve_dtype(out_dtype)
    if out is None:
        out = allocate(layout.shape, dtype)
    else:
        _check_logical_out(out, layout, None if out_dtype is None else dtype)
    program = unpack_program(layout, out.dtype, out.strides, scaling, bool(saturate))
    _run(program, source, out, scales, zero_points, threads)
    result: Array = out
    return result


def convert(
    buffer: Any,
    source: Layout,
    target: Layout,
    quants: tuple[Quant | None, Quant | None],
    out: Any,
    threads: Any,
    pad: Any,
    saturate: bool,
) -> Array:
    order = source_axis_of_each_target_axis(source, target)
    source_quant, target_quant = quants
    if source_quant is None or target_quant is None:
        quant, stored = (source_quant, source) if target_quant is None else (target_quant, target)
        scaling, scales, zero_points = (
            _NO_TABLES if quant is None else _tables(quant, stored, quant is target_quant)
        )
        value = resolve_pad(pad, target_quant)
        try:
            job = convert_job(source, target, scaling, value, bool(saturate))
        except TooManyPiecesError:
            pass
        else:
            memory = source_bytes(buffer, source)
            return _write_buffer(job, memory, target, out, value, scales, zero_points, threads)
    # A plan holds one set of scales, and blocks that hardly ever line up make it huge: go through dense.
    refuse_overlap([as_bytes(buffer)], [] if out is None else [as_bytes(out, "out")])
    dense = unpack(buffer, source, None, source_quant, None, threads, False)
    return pack(dense.transpose(order), target, target_quant, out, threads, pad, saturate)


def _tables(quant: Quant, layout: Layout, quantise: bool) -> tuple[Scaling, Array, Array]:
    if not isinstance(quant, Quant):
        raise QuantError(f"quant must be a Quant, such as Quant(0.02), not {quant!r:.80}.")
    return quant.tables(layout.dtype, quantise)


def _is_exactly(buffer: Any, nbytes: int) -> bool:
    """The usual buffer, which an engine takes as it is. Small tensors would feel the cost of a byte view."""
    return (
        type(buffer) is np.ndarray
        and buffer.nbytes == nbytes
        and buffer.flags.c_contiguous
        and buffer.dtype.kind in "biuf"
    )


def source_bytes(buffer: Any, layout: Layout) -> Array:
    source = as_bytes(buffer)
    if source.size != layout.nbytes and (note := check_length(source.size, layout)):
        warnings.warn(note, AssumptionWarning, stacklevel=4)
    return source


def _write_buffer(
    job: Job, source: Array, layout: Layout, out: Any, pad: Any, scales: Any, zero_points: Any, threads: Any
) -> Array:
    if out is None:
        check_padding_can_be_kept(pad, out)
        result = target = allocate(job.result_shape, job.result_dtype)
    elif _is_exactly(out, layout.nbytes) and out.flags.writeable:
        result = target = out
    else:
        target = writable_bytes(out, layout.nbytes)
        result = (
            out if isinstance(out, np.ndarray) else target.view(job.result_dtype).reshape(job.result_shape)
        )
    _run(job.program, source, target, scales, zero_points, threads)
    return result


def writable_bytes(out: Any, nbytes: int) -> Array:
    target = as_bytes(out, "out")
    if target.size != nbytes:
        raise DataError(
            f"out has {target.size} bytes, but the layout takes {nbytes}. Slice out, or set nbytes."
        )
    if not target.flags.writeable:
        raise DataError("out is read-only. Pass a writable array or a bytearray.")
    return target


def _check_logical_out(out: Any, layout: Layout, dtype: Dtype | None) -> None:
    if not isinstance(out, np.ndarray) or not out.flags.writeable:
        raise DataError(f"out must be a writable NumPy array of the shape {layout.shape}.")
    if out.shape != layout.shape:
        raise DataError(f"out has the shape {out.shape}, but the layout is for {layout.shape}.")
    if dtype is not None and dtype != out.dtype:
        raise DtypeError(f"out holds {out.dtype}, but out_dtype is {dtype}. Give one of the two.")


def _run(program: Program, source: Array, target: Array, scales: Any, zero_points: Any, threads: Any) -> None:
    if threads is None:
        threads = 0
    elif type(threads) is not int or not 1 <= threads <= _MOST_THREADS:
        threads = min(whole_number(threads, "threads", 1), _MOST_THREADS)
    if not program.run(source, target, scales, zero_points, threads):
        raise _overlap_error()


def refuse_overlap(inputs: list[Array], outputs: list[Array]) -> None:
    """For work in several steps, where the engine's own check would come after the first write."""
    if any(np.may_share_memory(source, target) for source in inputs for target in outputs):
        raise _overlap_error()


def _overlap_error() -> DataError:
    return DataError(
        "out overlaps the input, which would be overwritten while it is read. Use another buffer."
    )
