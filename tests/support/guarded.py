"""Buffers beside a page that cannot be touched, so that one byte too many ends the process."""

import ctypes
import mmap

import numpy as np

_PROT_NONE = 0
_mprotect = ctypes.CDLL(None, use_errno=True).mprotect
_mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def guarded(content, at_end=True):
    """A flat uint8 copy of `content` that ends at a guard page, or else begins just after one."""
    content = np.ascontiguousarray(content).reshape(-1).view(np.uint8)
    inner = -(-content.size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * mmap.PAGESIZE), np.uint8)
    for guard in (0, mmap.PAGESIZE + inner):
        if _mprotect(memory.ctypes.data + guard, mmap.PAGESIZE, _PROT_NONE):
            raise OSError(ctypes.get_errno(), "mprotect")
    first = mmap.PAGESIZE + (inner - content.size if at_end else 0)
    buffer = memory[first : first + content.size]
    buffer[:] = content
    return buffer
