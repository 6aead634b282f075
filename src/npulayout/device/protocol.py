"""What a back end provides. Offsets and sizes count bytes; host data is a flat, contiguous uint8 array."""

from dataclasses import dataclass, fields
from typing import Any, Protocol

from npulayout.core.dtypes import Array
from npulayout.device.errors import DeviceError


@dataclass
class Transfers:
    """The copies that one device has made: host to device, device to host, and within the device."""

    s2d_calls: int = 0
    s2d_bytes: int = 0
    d2s_calls: int = 0
    d2s_bytes: int = 0
    d2d_calls: int = 0
    d2d_bytes: int = 0

    def reset(self) -> None:
        """Set every counter to zero."""
        for counter in fields(self):
            setattr(self, counter.name, 0)


@dataclass(frozen=True)
class Run:
    """How many elements a strided copy moves, and the bytes in each."""

    count: int
    width: int

    def elements(self, memory: Array, stride: int) -> Array:
        """A view of every `stride`-th element of some bytes."""
        return memory.view(f"u{self.width}")[::stride]


class Block(Protocol):
    """One allocation. It keeps its device open, and is freed with its last reference.

    The `source` of a copy is a block of the same device, possibly this one; ranges may overlap.
    """

    def upload(self, start: int, data: Array) -> None: ...

    def download(self, start: int, out: Array) -> None: ...

    def copy(self, start: int, source: Any, source_start: int, nbytes: int) -> None: ...

    def copy_strided(
        self, start: int, stride: int, source: Any, source_start: int, source_stride: int, run: Run
    ) -> None:
        """Copy `run.count` elements. Strides count elements, and each side holds count * stride of them."""

    def fill(self, start: int, nbytes: int, pattern: bytes) -> None:
        """Repeat a pattern of 1, 2 or 4 bytes."""

    def window(self, start: int, nbytes: int) -> Array | None:
        """The bytes themselves, if this process can address them."""


class Device(Protocol):
    transfers: Transfers

    def allocate(self, nbytes: int, *, zeroed: bool) -> Block: ...

    def target(self) -> str | None:
        """The name of the chip, or None if the query fails."""

    def serial_number(self) -> str | None: ...


def check_range(start: int, nbytes: int, size: int) -> None:
    if start < 0 or nbytes < 0 or start + nbytes > size:
        raise DeviceError(f"{nbytes} bytes at offset {start} do not lie within an allocation of {size}.")


def check_device_id(device_id: int, count: int, owner: str) -> None:
    if not 0 <= device_id < count:
        known = "no devices" if count < 1 else "only device 0" if count == 1 else f"devices 0 to {count - 1}"
        raise DeviceError(f"There is no device {device_id}: {owner} has {known}.")
