"""The element types that can be stored, and the ways in which SDKs spell them."""

import re
from typing import Any

import ml_dtypes
import numpy as np

from npulayout.core.errors import DtypeError, nearest

Array = np.ndarray[Any, np.dtype[Any]]
Dtype = np.dtype[Any]

_SPELLINGS = {
    "bool": "bool8 boolean",
    "int4": "s4 i4 int4b",
    "uint4": "u4",
    "int8": "s8 i8",
    "uint8": "u8",
    "int16": "s16 i16 short",
    "uint16": "u16",
    "int32": "s32 i32",
    "uint32": "u32",
    "int64": "s64 i64",
    "uint64": "u64",
    "float4_e2m1fn": "float4_e2m1 fp4_e2m1 f4_e2m1 fp4 e2m1",
    "float8_e4m3fn": "float8_e4m3 fp8_e4m3 fp8_e4m3fn f8_e4m3 fp8 e4m3 e4m3fn",
    "float8_e5m2": "fp8_e5m2 f8_e5m2 e5m2",
    "float16": "fp16 f16 half",
    "bfloat16": "bf16",
    "float32": "fp32 f32 single float",
    "float64": "fp64 f64 double",
}

DTYPES: dict[str, Dtype] = {name: np.dtype(getattr(ml_dtypes, name, name)) for name in _SPELLINGS}
FLOAT32 = DTYPES["float32"]
UINT8 = DTYPES["uint8"]

_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_BY_SPELLING = {
    spelling.replace("_", ""): DTYPES[name]
    for name, others in _SPELLINGS.items()
    for spelling in (name, *others.split())
}
_SDK_PREFIX = re.compile(r"^(?:\w+(?:\.|::))*(?:hb_dnn_tensor_type_|rknn_tensor_|acl_|dt_|bm_|k)?")
_NUMPY_CODE = re.compile(r"[<>=|][biuf][1248]|[iu][12]|f[248]")
# NumPy counts bytes where the SDKs count bits, and its `float` is their `double`.
_AMBIGUOUS = {
    "float": "float32 or float64",
    "int": "int32 or int64",
    "i4": "int4 or int32",
    "u4": "uint4 or uint32",
    "i8": "int8 or int64",
}


def resolve_dtype(spec: Any) -> Dtype:
    """The element type for a NumPy type or for its name in NumPy's or an SDK's spelling."""
    if isinstance(spec, str):
        return _from_spelling(spec.strip())
    if type(spec).__module__ == "torch":
        return _from_spelling(str(spec))
    try:
        dtype: Dtype | None = None if spec is None else np.dtype(spec)
    except (TypeError, ValueError):
        dtype = None
    if dtype is None:
        raise DtypeError(f"{spec!r} is not an element type. Use one of {', '.join(DTYPES)}.")
    if not dtype.isnative:
        raise DtypeError(f"{dtype} is big-endian, but NPU buffers are little-endian. Use {dtype.name}.")
    if dtype not in _NAMES:
        raise DtypeError(f"Elements of type {dtype} cannot be stored. Use one of {', '.join(DTYPES)}.")
    return DTYPES[_NAMES[dtype]]


def _from_spelling(text: str) -> Dtype:
    if text in _AMBIGUOUS or text.lower() in ("np.float", "numpy.float"):
        meanings = _AMBIGUOUS.get(text, _AMBIGUOUS["float"])
        raise DtypeError(f"The element type {text!r} differs between NumPy and the SDKs. Write {meanings}.")
    if _NUMPY_CODE.fullmatch(text) and text[-2:] not in ("f1", "b2", "b4", "b8"):
        return resolve_dtype(np.dtype(text))
    bare = _SDK_PREFIX.sub("", text[:100].lower()).removesuffix("_t").replace("_", "")
    if bare not in _BY_SPELLING:
        raise DtypeError(
            f"Unknown element type {text!r}.{nearest(text, DTYPES)} The types are {', '.join(DTYPES)}."
        )
    return _BY_SPELLING[bare]


def dtype_name(dtype: Dtype) -> str:
    """The key of `dtype` in DTYPES; much quicker than `dtype.name`."""
    return _NAMES[dtype]


def bits(dtype: Dtype) -> int:
    """Bits per element in a device buffer. NumPy arrays spend a whole byte on a 4-bit value."""
    return 4 if _NAMES[dtype] in ("int4", "uint4", "float4_e2m1fn") else 8 * dtype.itemsize


def is_integer(dtype: Dtype) -> bool:
    return "int" in _NAMES[dtype]


def is_float(dtype: Dtype) -> bool:
    return "float" in _NAMES[dtype]


def value_range(dtype: Dtype) -> tuple[int, int] | tuple[float, float]:
    """The lowest and highest finite values."""
    if is_float(dtype):
        highest = float(ml_dtypes.finfo(dtype).max)
        return -highest, highest
    if is_integer(dtype):
        limits = ml_dtypes.iinfo(dtype)
        return int(limits.min), int(limits.max)
    return 0, 1
