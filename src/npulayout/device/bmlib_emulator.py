"""Checks for the emulator build of bmlib, which ends the process where hardware returns a status."""

import ctypes
import os
from pathlib import Path

from npulayout.core.shapes import round_up
from npulayout.device.errors import DeviceError

_POOL_BYTES = 3968 << 20
_GRANULE = 4096


def is_emulator(library: ctypes.CDLL) -> bool:
    return hasattr(library, "cmodel_so_handle_")


def check_installation(path: str) -> None:
    if "CMODEL_GLOBAL_MEM_SIZE" in os.environ:
        raise DeviceError("Sophgo's emulator aborts when CMODEL_GLOBAL_MEM_SIZE is set. Unset it.")
    # Joining to "" keeps a bare name bare, so that the loader searches for it as it did for bmlib.
    chip = os.environ.get("TPUKERNEL_FIRMWARE_PATH") or os.path.join(os.path.dirname(path), "libcmodel.so")
    try:
        ctypes.CDLL(chip, os.RTLD_LAZY)
    except OSError as error:
        raise DeviceError(
            f"{Path(path).name} is Sophgo's emulator, which needs libcmodel.so beside it: {error}."
        ) from None


class Pool:
    """Follows the emulator's allocations, to tell beforehand whether another will fit."""

    def __init__(self) -> None:
        self._ends: dict[int, int] = {}
        self._base: int | None = None
        self._highest = 0

    def check_room(self, nbytes: int) -> None:
        needed = round_up(nbytes, _GRANULE)
        if self._highest + needed <= _POOL_BYTES:
            return
        blocks = sorted(self._ends.copy().items())
        gap_starts = [0, *(end for _, end in blocks)]
        gap_ends = [*(start for start, _ in blocks), _POOL_BYTES]
        self._highest = gap_starts[-1]
        largest = max(end - start for start, end in zip(gap_starts, gap_ends, strict=True))
        if needed > largest:
            raise DeviceError(
                f"The emulator cannot allocate {nbytes} bytes: the largest free piece of its "
                f"{_POOL_BYTES} has {largest}. Drop tensors (a view keeps its whole source alive)."
            )

    def add(self, address: int, nbytes: int) -> None:
        if self._base is None:
            self._base = address
        start = address - self._base
        self._ends[start] = start + round_up(nbytes, _GRANULE)
        self._highest = max(self._highest, self._ends[start])

    def remove(self, address: int) -> None:
        del self._ends[address - (self._base or 0)]
