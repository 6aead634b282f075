"""Huawei's own converters, from the mindstudio-probe package. They allocate their results, and only move."""

import importlib
import importlib.util
import sys
from pathlib import Path

import numpy as np

_CONVERTERS = {
    ("NC1HWC0", False): "NC1HWC0_to_NCHW",
    ("FRACTAL_NZ", False): "FRACTAL_NZ_to_ND",
    ("FRACTAL_Z", False): "FRACTAL_Z_to_NCHW",
    ("FRACTAL_Z", True): "NCHW_to_FRACTAL_Z",
    ("NHWC", True): "NCHW_to_NHWC",
    ("NHWC", False): "NHWC_to_NCHW",
}


def rival(case, threads):
    spec, package = case.spec, importlib.util.find_spec("msprobe")
    name = _CONVERTERS.get((spec.format, case.packs))
    if not name or not package or spec.logical or spec.stored == "int4" or "groups" in spec.params:
        return None
    sys.path.append(str(Path(package.submodule_search_locations[0], "msaccucmp")))
    convert = importlib.import_module(f"format_manager.builtin_format_convert.convert_{name}").convert
    shapes = [list(spec.shape), list(case.layout.storage_shape)]
    shapes, values = (shapes, case.array) if case.packs else (shapes[::-1], case.buffer.view(spec.stored))
    # Some return a strided view, which has moved nothing yet.
    return lambda: np.ascontiguousarray(convert(*shapes, values.reshape(-1)))
