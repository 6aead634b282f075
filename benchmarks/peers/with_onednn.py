"""oneDNN's reorder, through its C API. DNNL_LIBRARY names the library, such as conda-forge's libdnnl.so.

Its 16-bit reorders are slow reference loops on some processors. So such data goes in as the first of
bfloat16, float16 and pairs of bytes for which oneDNN generates code.

Where the library needs a newer C++ runtime than the system's, put its own libstdc++.so.6 in LD_PRELOAD.
"""

import ctypes
import os
import re
from functools import cache

import numpy as np

_TYPES = {"float16": 1, "bfloat16": 2, "float32": 3, "int32": 4, "int8": 5, "uint8": 6}
_SOURCE, _TARGET, _SCALES = 1, 17, 4096
_IMPLEMENTATION_NAME = 8


class _Argument(ctypes.Structure):
    _fields_ = (("role", ctypes.c_int), ("memory", ctypes.c_void_p))


def _call(name, *arguments):
    if status := getattr(_library(), f"dnnl_{name}")(*arguments):
        raise RuntimeError(f"dnnl_{name} failed with status {status}")


def _make(name, *arguments):
    handle = ctypes.c_void_p()
    _call(name, ctypes.byref(handle), *arguments)
    return handle


@cache
def _library():
    return ctypes.CDLL(os.environ["DNNL_LIBRARY"])


@cache
def _engine_and_stream():
    engine = _make("engine_create", 1, ctypes.c_size_t(0))
    return engine, _make("stream_create", engine, 1)


def _dims(values):
    return (ctypes.c_int64 * 12)(*values)


def _memory(array, shape, dtype, form=None):
    """`form` is a tag, byte strides, or None for C order."""
    common = (len(shape), _dims(shape), _TYPES[dtype])
    if isinstance(form, str):
        description = _make("memory_desc_create_with_string_tag", *common, form.encode())
    else:
        strides = form and _dims(stride // np.dtype(dtype).itemsize for stride in form)
        description = _make("memory_desc_create_with_strides", *common, strides)
    engine = _engine_and_stream()[0]
    return description, _make("memory_create", description, engine, ctypes.c_void_p(array.ctypes.data))


def _reorder(case, form, sixteen_bits):
    """The call that runs the reorder, and the name of the implementation that oneDNN chose."""
    spec, (engine, stream) = case.spec, _engine_and_stream()
    shape, types = spec.shape, [spec.logical or spec.stored, spec.stored]
    if sixteen_bits == "uint8":
        shape, form = (*shape, 2), _with_byte_axis(form, len(shape))
    logical, stored = (sixteen_bits if each == "float16" else each for each in types)
    sides = [_memory(case.array, shape, logical), _memory(case.buffer, shape, stored, form)]
    source, target = sides if case.packs else sides[::-1]
    attributes, arguments = _make("primitive_attr_create"), [(_SOURCE, source[1]), (_TARGET, target[1])]
    if case.quant is not None:
        role, scales = _TARGET if case.packs else _SOURCE, case.quant.scale
        _call("primitive_attr_set_scales_mask", attributes, role, 1 << spec.scale_axis)
        arguments.append((_SCALES | role, _memory(scales, scales.shape, "float32")[1]))
    chosen, name = (
        _make("reorder_primitive_desc_create", source[0], engine, target[0], engine, attributes),
        ctypes.c_char_p(),
    )
    _call("primitive_desc_query", chosen, _IMPLEMENTATION_NAME, 0, ctypes.byref(name))
    reorder, execute = _make("primitive_create", chosen), _library().dnnl_primitive_execute
    table = (_Argument * len(arguments))(*(_Argument(*each) for each in arguments))
    return lambda: execute(reorder, stream, len(table), table), name.value.decode()


def _with_byte_axis(tag, rank):
    outer, blocks = re.fullmatch(r"(\D+)(.*)", tag).groups()
    letter = "abcdef"[rank]
    return f"{outer}{letter.upper()}{blocks}2{letter}" if blocks else outer + letter


def rival(case, threads):
    spec = case.spec
    form = spec.format if isinstance(spec.format, tuple) else spec.tag
    if form is None or "DNNL_LIBRARY" not in os.environ:
        return None
    _library().omp_set_num_threads(threads)
    for sixteen_bits in ("bfloat16", "float16", *(() if spec.logical else ("uint8",))):
        call, implementation = _reorder(case, form, sixteen_bits)
        if implementation.startswith("jit") or spec.stored != "float16":
            return call
    # The reference loop says nothing of oneDNN at its best, so the case is left out.
    return None
