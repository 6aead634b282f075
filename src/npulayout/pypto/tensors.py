"""Tensor: PyPTO's is a symbol in a graph, and this one also holds its values."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from npulayout.core.buffers import as_array
from npulayout.core.dtypes import Array, Dtype, is_integer, value_range
from npulayout.core.errors import DataError, DtypeError, LayoutError
from npulayout.core.shapes import Shape, checked_shape, whole_numbers
from npulayout.pypto.enums import HOST_TYPES, DataType, TileOpFormat, data_type, tile_op_format


class Tensor:
    """Zeros of a shape and a type. Fill it with `t[...] = values`, and read it with `np.asarray(t)`."""

    def __init__(self, shape: Any = None, dtype: Any = None, name: str = "", format: Any = None) -> None:
        if getattr(shape, "ndim", 0) > 1:
            raise LayoutError(
                "The first argument is a shape, not values. Fill the tensor with t[...] = values."
            )
        self._lengths = checked_shape(() if shape is None else shape)
        self._dtype = DataType.DT_FP32 if dtype is None else data_type(dtype)
        self._dynamic: Shape = ()
        self._values: Array | None = None
        self.name = name
        self.format = TileOpFormat.TILEOP_ND if format is None else tile_op_format(format)

    @property
    def shape(self) -> list[int]:
        """The lengths, with -1 for an axis that `from_torch` was told is dynamic."""
        return [-1 if axis in self._dynamic else length for axis, length in enumerate(self._lengths)]

    @property
    def dim(self) -> int:
        """The rank."""
        return len(self._lengths)

    @property
    def dtype(self) -> DataType:
        """The element type."""
        return self._dtype

    def transdata(self, transDataType: Any = None, group: int = 1, **options: Any) -> "Tensor":
        """`transdata` of this tensor."""
        from npulayout.pypto.conversions import transdata

        return transdata(self, transDataType, group, **options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        values = self._stored()
        return values.astype(values.dtype if dtype is None else dtype, copy=bool(copy))

    def __getitem__(self, index: Any) -> Any:
        return self._stored()[index]

    def __setitem__(self, index: Any, values: Any) -> None:
        stored, given = self._stored(), as_array(values)
        try:
            _check_range(given, stored.dtype)
            stored[index] = given
        except (TypeError, ValueError, OverflowError) as error:
            raise DataError(
                f"Cannot fill a {self._dtype.name} tensor of shape {self.shape}: {error}"
            ) from None

    def __repr__(self) -> str:
        return f"<pypto.Tensor {self.shape} {self._dtype.name} {self.format.name}>"

    def _stored(self) -> Array:
        """Allocated on first use, so that a tensor too large to convert is refused rather than made."""
        if self._values is None:
            if self._dtype not in HOST_TYPES:
                raise DtypeError(f"{self._dtype.name} has no NumPy type, so this tensor can hold no values.")
            try:
                self._values = np.zeros(self._lengths, HOST_TYPES[self._dtype])
            except (MemoryError, ValueError):
                raise DataError(
                    f"Cannot allocate a {self._dtype.name} tensor of shape {self.shape}."
                ) from None
        return self._values


def _check_range(values: Array, dtype: Dtype) -> None:
    """NumPy would wrap them around."""
    if is_integer(dtype) and values.size:
        lowest, highest = value_range(dtype)
        for value in (values.min().item(), values.max().item()):
            if not lowest <= value <= highest:
                raise OverflowError(f"{value} is outside {lowest} to {highest}.")


def holding(values: Array, name: str = "", format: Any = None) -> Tensor:
    """A Tensor that shares the memory of `values`."""
    tensor = Tensor(values.shape, values.dtype, name, format)
    tensor._values = values
    return tensor


def real_shape(tensor: Tensor) -> Shape:
    """The lengths, dynamic ones included."""
    return tensor._lengths


def from_torch(
    tensor: Any,
    name: str = "",
    dynamic_axis: Sequence[int] | None = None,
    tensor_format: Any = None,
    dtype: Any = None,
) -> Tensor:
    """A Tensor over the memory of a contiguous torch tensor on the CPU. `dtype` reinterprets its bits."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(tensor, torch.Tensor):
        raise DataError(
            f"from_torch takes a torch.Tensor, not {type(tensor).__name__}. Pass arrays as they are."
        )
    values = np.atleast_1d(as_array(tensor))
    if not tensor.is_contiguous():
        raise DataError("from_torch takes only contiguous tensors. Call .contiguous() first.")
    if dtype is not None:
        wanted = data_type(dtype)
        if wanted not in HOST_TYPES or HOST_TYPES[wanted].itemsize != values.itemsize:
            raise DtypeError(
                f"The bits of {tensor.dtype} cannot be read as {wanted.name}. Convert it in torch."
            )
        values = values.view(HOST_TYPES[wanted])
    wrapped = holding(values, name, tensor_format)
    dynamic = whole_numbers(() if dynamic_axis is None else dynamic_axis, "dynamic_axis")
    if any(not -values.ndim <= axis < values.ndim for axis in dynamic):
        raise LayoutError(f"dynamic_axis={list(dynamic)} names an axis that the shape {wrapped.shape} lacks.")
    wrapped._dynamic = tuple(axis % values.ndim for axis in dynamic)
    return wrapped
