"""Loads the two sides of a comparison, each of which may need the other's shape."""

import math
from dataclasses import replace
from typing import Any

from npulayout import api
from npulayout.analysis.operands import Describe, Hints, Operand, kind_of, load
from npulayout.core.dtypes import FLOAT32
from npulayout.core.errors import DataError
from npulayout.core.layout import Layout
from npulayout.core.quant import Quant
from npulayout.core.shapes import Shape

# A side that records more is loaded first.
_KNOWS = {"raw": 0, "text": 1, "dump": 2}


def load_sides(
    actual: Any,
    golden: Any,
    describe: Describe | None = None,
    describe_golden: Describe | None = None,
    *,
    lenient: bool = False,
) -> tuple[Operand, Operand]:
    """`describe` is for actual, unless only golden is raw. `lenient` overlooks axes of length 1."""
    kinds = kind_of(actual), kind_of(golden)
    lenient = lenient or "dump" in kinds
    if describe_golden and kinds[1] != "raw":
        raise DataError(
            f"--golden-format and --golden-dtype are for raw bytes; {golden} records its own type."
        )
    if describe and not describe_golden and kinds[0] != "raw" and kinds[1] == "raw":
        describe, describe_golden = None, describe
    if kinds[1] == "raw" and describe and not describe_golden:
        first = load(actual, "actual", describe)
        return _matched(first, _raw_golden(golden, first), lenient)
    knows = [_KNOWS.get(kind, 3) for kind in kinds]
    if knows[0] > knows[1] or (describe and describe_golden and not knows[0]):
        first = load(actual, "actual", describe)
        return _matched(first, load(golden, "golden", describe_golden, like=first), lenient)
    second = load(golden, "golden", describe_golden)
    return _matched(load(actual, "actual", describe, like=second), second, lenient)


def _raw_golden(golden: Any, actual: Operand) -> Operand:
    """A raw golden file that nobody described: another device buffer, or else a framework's dense output."""
    shape = actual.array.shape

    def describe(hints: Hints) -> tuple[Layout, Quant | None]:
        layout, buffer = actual.layout, actual.buffer
        if layout is not None and buffer is not None and hints.nbytes in (layout.nbytes, buffer.size):
            return layout, actual.quant
        for dtype in (actual.array.dtype, FLOAT32):
            if (dense := api.layout("ND", shape, dtype)).nbytes == hints.nbytes:
                return dense, None
        raise DataError(
            f"{golden} has {hints.nbytes} raw bytes, which fit neither the layout of {actual.name} nor dense "
            f"float32 {shape} ({4 * math.prod(shape)}). Describe it with --golden-dtype and --golden-format."
        )

    loaded = load(golden, "golden", describe)
    how = (
        f"in the layout of {actual.name}"
        if loaded.layout is actual.layout
        else f"as dense {loaded.array.dtype}"
    )
    return replace(
        loaded, notes=(f"{loaded.name} is read {how}; --golden-format and --golden-dtype change that.",)
    )


def _matched(actual: Operand, golden: Operand, lenient: bool) -> tuple[Operand, Operand]:
    ours, theirs = actual.array.shape, golden.array.shape
    if ours == theirs:
        return actual, golden
    if lenient and _long_axes(ours) == _long_axes(theirs):
        return actual, replace(golden, array=golden.array.reshape(ours))
    raise DataError(
        f"The shapes differ: {actual.name} is {ours}, but {golden.name} is {theirs}. {_advice(ours, theirs)}"
    )


def _long_axes(shape: Shape) -> list[int]:
    return [length for length in shape if length != 1]


def _advice(ours: Shape, theirs: Shape) -> str:
    count, wanted = math.prod(ours), math.prod(theirs)
    search = "`npulayout diagnose` finds the layout"
    if _long_axes(ours) == _long_axes(theirs):
        return "Only axes of length 1 differ: reshape one of them, or give --shape."
    if sorted(_long_axes(ours)) == sorted(_long_axes(theirs)):
        return f"The axes are in another order. Transpose one, or give --format and --axes; {search}."
    if count == wanted:
        return f"Both have {count} elements. If their order is the same, give --shape; if not, {search}."
    if count > wanted:
        return (
            f"That is {count} elements against {wanted}. For padding, give --format or --strides; {search}."
        )
    return (
        f"That is {count} elements against {wanted}. Check that both come from the same operator and input."
    )
