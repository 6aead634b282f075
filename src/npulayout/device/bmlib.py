"""Sophgo's runtime. The library checks little and may end the process, so every range is checked here."""

import ctypes
import os
import threading
import weakref
from typing import Any

import numpy as np

from npulayout.core.dtypes import Array
from npulayout.device import bmlib_abi, bmlib_emulator
from npulayout.device.bmlib_abi import Memory
from npulayout.device.errors import DeviceError
from npulayout.device.protocol import Run, Transfers, check_device_id, check_range

_INSTALLED = "/opt/sophon/libsophon-current/lib/libbmlib.so"
_MAX_BYTES = 2**32 - 1
_MAX_INT = 2**31 - 1
_CHIP_IDS = {0x1684: "BM1684", 0x1686: "BM1684X"}
_BOARD_NAMES = {"1684X": "BM1684X", "1684": "BM1684", "1688": "BM1688", "CV186": "CV186AH"}

# Keyed by the loaded library, so that two Bmlib objects for one file share its devices.
_open_devices: "weakref.WeakValueDictionary[tuple[int, int], BmlibDevice]" = weakref.WeakValueDictionary()
# Re-entrant, since the garbage collector may free a block in the middle of any call.
_lock = threading.RLock()


class Bmlib:
    """Sophgo's runtime library, for `sail.Handle`. A failure to load it raises DeviceError.

    `path` defaults to the environment variable NPULAYOUT_BMLIB, then to libsophon's usual folder, then to
    the libbmlib.so that the system's loader finds.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        usual = _INSTALLED if os.path.exists(_INSTALLED) else "libbmlib.so"
        name = os.path.expanduser(path or os.environ.get("NPULAYOUT_BMLIB") or usual)
        self._path = os.path.abspath(name) if os.path.exists(name) else name
        self._library = bmlib_abi.load(self._path)
        if bmlib_emulator.is_emulator(self._library):
            bmlib_emulator.check_installation(self._path)

    def open(self, device_id: int) -> "BmlibDevice":
        """The device that a Handle with this id uses."""
        key = (self._library._handle, device_id)
        with _lock:
            if (device := _open_devices.get(key)) is None:
                count = ctypes.c_int()
                bmlib_abi.call(self._library, "bm_dev_getcount", ctypes.byref(count))
                check_device_id(device_id, count.value, self._path)
                device = _open_devices[key] = BmlibDevice(self._library, device_id)
        return device


class BmlibDevice:
    def __init__(self, library: ctypes.CDLL, device_id: int) -> None:
        self.transfers = Transfers()
        self._library = library
        self._pool = bmlib_emulator.Pool() if bmlib_emulator.is_emulator(library) else None
        self._handle = ctypes.c_void_p()
        bmlib_abi.call(library, "bm_dev_request", ctypes.byref(self._handle), device_id)
        # Blocks must go first. Their finalizers hold this object, and at exit the newest runs first.
        self._close = weakref.finalize(self, library.bm_dev_free, self._handle)

    def call(self, name: str, *arguments: Any) -> None:
        if not self._close.alive:
            raise DeviceError("The device is closed, because Python is exiting.")
        bmlib_abi.call(self._library, name, self._handle, *arguments)

    def allocate(self, nbytes: int, *, zeroed: bool) -> "BmlibBlock":
        if not 0 < nbytes <= _MAX_BYTES:
            raise DeviceError(f"A bmlib tensor takes 1 to {_MAX_BYTES} bytes, not {nbytes}. Split it.")
        memory = Memory()
        with _lock:
            if self._pool:
                self._pool.check_room(nbytes)
            self.call("bm_malloc_device_byte", ctypes.byref(memory), nbytes)
            if self._pool:
                self._pool.add(memory.address, nbytes)
        block = BmlibBlock(self, memory)
        weakref.finalize(block, self._free, memory)
        if zeroed:
            block.fill(0, nbytes, b"\0")
        return block

    def _free(self, memory: Memory) -> None:
        with _lock:
            self.call("bm_free_device", memory)
            if self._pool:
                self._pool.remove(memory.address)

    def target(self) -> str | None:
        board = (self._text("bm_get_board_name") or "").upper()
        for part, chip in _BOARD_NAMES.items():
            if part in board:
                return chip
        chip_id = ctypes.c_uint()
        self._library.bm_get_chipid(self._handle, ctypes.byref(chip_id))
        return _CHIP_IDS.get(chip_id.value)

    def serial_number(self) -> str | None:
        return self._text("bm_get_sn")

    def _text(self, query: str) -> str | None:
        text = ctypes.create_string_buffer(256)
        try:
            self.call(query, text)
        except DeviceError:
            return None
        return text.value.decode(errors="replace")


class BmlibBlock:
    def __init__(self, device: BmlibDevice, memory: Memory) -> None:
        self._device, self._memory = device, memory

    def window(self, start: int, nbytes: int) -> None:
        return None

    def upload(self, start: int, data: Array) -> None:
        check_range(start, data.size, self._memory.size)
        if data.size:
            self._device.call("bm_memcpy_s2d_partial_offset", self._memory, _address(data), data.size, start)

    def download(self, start: int, out: Array) -> None:
        check_range(start, out.size, self._memory.size)
        if out.size:
            self._device.call("bm_memcpy_d2s_partial_offset", _address(out), self._memory, out.size, start)

    def copy(self, start: int, source: "BmlibBlock", source_start: int, nbytes: int) -> None:
        check_range(start, nbytes, self._memory.size)
        check_range(source_start, nbytes, source._memory.size)
        if source is self and abs(start - source_start) < nbytes:
            # The library would repeat the leading bytes of an overlap.
            self.upload(start, source._fetched(source_start, nbytes))
        elif nbytes:
            self._device.call("bm_memcpy_d2d_byte", self._memory, start, source._memory, source_start, nbytes)

    def copy_strided(
        self, start: int, stride: int, source: "BmlibBlock", source_start: int, source_stride: int, run: Run
    ) -> None:
        if source_stride < 1 or (stride != 1 and (stride, source_stride, run.width) != (4, 1, 1)):
            raise DeviceError(f"bmlib cannot copy from stride {source_stride} to stride {stride}.")
        target = self._part(start, run.count * stride * run.width)
        origin = source._part(source_start, run.count * source_stride * run.width)
        overlap = source is self and -target.size < start - source_start < origin.size
        if overlap or max(target.size, origin.size) > _MAX_INT:
            staged, data = self._fetched(start, target.size), source._fetched(source_start, origin.size)
            run.elements(staged, stride)[:] = run.elements(data, source_stride)
            self.upload(start, staged)
        elif run.count:
            self._device.call(
                "bm_memcpy_d2d_stride", target, stride, origin, source_stride, run.count, run.width
            )

    def fill(self, start: int, nbytes: int, pattern: bytes) -> None:
        if len(pattern) not in (1, 2, 4) or nbytes % len(pattern):
            raise DeviceError(f"bmlib cannot fill {nbytes} bytes with a pattern of {len(pattern)}.")
        part = self._part(start, nbytes)
        if nbytes:
            self._device.call("bm_memset_device_ext", pattern.ljust(4, b"\0"), len(pattern), part)

    def _part(self, start: int, nbytes: int) -> Memory:
        """A descriptor of some of the bytes, for the calls that take no offset. It is never freed."""
        check_range(start, nbytes, self._memory.size)
        part = Memory.from_buffer_copy(self._memory)
        part.address, part.size = part.address + start, nbytes
        return part

    def _fetched(self, start: int, nbytes: int) -> Array:
        data = np.empty(nbytes, np.uint8)
        self.download(start, data)
        return data


def _address(data: Array) -> int:
    if data.dtype != np.uint8 or not data.flags.c_contiguous:
        raise DeviceError(f"bmlib copies contiguous bytes, not {data.dtype} with strides {data.strides}.")
    return data.ctypes.data
