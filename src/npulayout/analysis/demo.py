"""The examples of `npulayout demo`. Each checks its own result."""

from typing import NamedTuple

import numpy as np

from npulayout import api
from npulayout.analysis.diagnose import Diagnosis, diagnose
from npulayout.analysis.explain import Explanation, explain
from npulayout.core.dtypes import Array
from npulayout.core.quant import Quant


class Example(NamedTuple):
    explanation: Explanation
    buffer: Array
    values: Array
    passed: bool


def horizon_output() -> Example:
    """A J6 detector's output: ten int32 channels in rows of 64 bytes, with one scale each."""
    random = np.random.default_rng(0)
    scales = random.uniform(4e-4, 1.5e-3, 10).astype(np.float32)
    stored = random.integers(-4000, 4000, (1, 64, 112, 16), np.int32)
    layout = api.strided((1, 64, 112, 10), "int32", (458752, 7168, 64, 4))
    quant = Quant(scales, axis=3)
    values = api.unpack(stored, layout, quant=quant)
    expected = stored[..., :10].astype(np.float32) * scales
    return Example(explain(layout, quant), stored, values, np.array_equal(values, expected))


def ascend_round_trip() -> Example:
    """NCHW float32 to NC1HWC0 float16, and back."""
    tensor = np.random.default_rng(1).standard_normal((1, 20, 28, 28), np.float32)
    layout = api.layout("NC1HWC0", tensor.shape, "float16")
    packed = api.pack(tensor, layout)
    values = api.unpack(packed, layout, out_dtype="float32")
    halves = tensor.astype(np.float16)
    expected = np.pad(halves, ((0, 0), (0, 12), (0, 0), (0, 0))).reshape(1, 2, 16, 28, 28)
    passed = np.array_equal(packed, np.moveaxis(expected, 2, -1)) and np.array_equal(values, halves)
    return Example(explain(layout), packed, values, passed)


def wrong_output() -> tuple[Diagnosis, bool]:
    """Bytes that look wrong beside their reference, because they are blocked and quantised."""
    golden = np.random.default_rng(2).uniform(-3, 3, (1, 20, 14, 14)).astype(np.float32)
    hidden = api.layout("NC1HWC0", golden.shape, "int8")
    found = diagnose(api.pack(golden, hidden, quant=Quant(0.025, 3)), golden)
    return found, found.verdict == "layout" and found.candidates[0].layout.places_like(hidden)
