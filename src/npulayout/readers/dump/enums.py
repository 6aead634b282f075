"""What the numbers in a dump header mean. Its element types are numbered unlike GE's and ACL's."""

from functools import lru_cache

import ml_dtypes
import numpy as np

from npulayout.core.dtypes import Dtype

_TYPES = """
undefined float32 float16 int8 uint8 int16 uint16 int32 int64 uint32 uint64 bool float64 string dual_sub_int8
dual_sub_uint8 complex64 complex128 qint8 qint16 qint32 quint8 quint16 resource string_ref dual variant
bfloat16 int4 uint1 int2 uint2 complex32 hifloat8 float8_e5m2 float8_e4m3fn float8_e8m0 float6_e3m2
float6_e2m3 float4_e2m1 float4_e1m2 hifloat4 hifloat4_scale
"""
_FORMATS = """
NCHW NHWC ND NC1HWC0 FRACTAL_Z NC1C0HWPAD NHWC1C0 FSR_NCHW FRACTAL_DECONV C1HWNC0 FRACTAL_DECONV_TRANSPOSE
FRACTAL_DECONV_SP_STRIDE_TRANS NC1HWC0_C04 FRACTAL_Z_C04 CHWN FRACTAL_DECONV_SP_STRIDE8_TRANS HWCN
NC1KHKWHWC0 BN_WEIGHT FILTER_HWCK HASHTABLE_LOOKUP_LOOKUPS HASHTABLE_LOOKUP_KEYS HASHTABLE_LOOKUP_VALUE
HASHTABLE_LOOKUP_OUTPUT HASHTABLE_LOOKUP_HITS C1HWNCoC0 MD NDHWC FRACTAL_ZZ FRACTAL_NZ NCDHW DHWCN NDC1HWC0
FRACTAL_Z_3D CN NC DHWNC FRACTAL_Z_3D_TRANSPOSE FRACTAL_ZN_LSTM FRACTAL_Z_G RESERVED ALL NULL ND_RNN_BIAS
FRACTAL_ZN_RNN NYUV NYUV_A NCL FRACTAL_Z_WINO C1HWC0 FRACTAL_NZ_C0_16 FRACTAL_NZ_C0_32 FRACTAL_NZ_C0_2
FRACTAL_NZ_C0_4 FRACTAL_NZ_C0_8
"""
TYPE_NAMES = dict(enumerate(_TYPES.split()))
FORMAT_NAMES = dict(enumerate(_FORMATS.split()))

AXIS_ORDERS = ("NCHW", "NHWC", "HWCN", "CHWN", "NCDHW", "NDHWC", "DHWCN", "DHWNC", "NC", "CN", "NCL")
DENSE_FORMATS = frozenset((*AXIS_ORDERS, "ND", "MD", "RESERVED", "ALL", "NULL"))

_NUMPY_NAMES = {"float8_e8m0": "float8_e8m0fnu", "float4_e2m1": "float4_e2m1fn"}
_READABLE = {*range(1, 13), *range(16, 23), 27, 28, 34, 35, 36, 39}


def type_name(number: int) -> str:
    return TYPE_NAMES.get(number, f"type {number}")


def format_name(number: int) -> str:
    return FORMAT_NAMES.get(number, f"format {number}")


@lru_cache(maxsize=256)
def numpy_type(number: int) -> Dtype | None:
    """None where NumPy has no such type, or where its packing in memory is unpublished."""
    if number not in _READABLE:
        return None
    name = _NUMPY_NAMES.get(TYPE_NAMES[number], TYPE_NAMES[number].removeprefix("q"))
    dtype: Dtype = np.dtype(getattr(ml_dtypes, name, name))
    return dtype
