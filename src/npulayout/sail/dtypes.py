"""SAIL's element types."""

from enum import IntEnum

from npulayout.core.dtypes import DTYPES, resolve_dtype


class Dtype(IntEnum):
    """An element type, numbered as in Sophgo's runtime."""

    BM_FLOAT32 = 0
    BM_FLOAT16 = 1
    BM_INT8 = 2
    BM_UINT8 = 3
    BM_INT16 = 4
    BM_UINT16 = 5
    BM_INT32 = 6
    BM_UINT32 = 7
    BM_BFLOAT16 = 8

    def __str__(self) -> str:
        return f"Dtype.{self.name}"

    def __bool__(self) -> bool:
        # SAIL's members are all true, BM_FLOAT32 included.
        return True


STORED = {dtype: resolve_dtype(dtype.name) for dtype in Dtype}
BY_STORED = {stored: dtype for dtype, stored in STORED.items()}
HALVES = (Dtype.BM_FLOAT16, Dtype.BM_BFLOAT16)
# The types of the arrays that asnumpy gives: halves travel as their bits.
CARRIED = STORED | dict.fromkeys(HALVES, DTYPES["uint16"])
