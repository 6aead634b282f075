"""Where a layout's padding comes from: longer axes, gaps after rows, a start and a tail."""

import math
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from npulayout.core.dtypes import bits
from npulayout.core.errors import LayoutError
from npulayout.core.layout import Layout
from npulayout.core.shapes import ceil_div, in_bytes
from npulayout.formats import build


class PaddedAxis(NamedTuple):
    """`length` elements take `stored` places. An index map can pad several `axes` together, or add one."""

    axes: tuple[int, ...]
    length: int
    stored: int


class Gap(NamedTuple):
    """A run of `used` bytes along `axes` starts every `pitch` bytes. No axes means each single element."""

    axes: tuple[int, ...]
    used: float
    pitch: float


class Level(NamedTuple):
    """One loop over memory. `whole` means that it is all of its axis; `stride` is in bits."""

    axes: tuple[int, ...]
    extent: int
    stride: int
    whole: bool


class Padding(NamedTuple):
    axes: tuple[PaddedAxis, ...]
    gaps: tuple[Gap, ...]
    body_bytes: int
    """The outermost length times its stride."""
    nested: bool
    """False where a stride is shorter than what lies inside it."""


def levels(layout: Layout) -> list[Level]:
    """Outermost first."""
    if layout.strides is not None and layout.storage_shape is not None:
        # Only the strides as given tell that an axis of length 1 is the padded one.
        pairs = enumerate(zip(layout.shape, layout.strides, strict=True))
        found = [Level((axis,), length, int(8 * stride), True) for axis, (length, stride) in pairs]
    else:
        found = [
            Level(tuple(sorted({factor.axis for factor in factors})), *digit, whole)
            for factors, digits in layout.storage_axes
            for whole in [len(digits) == len(factors) == 1 and factors[0].is_identity]
            for digit in digits
        ]
    return sorted(found, key=lambda level: (-level.stride, level.extent == 1))


def find_padding(layout: Layout) -> Padding:
    if not layout.size:
        return Padding((), (), 0, True)
    loops = [*levels(layout), Level((), 1, bits(layout.dtype), False)]
    places = _places(_with_traceable_axes(layout))
    gaps, nested = [], True
    for outer, inner in pairwise(loops):
        used = inner.extent * inner.stride
        if outer.stride < used or not inner.stride:
            nested = False
        elif outer.stride > used and inner.whole and outer.stride % inner.stride == 0:
            places[inner.axes] = outer.stride // inner.stride
        elif outer.stride > used:
            gaps.append(Gap(inner.axes, in_bytes(used), in_bytes(outer.stride)))
    padded = (
        PaddedAxis(axes, math.prod(layout.shape[axis] for axis in axes), stored)
        for axes, stored in sorted(places.items())
    )
    body = ceil_div(loops[0].extent * loops[0].stride, 8)
    if not nested:
        return Padding((), (), layout.min_nbytes - layout.start, False)
    return Padding(tuple(each for each in padded if each.stored > each.length), tuple(gaps), body, True)


def _with_traceable_axes(layout: Layout) -> Layout:
    """An axis of length 1 leaves no trace in the blocks. Where it is padded, length 2 fits the same ones."""
    for axis in [axis for axis, length in enumerate(layout.shape) if length == 1]:
        if layout.format is None or all(each.factors for each in layout.storage_axes):
            break
        shape = (*layout.shape[:axis], 2, *layout.shape[axis + 1 :])
        with suppress(LayoutError):
            longer = build(layout.format, shape, layout.dtype, layout.axes, dict(layout.params))
            if isinstance(longer, Layout) and longer.storage_shape == layout.storage_shape is not None:
                layout = longer
    return layout


def _places(layout: Layout) -> dict[tuple[int, ...], int]:
    """The room that the blocks give to each set of logical axes that share storage axes."""
    places: dict[tuple[int, ...], int] = {}
    for factors, digits in layout.storage_axes:
        axes, room = {factor.axis for factor in factors}, math.prod(digit.extent for digit in digits)
        for known in [each for each in places if axes & set(each) or not (axes or each)]:
            axes, room = axes | set(known), room * places.pop(known)
        places[tuple(sorted(axes))] = room
    return places
