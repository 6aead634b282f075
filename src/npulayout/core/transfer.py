"""Checks a request, plans it once, and runs it. Everything here takes resolved Layouts."""

import math
import warnings
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from npulayout.core.buffers import allocate, as_array, as_bytes
from npulayout.core.dtypes import FLOAT32, UINT8, Array, Dtype, bits, is_float, resolve_dtype, value_range
from npulayout.core.engine import Program, compile_plan
from npulayout.core.errors import AssumptionWarning, DataError, DtypeError, LayoutError, QuantError
from npulayout.core.layout import Layout
from npulayout.core.lengths import check_length
from npulayout.core.overlap import elements_overlap
from npulayout.core.pieces import TooManyPiecesError
from npulayout.core.plan import Plan, Side, make_plan
from npulayout.core.quant import Quant
from npulayout.core.scaling import Scaling
from npulayout.core.shapes import Shape, whole_number

_CACHED_PLANS = 512
_NO_TABLES = (None, None, None)


class _Job(NamedTuple):
    program: Program
    result_shape: Shape
    result_dtype: Dtype


def pack(
    array: Any, layout: Layout, quant: Quant | None, out: Any, threads: Any, pad: Any, saturate: bool
) -> Array:
    if type(array) is not np.ndarray or not array.dtype.isnative:
        array = as_array(array)
    scaling, scales, zero_points = _NO_TABLES if quant is None else _tables(quant, layout, quantise=True)
    if type(pad) is not int:
        pad = _pad_value(pad, quant)
    job = _pack_job(layout, array.dtype, array.shape, array.strides, scaling, pad, bool(saturate))
    return _write_buffer(job, array, layout, out, pad, scales, zero_points, threads)


def unpack(
    buffer: Any, layout: Layout, out_dtype: Any, quant: Quant | None, out: Any, threads: Any, saturate: bool
) -> Array:
    source = source_bytes(buffer, layout)
    scaling, scales, zero_points = _NO_TABLES if quant is None else _tables(quant, layout, quantise=False)
    dtype = (layout.dtype if quant is None else FLOAT32) if out_dtype is None else resolve_dtype(out_dtype)
    if out is None:
        out = allocate(layout.shape, dtype)
    else:
        _check_logical_out(out, layout, None if out_dtype is None else dtype)
    program = _unpack_program(layout, out.dtype, out.strides, scaling, bool(saturate))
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
    order = _source_axis_of_each_target_axis(source, target)
    source_quant, target_quant = quants
    if source_quant is None or target_quant is None:
        quant, stored = (source_quant, source) if target_quant is None else (target_quant, target)
        scaling, scales, zero_points = (
            _NO_TABLES if quant is None else _tables(quant, stored, quant is target_quant)
        )
        value = _pad_value(pad, target_quant)
        try:
            job = _convert_job(source, target, scaling, value, bool(saturate))
        except TooManyPiecesError:
            pass
        else:
            memory = source_bytes(buffer, source)
            return _write_buffer(job, memory, target, out, value, scales, zero_points, threads)
    # A plan holds one set of scales, and blocks that hardly ever line up make it huge: go through dense.
    refuse_overlap([as_bytes(buffer)], [] if out is None else [as_bytes(out, "out")])
    dense = unpack(buffer, source, None, source_quant, None, threads, False)
    return pack(dense.transpose(order), target, target_quant, out, threads, pad, saturate)


def pack_plan(
    layout: Layout,
    dtype: Dtype,
    strides: Shape,
    scaling: Scaling | None = None,
    pad: Any = 0,
    saturate: bool = False,
) -> Plan:
    """The plan that packs an array with these strides. It prints as loop nests."""
    return _plan_into(
        layout, Side.of_array(resolve_dtype(dtype), layout.shape, strides), scaling, None, pad, saturate
    )


def _plan_into(
    target: Layout, source: Side, scaling: Scaling | None, scales: Any, pad: Any, saturate: bool
) -> Plan:
    if elements_overlap(target.shape, target.placement, bits(target.dtype)):
        raise LayoutError(
            f"Elements overlap in {target.description}, so it cannot be written. Strides count bytes, "
            f"and each {target.dtype} element takes {bits(target.dtype) / 8:g}."
        )
    return make_plan(
        target.shape,
        source,
        Side.of_layout(target),
        padded=None if pad == "keep" else target,
        pad=b"" if pad == "keep" else _pad_bytes(pad, target.dtype),
        scaling=scaling,
        scales=scales or (scaling and scaling.placement(target)),
        saturate=saturate,
    )


def _job(plan: Plan, target: Layout) -> _Job:
    shape, itemsize = target.storage_shape, target.dtype.itemsize
    if shape is not None and bits(target.dtype) >= 8 and math.prod(shape) * itemsize == target.nbytes:
        return _Job(compile_plan(plan), shape, target.dtype)
    return _Job(compile_plan(plan), (target.nbytes,), UINT8)


@lru_cache(maxsize=_CACHED_PLANS)
def _pack_job(
    layout: Layout,
    dtype: Dtype,
    shape: Shape,
    strides: Shape,
    scaling: Scaling | None,
    pad: Any,
    saturate: bool,
) -> _Job:
    if shape != layout.shape:
        hint = (
            " Transpose the array, or give its order as axes."
            if sorted(shape) == sorted(layout.shape)
            else ""
        )
        raise DataError(f"The array has the shape {shape}, but the layout is for {layout.shape}.{hint}")
    return _job(pack_plan(layout, dtype, strides, scaling, pad, saturate), layout)


@lru_cache(maxsize=_CACHED_PLANS)
def _unpack_program(
    layout: Layout, dtype: Dtype, strides: Shape, scaling: Scaling | None, saturate: bool
) -> Program:
    target = Side.of_array(resolve_dtype(dtype), layout.shape, strides)
    if elements_overlap(layout.shape, target.placement, 8 * dtype.itemsize):
        raise DataError(f"The elements of out overlap: its strides are {strides}.")
    scales = scaling.placement(layout) if scaling else None
    source = Side.of_layout(layout)
    return compile_plan(
        make_plan(layout.shape, source, target, scaling=scaling, scales=scales, saturate=saturate)
    )


@lru_cache(maxsize=_CACHED_PLANS)
def _convert_job(source: Layout, target: Layout, scaling: Scaling | None, pad: Any, saturate: bool) -> _Job:
    order = _source_axis_of_each_target_axis(source, target)
    new_axis = [order.index(axis) for axis in range(len(order))]
    side = Side.of_layout(source)._replace(placement=source.placement.renumbered(new_axis))
    scales = scaling.placement(source).renumbered(new_axis) if scaling and not scaling.quantise else None
    return _job(_plan_into(target, side, scaling, scales, pad, saturate), target)


def forget_plans() -> None:
    """Empty the caches, after a change of engine."""
    for cached in (_pack_job, _unpack_program, _convert_job):
        cached.cache_clear()


def _source_axis_of_each_target_axis(source: Layout, target: Layout) -> list[int]:
    named = "ND" not in (source.axes, target.axes)
    old, new = source.axes, target.axes
    if set(old) != set(new):
        # Frameworks call a weight's axes O and I, where Ascend calls them N and C.
        old, new = (axes.translate(str.maketrans("OI", "NC")) for axes in (old, new))
    if named and (sorted(old) != sorted(new) or len(set(old)) < len(old)):
        raise LayoutError(
            f"The source has the axes {source.axes} and the target has {target.axes}. "
            "Name the same axes in both, or use ND in one to match them by position."
        )
    order = [old.index(name) for name in new] if named else list(range(len(source.shape)))
    if tuple(source.shape[axis] for axis in order) != target.shape:
        raise LayoutError(
            f"The source is {source.axes} {source.shape} and the target is {target.axes} {target.shape}: "
            f"matched by {'name' if named else 'position'}, their lengths differ."
        )
    return order


def _tables(quant: Quant, layout: Layout, quantise: bool) -> tuple[Scaling, Array, Array]:
    if not isinstance(quant, Quant):
        raise QuantError(f"quant must be a Quant, such as Quant(0.02), not {quant!r:.80}.")
    return quant.tables(layout.dtype, quantise)


def source_bytes(buffer: Any, layout: Layout) -> Array:
    source = as_bytes(buffer)
    if source.size != layout.nbytes and (note := check_length(source.size, layout)):
        warnings.warn(note, AssumptionWarning, stacklevel=4)
    return source


def _write_buffer(
    job: _Job, source: Array, layout: Layout, out: Any, pad: Any, scales: Any, zero_points: Any, threads: Any
) -> Array:
    if out is None:
        check_padding_can_be_kept(pad, out)
        result = target = allocate(job.result_shape, job.result_dtype)
    else:
        target = writable_bytes(out, layout.nbytes)
        result = (
            out if isinstance(out, np.ndarray) else target.view(job.result_dtype).reshape(job.result_shape)
        )
    _run(job.program, source, target, scales, zero_points, threads)
    return result


def check_padding_can_be_kept(pad: Any, out: Any) -> None:
    if out is None and pad == "keep":
        raise DataError("pad='keep' leaves the padding of out as it is, so it needs out.")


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
    count = 0 if threads is None else min(whole_number(threads, "threads", 1), 1024)
    if not program.run(source, target, scales, zero_points, count):
        raise _overlap_error()


def refuse_overlap(inputs: list[Array], outputs: list[Array]) -> None:
    """For work in several steps, where the engine's own check would come after the first write."""
    if any(np.may_share_memory(source, target) for source in inputs for target in outputs):
        raise _overlap_error()


def _overlap_error() -> DataError:
    return DataError(
        "out overlaps the input, which would be overwritten while it is read. Use another buffer."
    )


def _pad_value(pad: Any, quant: Quant | None) -> Any:
    """A number, or "keep"."""
    if isinstance(pad, np.generic):
        pad = pad.item()
    if isinstance(pad, Real):
        return pad
    if not isinstance(pad, str) or pad not in ("keep", "zero_point"):
        raise DataError(f"pad must be a number, 'zero_point' or 'keep', not {pad!r:.80}.")
    if pad == "keep":
        return pad
    if not isinstance(quant, Quant):
        raise QuantError("pad='zero_point' needs a quant.")
    if quant.zero_point.min() != quant.zero_point.max():
        raise QuantError(
            "The zero points differ from one another, so none is the padding's. Give pad as a number."
        )
    return int(quant.zero_point.flat[0])


def _pad_bytes(pad: Any, dtype: Dtype) -> bytes:
    low, high = value_range(dtype)
    if is_float(dtype) and (low <= pad <= high or (isinstance(pad, float) and not math.isfinite(pad))):
        stored = np.array([pad], np.float64).astype(dtype)
        if math.isfinite(pad) or str(float(stored[0])) == str(pad):
            return stored.tobytes()
    elif low <= pad <= high and pad == int(pad):
        return np.array([int(pad)], dtype).tobytes()
    raise DataError(f"pad={pad} is no {dtype} value; those run from {low} to {high}.")
