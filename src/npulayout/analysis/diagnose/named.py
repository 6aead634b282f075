"""Links arrangements to the format registry: layouts to try, and the simplest name for one that was found."""

import string
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise, product
from typing import Any

from npulayout import formats
from npulayout.analysis.diagnose.candidates import Cut, cuts_of
from npulayout.analysis.diagnose.known import Known
from npulayout.analysis.diagnose.tables import BLOCKS
from npulayout.core.builders import strided
from npulayout.core.dtypes import DTYPES, Dtype, bits
from npulayout.core.errors import LayoutError
from npulayout.core.layout import Layout
from npulayout.core.shapes import Shape, ceil_div
from npulayout.formats import Format
from npulayout.formats.building import variants_of

# The parameter that pads a digit, by its axis and by whether it counts that axis's blocks.
_PADDING = {("W", False): "w_stride", ("H", False): "h_stride", ("C", True): "c1"}
_USUAL_TYPES = {4: "int4", 8: "int8", 16: "float16", 32: "float32", 64: "int64"}


def likely_axes(shape: Shape, axes: str | None) -> list[str | None]:
    """What the axes of a golden tensor may mean, the likeliest first."""
    if axes is not None:
        return [axes]
    orders: dict[int, list[str | None]] = {
        3: [None, "CHW", "HWC"],
        4: ["NCHW", "NHWC", "HWCN"],
        5: ["NCDHW", "NDHWC", "DHWCN"],
    }
    choices = orders.get(len(shape), [None])
    if len(shape) > 3 and shape[-1] <= 4 < min(shape[1:-1]) and shape[-1] != shape[-2]:
        return [choices[1], choices[0], choices[2]]
    return choices


def registered(shape: Shape, dtype: Dtype, axes: str | None, any_c0: bool) -> list[Layout]:
    """The registry's layouts for this shape, but for the plain and padded ones that the tables hold."""
    blocked = (format for format in formats.all_formats() if not format.plain)
    return [layout for format in blocked for layout in _variants(format, shape, dtype, axes, any_c0)]


def _variants(format: Format, shape: Shape, dtype: Dtype, axes: str | None, any_c0: bool) -> Iterator[Layout]:
    """Without padding, which the stages search for."""
    instead = {**dict.fromkeys(_PADDING.values(), ()), "c0": BLOCKS[:5] if any_c0 else ()}
    return variants_of(format, shape, dtype, axes, instead)


def in_format(shape: Shape, known: Known) -> list[Layout]:
    """Every plausible layout of the format that the user named, if any. Refuses one that cannot fit."""
    if (name := known.format) is None:
        return []
    format, axes = formats.lookup(name, known.axes), known.axes
    dtypes = [usual_type(width) for width in known.widths] if known.dtype is None else [known.dtype]
    found: list[Layout] = []
    refusals = []
    for dtype, letters in product(dtypes, likely_axes(shape, axes)):
        try:
            found.append(_built(name, shape, dtype, letters, {}))
        except LayoutError as error:
            refusals.append(error)
        found += _variants(format, shape, dtype, letters, True)
    if not found:
        raise refusals[0]
    return list(dict.fromkeys(found))


def usual_type(width: int) -> Dtype:
    return DTYPES[_USUAL_TYPES[width]]


def _built(name: Any, shape: Shape, dtype: Dtype, axes: str | None, params: dict[str, Any]) -> Layout:
    layout = formats.build(name, shape, dtype, axes, params)
    if not isinstance(layout, Layout):
        raise LayoutError(f"{layout.format} has planes. Diagnose each plane against its own golden tensor.")
    return layout


def simplest(found: Layout, axes: str | None, keep_name: bool) -> Layout | None:
    """`found` as users would describe it; None if it has no description in this element type."""
    bare = found.positioned(nbytes=found.nbytes - found.start)
    for layout in _descriptions(bare, axes, keep_name):
        if layout.min_nbytes <= bare.nbytes and layout.places_like(bare):
            return layout.positioned(start=found.start, flip=found.flip, nbytes=found.nbytes)
    return None


def _descriptions(bare: Layout, axes: str | None, keep_name: bool) -> Iterator[Layout]:
    shape, dtype, cuts = bare.shape, bare.dtype, cuts_of(bare)
    if bare.format is not None and (keep_name or cuts is None):
        with suppress(LayoutError):
            yield _built(bare.format, shape, dtype, bare.axes, dict(bare.params))
    if cuts is None:
        return
    cuts = _merged(cuts, shape)
    dense = bare.min_nbytes == bare.data_bytes and all(cut.extent == shape[cut.axis] for cut, _ in cuts)
    if dense and all(inner.axis > outer.axis for (inner, _), (outer, _) in pairwise(cuts)):
        yield _built("ND", shape, dtype, axes, {})
    yield from _by_name(bare, cuts, dense, axes)
    if all(cut.divisor == 1 for cut, _ in cuts) and not dense:
        yield _by_strides(bare, cuts, axes)
    yield from _by_tag(bare, cuts, axes)


def _merged(cuts: list[tuple[Cut, int]], shape: Shape) -> list[tuple[Cut, int]]:
    """Blocks that merely follow each other become one digit, and an axis's last digit loses its padding."""
    merged: list[tuple[Cut, int]] = []
    for cut, stride in cuts:
        if merged:
            inner, inner_stride = merged[-1]
            if cut.axis == inner.axis and (cut.divisor, stride) == (
                inner.divisor * inner.extent,
                inner_stride * inner.extent,
            ):
                merged[-1] = inner._replace(extent=inner.extent * cut.extent), inner_stride
                continue
        merged.append((cut, stride))
    return [
        (cut._replace(extent=min(cut.extent, ceil_div(shape[cut.axis], cut.divisor))), at)
        for cut, at in merged
    ]


def _by_name(bare: Layout, cuts: list[tuple[Cut, int]], dense: bool, axes: str | None) -> Iterator[Layout]:
    """Each format with the parameters that the strides suggest; those that fill the buffer come first."""
    shape, blocked = bare.shape, any(cut.divisor > 1 for cut, _ in cuts)
    loose = []
    # Padding alone is better told by strides than by a name that needs far-fetched axes.
    for letters in likely_axes(shape, axes)[: None if dense or blocked else 1]:
        suggested = _suggested(cuts, bits(bare.dtype), letters, blocked)
        for format in formats.all_formats():
            if format.plain != dense or format.name == "ND":
                continue
            if len(shape) > 2 and not blocked if format.axes == "ND" else len(format.axes) != len(shape):
                continue
            params = {each.name: suggested[each.name] for each in format.parameters if each.name in suggested}
            with suppress(LayoutError):
                layout = _built(
                    format.name, shape, bare.dtype, axes if format.axes == "ND" else letters, params
                )
                if layout.nbytes == bare.nbytes:
                    yield layout
                else:
                    loose.append(layout)
    yield from loose
    if dense and len(shape) == 3 and axes is None and min(shape[0], shape[-1]) <= 4:
        stored, letters = ("CHW", "HWC") if shape[-1] <= 4 else ("HWC", "CHW")
        yield _built(stored, shape, bare.dtype, letters, {})


def _suggested(cuts: list[tuple[Cut, int]], width: int, letters: str | None, blocked: bool) -> dict[str, int]:
    """The block size and the padding that these strides would have in a named format."""
    stored = {cut: outer // stride for (cut, stride), (_, outer) in pairwise(cuts)}
    innermost, stride = cuts[0]
    lanes = stride // width if stride > width else stored.get(innermost, innermost.extent)
    suggested = {"c0": lanes} if lanes in BLOCKS else {}
    for cut, length in stored.items() if blocked and letters and letters != "ND" else ():
        name = _PADDING.get((str(letters)[cut.axis], cut.divisor > 1))
        if name and length > cut.extent:
            suggested[name] = length
    return suggested


def _by_strides(bare: Layout, cuts: list[tuple[Cut, int]], axes: str | None) -> Layout:
    """An axis of length 1 gets the stride that a runtime would report for it."""
    known = {cut.axis: stride for cut, stride in cuts}
    strides, span = [0] * len(bare.shape), bits(bare.dtype)
    for axis in reversed(range(len(bare.shape))):
        strides[axis] = known.get(axis, span)
        span = max(span, strides[axis] * bare.shape[axis])
    return strided(bare.shape, bare.dtype, [_in_bytes(each) for each in strides], axes=axes)


def _in_bytes(stride: int) -> Any:
    return stride / 8 if stride % 8 else stride // 8


def _by_tag(bare: Layout, cuts: list[tuple[Cut, int]], axes: str | None) -> Iterator[Layout]:
    """A tag such as aBcd16b: as it stands, and then with pitches."""
    shape = bare.shape
    top = {cut.axis: (cut, stride) for cut, stride in sorted(cuts)}
    blocks = [(cut, stride) for cut, stride in reversed(cuts) if top[cut.axis][0] != cut]
    whole = max(cut.extent * stride for cut, stride in cuts)
    outer = [(axis, whole) for axis in range(len(shape)) if axis not in top]
    outer += sorted(((axis, stride) for axis, (_, stride) in top.items()), key=lambda each: -each[1])
    letters = string.ascii_lowercase
    in_blocks = {cut.axis for cut, _ in blocks}
    tag = "".join(letters[axis].upper() if axis in in_blocks else letters[axis] for axis, _ in outer)
    tag += "".join(f"{cut.extent}{letters[cut.axis]}" for cut, _ in blocks)
    pitches = tuple(_in_bytes(stride) for _, stride in (*outer, *blocks))
    for params in ({}, {"pitches": pitches}):
        with suppress(LayoutError):
            yield _built(tag, shape, bare.dtype, axes, params)
