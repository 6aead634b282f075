"""Brings an array, an array file, a dumped tensor or a raw buffer to one form: the logical tensor."""

import math
import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from npulayout import api
from npulayout.analysis.slabs import numeric
from npulayout.core.buffers import allocate, as_bytes, check_length
from npulayout.core.dtypes import FLOAT32, UINT8, Array, Dtype, bits
from npulayout.core.errors import DataError, FileError
from npulayout.core.layout import Layout
from npulayout.core.quant import Quant
from npulayout.core.shapes import Shape
from npulayout.readers.arrays import file_kind, load_array, load_arrays, load_bytes
from npulayout.readers.dump import DumpTensor, is_dump, read_dump, select_part

_LARGEST_IN_MEMORY = 32 << 20

Describe = Callable[["Hints"], tuple[Layout, Quant | None]]


class Hints(NamedTuple):
    """What is known of a buffer before its layout is: the shape and type to assume, and its size."""

    shape: Shape | None
    dtype: Dtype | None
    nbytes: int


class Source(NamedTuple):
    """A tensor in a file. It pickles, so a worker can load it."""

    path: str
    part: str | None = None
    """Its name in an archive, or its label in a dump."""
    axes: str | None = None
    """The logical order of a dumped tensor, where something other than its header knows it."""

    def __str__(self) -> str:
        return self.path if self.part is None else f"{self.path} [{self.part}]"


@dataclass(frozen=True)
class Operand:
    """A logical tensor, with the buffer that it was read from if there was one."""

    array: Array
    name: str
    layout: Layout | None = None
    buffer: Array | None = None
    quant: Quant | None = None
    notes: tuple[str, ...] = ()

    @property
    def stored_dtype(self) -> Dtype:
        return self.array.dtype if self.layout is None else self.layout.dtype

    @property
    def axes(self) -> str:
        return self.layout.axes if self.layout and self.layout.shape == self.array.shape else "ND"

    def noting(self, *notes: str) -> "Operand":
        return replace(self, notes=(*self.notes, *notes))


def located(tensor: Any) -> Any:
    """A path as a Source; anything else as it is."""
    return Source(os.fspath(tensor)) if isinstance(tensor, str | os.PathLike) else tensor


def kind_of(tensor: Any) -> str:
    """One of array, dump, raw, text, npy, npz and safetensors."""
    if isinstance(tensor, Source):
        return "dump" if is_dump(tensor.path) else file_kind(tensor.path)
    if isinstance(tensor, bytes | bytearray):
        return "raw"
    return "dump" if isinstance(tensor, DumpTensor) else "array"


def load(tensor: Any, role: str, describe: Describe | None = None, like: Operand | None = None) -> Operand:
    """`like` is the tensor that this one is compared with. It lends what this one does not record."""
    kind, name = kind_of(tensor), str(tensor) if isinstance(tensor, Source) else role
    if kind == "dump":
        return _from_dump(tensor, name, describe, like)
    if kind == "raw":
        buffer = load_bytes(tensor.path) if isinstance(tensor, Source) else as_bytes(tensor)
        return _from_raw(buffer, name, describe, like)
    array = numeric(_from_file(tensor, kind) if isinstance(tensor, Source) else tensor, name)
    if describe is not None:
        known = like.array.shape if like else array.shape
        layout, quant = describe(Hints(known, array.dtype, array.nbytes))
        if kind == "text":
            array = load_array(tensor.path, dtype=layout.dtype)
        if bits(array.dtype) == 4 and array.shape == layout.shape:
            array = api.pack(array, layout)
        return unpacked(as_bytes(np.ascontiguousarray(array)), name, layout, quant)
    if kind == "text" and like and like.array.size == array.size and like.array.shape != array.shape:
        note = f"{name} records no shape, so its numbers fill {like.array.shape} in C order."
        return Operand(array.reshape(like.array.shape), name, notes=(note,))
    return Operand(array, name)


def _from_file(source: Source, kind: str) -> Array:
    if source.part is not None and kind in ("npz", "safetensors"):
        status = os.stat(source.path)
        arrays = _open_archive(os.path.abspath(source.path), status.st_size, status.st_mtime_ns, os.getpid())
        if source.part in arrays:
            return arrays[source.part]
    return load_array(source.path, source.part)


@lru_cache(maxsize=4)
def _open_archive(path: str, _size: int, _modified: int, _process: int) -> Mapping[str, Array]:
    # Reading the index again for each of its tensors would take quadratic time.
    return load_arrays(path)


def _from_raw(buffer: Array, name: str, describe: Describe | None, like: Operand | None) -> Operand:
    shape, dtype = (like.array.shape, like.array.dtype) if like else (None, None)
    if describe is not None:
        return unpacked(buffer, name, *describe(Hints(shape, dtype, buffer.size)))
    if shape is None or dtype is None:
        raise FileError(f"{name} is raw bytes, which record no shape or type. Give --shape and --dtype.")
    layout = api.layout("ND", shape, dtype)
    if buffer.size != layout.nbytes:
        each = f", which is {buffer.size / layout.size:.4g} for each element" if layout.size else ""
        raise DataError(
            f"{name} has {buffer.size} raw bytes{each}, but dense {dtype} {shape} takes {layout.nbytes}. "
            "Describe it with --dtype and --format or --strides, or let `npulayout diagnose` find its layout."
        )
    return unpacked(buffer, name, layout, None).noting(
        f"{name} is read as dense {dtype} {shape}, like the other."
    )


def _from_dump(source: Any, name: str, describe: Describe | None, like: Operand | None) -> Operand:
    tensor, axes = (_dumped_tensor(source), source.axes) if isinstance(source, Source) else (source, None)
    if describe is not None:
        hints = Hints(tensor.shape or (like.array.shape if like else None), tensor.dtype, tensor.nbytes)
        layout, quant = describe(hints)
        if layout.format == "ND" and (layout.shape, layout.dtype) == hints[:2]:
            # Only scales were given, so the header still says where the elements are.
            layout = tensor.reading(axes).layout
        return unpacked(tensor.data[: layout.nbytes], name, layout, quant)
    reading = _reading(tensor, axes, like.array.shape if like else None)
    notes = tuple(
        f"{Path(source.path).name} {note}" if isinstance(source, Source) else note
        for note in reading.assumptions
    )
    if reading.dense or tensor.dtype != reading.layout.dtype:
        return Operand(numeric(tensor.load(reading), name), name, reading.layout, notes=notes)
    return unpacked(tensor.data[: reading.layout.nbytes], name, reading.layout, None).noting(*notes)


def _dumped_tensor(source: Source) -> DumpTensor:
    dump = read_dump(source.path)
    if source.part is None and len(dump.outputs) == 1:
        return dump.outputs[0]
    part = None if source.part is None else select_part(dump, source.part)
    if not isinstance(part, DumpTensor):
        labels = ", ".join(tensor.label for tensor in dump.tensors[:12]) or "no tensor"
        raise FileError(f"{source.path} holds {labels}. Choose one with --tensor.")
    return part


def _reading(tensor: DumpTensor, axes: str | None, wanted: Shape | None) -> Any:
    """The header's reading. Only where that rests on a guess does the other tensor's shape have a say."""
    readings, refusal = [], None
    for order, shape in dict.fromkeys([(axes, None), (None, None), (axes, wanted), (None, wanted)]):
        try:
            reading = tensor.reading(order, shape=shape)
        except FileError as error:
            refusal = error if order is None and shape is None else refusal
            continue
        if wanted in (None, reading.layout.shape) or (shape is None and not reading.assumptions):
            return reading
        readings.append(reading)
    if not readings and refusal:
        raise refusal
    return readings[0]


def unpacked(buffer: Array, name: str, layout: Layout, quant: Quant | None) -> Operand:
    """The tensor in a buffer: a view where strides can say it, and otherwise a copy."""
    tail = check_length(buffer.size, layout, name)
    array = None if quant else _view(buffer, layout)
    if array is None:
        array = scratch(layout.shape, FLOAT32 if quant else layout.dtype)
        api.unpack(buffer[: layout.nbytes], layout, quant=quant, out=array)
    return Operand(array, name, layout, buffer, quant, (*layout.notes, *([tail] if tail else ())))


def is_dense(layout: Layout) -> bool:
    return layout.places_like(api.layout("ND", layout.shape, layout.dtype, start=layout.start))


def _view(buffer: Array, layout: Layout) -> Array | None:
    if bits(layout.dtype) < 8 or layout.flip or not layout.size:
        return None
    if layout.strides is None and not is_dense(layout):
        return None
    origin = [0] * len(layout.shape)
    steps = [
        (*origin[:axis], min(length - 1, 1), *origin[axis + 1 :]) for axis, length in enumerate(layout.shape)
    ]
    strides = tuple(layout.offset(step) - layout.offset(tuple(origin)) for step in steps)
    return np.ndarray(layout.shape, layout.dtype, buffer, layout.start, strides)


def scratch(shape: Shape, dtype: Dtype = UINT8) -> Array:
    """An uninitialised array. A large one lives in a temporary file, so it need not fit in memory."""
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes <= _LARGEST_IN_MEMORY or not hasattr(os, "posix_fallocate"):
        return allocate(shape, dtype)
    with tempfile.TemporaryFile() as file:
        try:
            os.posix_fallocate(file.fileno(), 0, nbytes)
        except OSError as error:
            raise FileError(
                f"Cannot keep {nbytes} unpacked bytes in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from None
        return np.asarray(np.memmap(file, UINT8, "r+", shape=(nbytes,))).view(dtype).reshape(shape)


def stated(layout: Layout | None, quant: Quant | None) -> Describe | None:
    """A caller's layout and scales as a Describe. Scales alone mean a dense tensor of codes."""
    if layout is not None and not isinstance(layout, Layout):
        raise DataError(f"layout must be a Layout from nl.layout or nl.strided, not {layout!r:.80}.")
    if quant is not None and not isinstance(quant, Quant):
        raise DataError(f"quant must be a Quant, such as nl.Quant(0.05), not {quant!r:.80}.")
    return None if layout is None and quant is None else _Stated(layout, quant)


@dataclass(frozen=True)
class _Stated:
    layout: Layout | None
    quant: Quant | None

    def __call__(self, hints: Hints) -> tuple[Layout, Quant | None]:
        return self.layout or api.layout("ND", hints.shape, hints.dtype), self.quant
