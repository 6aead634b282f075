"""Where each element goes: an index map onto storage axes, then blocks with strides.

storage index = sum of factors of the logical index       (the index map)
position      = sum over its digits of digit * stride     (the blocks)
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from npulayout.core.shapes import Shape


class Factor(NamedTuple):
    """The term `coefficient * ((index[axis] + offset) // divisor % modulus)`."""

    axis: int
    coefficient: int = 1
    divisor: int = 1
    modulus: int | None = None
    offset: int = 0

    @property
    def is_identity(self) -> bool:
        return self == Factor(self.axis)


class Digit(NamedTuple):
    """One digit of a storage index. Strides count bits in a layout."""

    extent: int
    stride: int


class StorageAxis(NamedTuple):
    """A sum of factors, cut into digits that are listed outermost first. No factors means index 0."""

    factors: tuple[Factor, ...]
    digits: tuple[Digit, ...]


class Placement(NamedTuple):
    """A function from logical indices to positions. `flip` lists the axes that are reversed first."""

    storage_axes: tuple[StorageAxis, ...]
    start: int = 0
    flip: tuple[int, ...] = ()

    @classmethod
    def from_strides(cls, shape: Shape, strides: Sequence[int]) -> "Placement":
        pairs = enumerate(zip(shape, strides, strict=True))
        return cls(tuple(StorageAxis((Factor(axis),), (Digit(*pair),)) for axis, pair in pairs))

    def position(self, shape: Shape, index: Sequence[Any]) -> Any:
        """The position of one index, or of one array of indices per axis. Nothing is checked."""
        index = [shape[axis] - 1 - at if axis in self.flip else at for axis, at in enumerate(index)]
        position = self.start
        for factors, digits in self.storage_axes:
            value: Any = 0
            for factor in factors:
                term = index[factor.axis]
                if not factor.is_identity:
                    term = (term + factor.offset) // factor.divisor
                    term = factor.coefficient * (term if factor.modulus is None else term % factor.modulus)
                value = value + term
            for extent, stride in digits[:0:-1]:
                value, digit = divmod(value, extent)
                position = position + digit * stride
            position = position + value * digits[0].stride
        return position

    def renumbered(self, new_axis: Sequence[int]) -> "Placement":
        """The same placement for a tensor whose axis `new_axis[k]` is this one's axis `k`."""
        storage_axes = tuple(
            StorageAxis(tuple(factor._replace(axis=new_axis[factor.axis]) for factor in factors), digits)
            for factors, digits in self.storage_axes
        )
        return Placement(storage_axes, self.start, tuple(new_axis[axis] for axis in self.flip))


def normalised(storage_axes: Sequence[StorageAxis]) -> tuple[StorageAxis, ...]:
    """Without digits that are always 0, and in a fixed order, so that equal recipes compare equal."""
    kept = []
    for factors, digits in storage_axes:
        if digits := tuple(digit for digit in digits if digit.extent != 1):
            kept.append(StorageAxis(tuple(factors), digits))
    return tuple(sorted(kept, key=lambda axis: [(-stride, extent) for extent, stride in axis.digits]))
