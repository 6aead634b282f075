"""Devices whose memory is ordinary memory, kept apart from the host's copy as on a PCIe card."""

import threading
import weakref

import numpy as np

from npulayout.core.dtypes import Array
from npulayout.core.shapes import whole_number
from npulayout.device.errors import DeviceError
from npulayout.device.protocol import Run, Transfers, check_device_id, check_range


class Simulator:
    """A machine with `devices` simulated devices, of `capacity` bytes each: pass it to `sail.Handle`.

    `target` is what `Handle.get_target()` answers. Memory that is never written costs no RAM.
    """

    def __init__(self, devices: int = 4, *, capacity: int = 16 << 30, target: str = "BM1684X") -> None:
        self._count = whole_number(devices, "devices", 1)
        self._capacity = whole_number(capacity, "capacity")
        self._target = target
        self._devices: dict[int, SimulatedDevice] = {}

    def open(self, device_id: int) -> "SimulatedDevice":
        """The device that a Handle with this id uses."""
        check_device_id(device_id, self._count, "this simulator")
        return self._devices.setdefault(device_id, SimulatedDevice(device_id, self._capacity, self._target))

    def used_bytes(self, device_id: int = 0) -> int:
        """The memory that live tensors hold on one device."""
        return self.open(device_id).used_bytes


class SimulatedDevice:
    def __init__(self, device_id: int, capacity: int, target: str) -> None:
        self.transfers = Transfers()
        self.used_bytes = 0
        self._id, self._capacity, self._target = device_id, capacity, target
        # Re-entrant, since the garbage collector may free a block in the middle of an allocation.
        self._lock = threading.RLock()

    def allocate(self, nbytes: int, *, zeroed: bool) -> "SimulatedBlock":
        with self._lock:
            if nbytes > (free := self._capacity - self.used_bytes):
                raise DeviceError(
                    f"Simulated device {self._id} cannot allocate {nbytes} bytes: {self._capacity} less "
                    f"{self.used_bytes} in use leaves {free}. Drop tensors (a view keeps its whole source "
                    "alive), or give the Simulator a larger capacity."
                )
            block = SimulatedBlock(zeroed_bytes(nbytes))
            self.used_bytes += nbytes
        weakref.finalize(block, self._release, nbytes)
        return block

    def _release(self, nbytes: int) -> None:
        with self._lock:
            self.used_bytes -= nbytes

    def target(self) -> str:
        return self._target

    def serial_number(self) -> str:
        return f"SIMULATED{self._id:08}"


class SimulatedBlock:
    def __init__(self, memory: Array) -> None:
        self._memory = memory

    def window(self, start: int, nbytes: int) -> Array:
        check_range(start, nbytes, self._memory.size)
        return self._memory[start : start + nbytes]

    def upload(self, start: int, data: Array) -> None:
        self.window(start, data.size)[:] = data

    def download(self, start: int, out: Array) -> None:
        out[:] = self.window(start, out.size)

    def copy(self, start: int, source: "SimulatedBlock", source_start: int, nbytes: int) -> None:
        self.window(start, nbytes)[:] = source.window(source_start, nbytes)

    def copy_strided(
        self,
        start: int,
        stride: int,
        source: "SimulatedBlock",
        source_start: int,
        source_stride: int,
        run: Run,
    ) -> None:
        elements = source._elements(source_start, source_stride, run)
        # NumPy does not buffer a 1-D assignment between overlapping views whose strides differ.
        self._elements(start, stride, run)[:] = elements.copy() if source is self else elements

    def _elements(self, start: int, stride: int, run: Run) -> Array:
        return run.elements(self.window(start, run.count * stride * run.width), stride)

    def fill(self, start: int, nbytes: int, pattern: bytes) -> None:
        fill_bytes(self.window(start, nbytes), pattern)


def zeroed_bytes(nbytes: int) -> Array:
    try:
        return np.zeros(nbytes, np.uint8)
    except (MemoryError, ValueError):
        raise DeviceError(f"This computer cannot allocate {nbytes} bytes. Use a smaller shape.") from None


def fill_bytes(memory: Array, pattern: bytes) -> None:
    word = np.frombuffer(pattern, f"u{len(pattern)}")
    memory.view(word.dtype).fill(word[0])
