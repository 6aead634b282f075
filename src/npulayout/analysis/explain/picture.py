"""A few rows of a buffer in address order, drawn as data and padding."""

from typing import NamedTuple

from npulayout.analysis.explain.padding import levels
from npulayout.core.dtypes import bits
from npulayout.core.layout import Layout
from npulayout.core.pieces import TooManyPiecesError, find_index
from npulayout.core.shapes import ceil_div

DATA, PADDING, MIXED = "#", ".", "+"
_WIDTH = 64
_SHORTEST_ROW = 8
_PROBES = 8


class Row(NamedTuple):
    offset: int
    cells: str
    after_gap: bool
    """Whether rows before this one are left out."""


class Picture(NamedTuple):
    """Each cell stands for the places of `cell` elements."""

    rows: tuple[Row, ...]
    cell: int

    @property
    def lines(self) -> list[str]:
        width = len(str(self.rows[-1].offset))
        lines = []
        for row in self.rows:
            lines += ["..."] * row.after_gap + [f"byte {row.offset:>{width}}  {row.cells}"]
        mixed = f", {MIXED} both" if any(MIXED in row.cells for row in self.rows) else ""
        unit = "one element" if self.cell == 1 else f"{self.cell} elements"
        sampled = ", sampled" if self.cell > _PROBES else ""
        return [*lines, f"{DATA} data, {PADDING} padding{mixed}; a mark is {unit}{sampled}"]


def draw(layout: Layout) -> Picture | None:
    """The shortest rows that show some padding. The layout's strides must nest."""
    if not layout.size:
        return None
    width, span = bits(layout.dtype), 8 * (layout.nbytes - layout.start)
    strides = {level.stride for level in levels(layout)}
    pitches = [*sorted(each for each in strides if _SHORTEST_ROW * width <= each < span), span]
    try:
        first = _with_rows_of(layout, pitches[0], span)
        for pitch in pitches:
            picture = first if pitch == pitches[0] else _with_rows_of(layout, pitch, span)
            if any(row.cells.strip(DATA) for row in picture.rows):
                return picture
    except TooManyPiecesError:
        return None
    return first


def _with_rows_of(layout: Layout, pitch: int, span: int) -> Picture:
    width, origin = bits(layout.dtype), 8 * layout.start
    count = ceil_div(span, pitch)
    cell = 1 << (max(ceil_div(pitch // width, _WIDTH), 1) - 1).bit_length()
    rows = []
    for number in range(count) if count <= 6 else (0, 1, 2, count - 2, count - 1):
        begin, end = origin + number * pitch, origin + min((number + 1) * pitch, span)
        cells = (
            _mark(layout, range(at, min(at + cell * width, end), width))
            for at in range(begin, end, cell * width)
        )
        rows.append(Row(begin // 8, "".join(cells), count > 6 and number == count - 2))
    return Picture(tuple(rows), cell)


def _mark(layout: Layout, positions: range) -> str:
    # An odd step visits every lane of a block.
    probes = {*positions[:: len(positions) // _PROBES | 1], positions[-1]}
    held = {find_index(layout.shape, layout.placement, bits(layout.dtype), at) is not None for at in probes}
    return MIXED if len(held) > 1 else DATA if True in held else PADDING
