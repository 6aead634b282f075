"""The C interface of libbmlib.so."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from npulayout.device.errors import DeviceError


class Memory(ctypes.Structure):
    """bm_device_mem_t, flattened: ctypes cannot pass unions or bit fields by value."""

    _fields_ = (
        ("address", ctypes.c_uint64),
        ("reserved", ctypes.c_uint32),
        ("dmabuf_fd", ctypes.c_int32),
        ("flags", ctypes.c_uint32),
        ("size", ctypes.c_uint32),
    )


_ARGUMENTS: dict[str, tuple[Any, ...]] = {
    "bm_dev_getcount": (POINTER(c_int),),
    "bm_dev_request": (POINTER(c_void_p), c_int),
    "bm_dev_free": (c_void_p,),
    "bm_get_chipid": (c_void_p, POINTER(c_uint)),
    "bm_get_board_name": (c_void_p, c_char_p),
    "bm_get_sn": (c_void_p, c_char_p),
    "bm_malloc_device_byte": (c_void_p, POINTER(Memory), c_uint),
    "bm_free_device": (c_void_p, Memory),
    "bm_memcpy_s2d_partial_offset": (c_void_p, Memory, c_void_p, c_uint, c_uint),
    "bm_memcpy_d2s_partial_offset": (c_void_p, c_void_p, Memory, c_uint, c_uint),
    "bm_memcpy_d2d_byte": (c_void_p, Memory, c_size_t, Memory, c_size_t, c_size_t),
    "bm_memcpy_d2d_stride": (c_void_p, Memory, c_int, Memory, c_int, c_int, c_int),
    "bm_memset_device_ext": (c_void_p, c_char_p, c_int, Memory),
}
_RETURN_NOTHING = ("bm_dev_free", "bm_free_device")
_STATUSES = {
    1: "device not ready",
    2: "failure",
    3: "timeout",
    4: "bad parameter",
    5: "out of memory",
    6: "data error",
    7: "busy",
    8: "feature missing",
    9: "not supported",
}


def load(path: str) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(path)
        for name, arguments in _ARGUMENTS.items():
            function = getattr(library, name)
            function.argtypes = arguments
            function.restype = None if name in _RETURN_NOTHING else c_int
    except (OSError, AttributeError, ValueError) as error:
        raise DeviceError(
            f"Cannot load bmlib from {path}: {error}. Install libsophon, or name its libbmlib.so "
            "in NPULAYOUT_BMLIB or Bmlib(path)."
        ) from None
    return library


def call(library: ctypes.CDLL, name: str, *arguments: Any) -> None:
    if status := getattr(library, name)(*arguments):
        raise DeviceError(f"{name} returned status {status} ({_STATUSES.get(status, 'unknown')}).")
