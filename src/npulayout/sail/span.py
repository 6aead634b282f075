"""Span: what a Tensor is made of. A shape and a type, over some of the bytes of a Mirror."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from npulayout.core.dtypes import Array
from npulayout.core.shapes import Shape
from npulayout.device.checker import Reader
from npulayout.device.mirror import Mirror
from npulayout.sail import errors
from npulayout.sail.dtypes import STORED, Dtype
from npulayout.sail.handle import Handle, strict_by_default


@dataclass(frozen=True, repr=False)
class Span:
    handle: Handle | None
    shape: Shape
    dtype: Dtype
    memory: Mirror
    owns_host: bool
    owns_device: bool
    start: int = 0
    """Bytes of the memory that come before the first element."""
    view_size: int | None = None
    """The elements that a view was given; None for any other tensor."""

    @classmethod
    def allocate(
        cls,
        handle: Handle | None,
        shape: Shape,
        dtype: Dtype,
        host: bool,
        device: bool,
        *,
        zeroed: bool = False,
    ) -> "Span":
        """As in SAIL, a shape with no elements gets no memory, whatever the flags say."""
        nbytes = _count(shape) * STORED[dtype].itemsize if shape else 0
        on_device = handle._device if handle and device and nbytes else None
        memory = Mirror(nbytes, host=host and nbytes > 0, device=on_device, zeroed=zeroed)
        return cls(handle, shape, dtype, memory, host, device)

    @cached_property
    def size(self) -> int:
        return _count(self.shape)

    @cached_property
    def width(self) -> int:
        return STORED[self.dtype].itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.width

    @property
    def arithmetic(self) -> str:
        """How the size in bytes comes about, for messages."""
        return f"{self.size} * {self.width} = {self.nbytes}"

    def byte(self, element: int) -> int:
        """Where an element lies in the memory."""
        return self.start + element * self.width

    @cached_property
    def strict(self) -> bool:
        return strict_by_default() if self.handle is None else self.handle._strict

    def reader(self, call: str, target: "Span | None" = None) -> Reader:
        """For a read of this tensor. A copy is strict if either end is."""
        return Reader(call, self.start, self.width, self.strict or (target is not None and target.strict))

    def read(self, count: int, call: str) -> Array:
        """The bytes of the leading elements, from the host if there is one. They may not be a copy."""
        self.require_memory(call)
        read = self.memory.read_host if self.memory.has_host else self.memory.read_device
        return read(self.start, count * self.width, self.reader(call))

    def write(
        self, count: int, call: str, writer: Callable[[Array], object], *, partial: bool = False
    ) -> None:
        """Let `writer` fill the bytes of the leading elements, on the host if there is one."""
        self.require_memory(call)
        if self.memory.has_host:
            self.memory.write_host(self.start, count * self.width, writer)
        else:
            self.memory.write_device(self.start, count * self.width, writer, partial=partial)

    def require_memory(self, call: str) -> None:
        if not self.memory.has_host and not self.memory.has_device:
            advice = self._advice("own_sys_data or own_dev_data")
            raise errors.SailTensorError(f"{call} needs memory, but this tensor has none. {advice}")

    def require_host(self, call: str, error: type[Exception], role: str = "this tensor") -> None:
        if not self.memory.has_host:
            raise error(f"{call} needs host memory, but {role} has none. {self._advice('own_sys_data')}")

    def require_device(self, call: str, error: type[Exception], role: str = "this tensor") -> None:
        if not self.memory.has_device:
            raise error(f"{call} needs device memory, but {role} has none. {self._advice('own_dev_data')}")

    def require_elements(self, count: int, call: str) -> None:
        if not 0 <= count <= self.size:
            raise errors.SailTensorError(
                f"{call} asks for {count} elements, but the shape {list(self.shape)} holds {self.size}."
            )

    def __repr__(self) -> str:
        sides = ["host"] if self.memory.has_host else []
        if self.handle and self.memory.has_device:
            sides.append(f"device {self.handle.get_device_id()}")
        return f"<sail.Tensor {self.dtype.name} {list(self.shape)}, {' and '.join(sides) or 'no memory'}>"

    def _advice(self, flags: str) -> str:
        if not self.shape or not self.size:
            return f"Its shape, {list(self.shape)}, has no elements."
        return (
            f"Make {'it' if self.view_size is None else 'the source of the view'} with {flags} set to True."
        )


def _count(shape: Shape) -> int:
    return math.prod(max(length, 0) for length in shape)
