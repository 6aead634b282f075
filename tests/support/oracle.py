"""Where each element belongs, as one index formula per format. Nothing here uses the library.

placed = oracle.place("NC1HWC0", (1, 20, 5, 7), "float16", c0=16)
placed = oracle.strided((1, 64, 112, 10), "int32", (458752, 7168, 64, 4))
placed.offsets, placed.storage_shape, placed.nbytes, placed.pack(array), placed.unpack(buffer)
"""

import math
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

from support.formulas import FORMULAS, PLAIN, Tensor, tag, up

NIBBLE_TYPES = ("int4", "uint4", "float4_e2m1fn")


def element_type(dtype):
    return np.dtype(getattr(ml_dtypes, dtype, dtype) if isinstance(dtype, str) else dtype)


def width(dtype):
    """Bits per stored element."""
    dtype = element_type(dtype)
    return 4 if dtype.name in NIBBLE_TYPES else 8 * dtype.itemsize


@dataclass(frozen=True)
class Placed:
    """`bit_offsets` has the logical shape."""

    bit_offsets: np.ndarray
    dtype: np.dtype
    storage_shape: tuple | None
    nbytes: int

    @property
    def offsets(self):
        return self.bit_offsets // 8

    def moved(self, start=0, flip=(), nbytes=None):
        """`start` bytes further on, with the axes numbered in `flip` reversed."""
        bit_offsets = np.asarray(np.flip(self.bit_offsets, tuple(flip)) + 8 * start)
        return replace(
            self, bit_offsets=bit_offsets, nbytes=self.nbytes + start if nbytes is None else nbytes
        )

    def pack(self, array, fill=0):
        """Flat bytes that hold `array`, of the stored type, among padding bytes of the value `fill`."""
        array = np.asarray(array)
        assert array.dtype == self.dtype and array.shape == self.bit_offsets.shape
        raw = np.frombuffer(array.tobytes(), np.uint8)
        buffer = np.full(self.nbytes, fill, np.uint8)
        if width(self.dtype) > 4:
            buffer[self._bytes()] = raw
            return buffer
        nibbles = np.stack([buffer & 15, buffer >> 4], axis=1).ravel()
        nibbles[self.bit_offsets.ravel() // 4] = raw & 15
        return nibbles[0::2] | nibbles[1::2] << 4

    def unpack(self, buffer):
        """The logical array in the stored type."""
        buffer = np.frombuffer(buffer.tobytes() if isinstance(buffer, np.ndarray) else buffer, np.uint8)
        if width(self.dtype) > 4:
            raw = buffer[self._bytes()]
        else:
            at = self.bit_offsets.ravel()
            raw = (buffer[at // 8] >> at % 8 & 15).astype(np.uint8)
        return raw.view(self.dtype).reshape(self.bit_offsets.shape)

    def _bytes(self):
        return (np.ravel(self.offsets)[:, None] + np.arange(self.dtype.itemsize)).ravel()


def random_array(shape, dtype, seed=0):
    """Random bit patterns of a type, NaN payloads included."""
    dtype = element_type(dtype)
    top = 2 if dtype.kind == "b" else 16 if width(dtype) == 4 else 256
    raw = np.random.default_rng(seed).integers(0, top, math.prod(shape) * dtype.itemsize, dtype=np.uint8)
    return raw.view(dtype).reshape(shape)


def has_formula(format):
    return format in FORMULAS or format in PLAIN or format in ("NV12", "NV12_SEPARATE")


def place(format, shape, dtype, axes=None, **params):
    """A registered format by its exact name, an order of capital letters, or a tag.

    `axes` has one letter per axis of `shape`; by default they are the format's own at its full rank.
    """
    shape, dtype = tuple(shape), element_type(dtype)
    if format in FORMULAS:
        formula, default = FORMULAS[format]
    elif format.isalpha() and format.isupper():
        formula, default = (lambda t, **pitches: t.in_order(format, **pitches)), format
    else:
        formula, default = tag(format)
    if axes is None:
        axes = default if len(default) == len(shape) else "ND"
    storage_shape, position = formula(Tensor(shape, axes, width(dtype)), **params)
    if storage_shape is None:
        bit_offsets, nbytes = position
        return Placed(np.broadcast_to(bit_offsets, shape), dtype, None, nbytes)
    element = np.zeros(shape, np.int64)
    for length, index in zip(storage_shape, position, strict=True):
        assert not element.size or np.max(index) < length
        element = element * length + index
    nbytes = up(math.prod(storage_shape) * width(dtype), 8)
    return Placed(np.asarray(element * width(dtype)), dtype, tuple(storage_shape), nbytes)


def strided(shape, dtype, strides, nbytes=None):
    """Byte strides; 0.5 for neighbouring 4-bit elements. The storage shape is not worked out."""
    shape, dtype = tuple(shape), element_type(dtype)
    bit_offsets = np.zeros(shape, np.int64)
    for index, stride in zip(np.indices(shape, sparse=True), strides, strict=True):
        bit_offsets = bit_offsets + index * int(8 * stride)
    if nbytes is None:
        ends = [length * int(8 * stride) for length, stride in zip(shape, strides, strict=True)]
        nbytes = up(max([*ends, int(bit_offsets.max()) + width(dtype)]), 8) if all(shape) else 0
    return Placed(np.asarray(bit_offsets), dtype, None, nbytes)


def nv12(height, width, w_stride=None, h_stride=None, plane_stride=None):
    """The Y plane (1, H, W, 1) and the UV plane (1, H/2, W/2, 2) of one frame, in one buffer."""
    pitch, rows = w_stride or width, h_stride or height
    chroma_start = plane_stride or pitch * rows
    nbytes = chroma_start + pitch * rows // 2
    y, x = np.indices((height, width))
    luma = (y * pitch + x).reshape(1, height, width, 1)
    y, x, is_v = np.indices((height // 2, width // 2, 2))
    chroma = (chroma_start + y * pitch + 2 * x + is_v)[None]
    return tuple(Placed(8 * plane, np.dtype(np.uint8), None, nbytes) for plane in (luma, chroma))
