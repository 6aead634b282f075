"""PyPTO's enums. Their numbers are its own, not those of ACL."""

from enum import IntEnum
from numbers import Integral
from typing import Any

from npulayout.core.dtypes import DTYPES, Dtype, resolve_dtype
from npulayout.core.errors import DtypeError, LayoutError
from npulayout.core.shapes import whole_number


class TileOpFormat(IntEnum):
    """The format of a tensor, and the target of a conversion."""

    TILEOP_ND = 0
    TILEOP_NZ = 1
    TILEOP_NC1HWC0 = 2
    TILEOP_NDC1HWC0 = 3
    TILEOP_FRACTAL_Z = 4
    TILEOP_FRACTAL_Z_3D = 5


class DataType(IntEnum):
    """An element type."""

    DT_INT4 = 0
    DT_INT8 = 1
    DT_INT16 = 2
    DT_INT32 = 3
    DT_INT64 = 4
    DT_FP8 = 5
    DT_FP16 = 6
    DT_FP32 = 7
    DT_BF16 = 8
    DT_HF4 = 9
    DT_HF8 = 10
    DT_UINT8 = 11
    DT_UINT16 = 12
    DT_UINT32 = 13
    DT_UINT64 = 14
    DT_BOOL = 15
    DT_DOUBLE = 16
    DT_FP8E4M3 = 17
    DT_FP8E5M2 = 18
    DT_FP8E8M0 = 19
    DT_FP4_E2M1X2 = 20
    DT_FP4_E1M2X2 = 21
    DT_FP4_E2M1 = 22
    DT_FP4_E1M2 = 23
    DT_BOTTOM = 24


_SAME_SPELLING = "INT4 INT8 INT16 INT32 INT64 FP16 FP32 BF16 UINT8 UINT16 UINT32 UINT64 BOOL DOUBLE"
HOST_TYPES: dict[DataType, Dtype] = {
    **{DataType[f"DT_{name}"]: resolve_dtype(name) for name in _SAME_SPELLING.split()},
    DataType.DT_FP8E4M3: DTYPES["float8_e4m3fn"],
    DataType.DT_FP8E5M2: DTYPES["float8_e5m2"],
    DataType.DT_FP4_E2M1: DTYPES["float4_e2m1fn"],
}
_BY_HOST_TYPE = {dtype: member for member, dtype in HOST_TYPES.items()}


def data_type(value: Any) -> DataType:
    """The member for itself, its number, or a NumPy or torch type."""
    if isinstance(value, TileOpFormat):
        raise DtypeError(f"Give a DataType, such as DT_FP16, rather than the format {value.name}.")
    if not isinstance(value, Integral) or isinstance(value, bool):
        return _BY_HOST_TYPE[resolve_dtype(value)]
    if not 0 <= int(value) < len(DataType):
        raise DtypeError(f"{value} is not a DataType; their numbers are 0 to {len(DataType) - 1}.")
    return DataType(int(value))


def tile_op_format(value: Any) -> TileOpFormat:
    """The member for itself or its number."""
    if isinstance(value, DataType | str):
        raise LayoutError(f"Give a TileOpFormat, such as TileOpFormat.TILEOP_NC1HWC0, rather than {value!r}.")
    number = whole_number(value, "A TileOpFormat, such as TileOpFormat.TILEOP_NC1HWC0,", None)
    if not 0 <= number < len(TileOpFormat):
        members = ", ".join(f"{member.name} {member.value}" for member in TileOpFormat)
        raise LayoutError(f"{number} is not a TileOpFormat, whose numbers are not ACL's: {members}.")
    return TileOpFormat(number)
