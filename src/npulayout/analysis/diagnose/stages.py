"""The order in which arrangements are proposed: common and cheap ones first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations, product

import numpy as np

from npulayout.analysis.diagnose import tables
from npulayout.analysis.diagnose.candidates import Candidates, Flipped, Listed, Shifted, Table
from npulayout.analysis.diagnose.known import Known
from npulayout.analysis.diagnose.memory import Memory
from npulayout.analysis.diagnose.named import likely_axes, registered, usual_type
from npulayout.analysis.diagnose.pitches import Scanner, after_headers, blocked_roots, plain_roots
from npulayout.analysis.diagnose.reference import Reference
from npulayout.core.dtypes import Array, bits
from npulayout.core.layout import Layout

TAIL = 8192
"""The bytes after a tensor that most stages allow for. Common layouts may have a tail of any length."""
_MOST_ROWS = 24_000

Stage = list[Candidates]


class Stages:
    """The search narrows `widths` as soon as it is sure of one."""

    def __init__(self, memory: Memory, reference: Reference, known: Known) -> None:
        self.memory, self.reference, self.shape = memory, reference, reference.shape
        self.axes, self.any_start = known.axes, known.any_start
        self.widths = [width for width in known.widths if width * reference.size <= memory.nbits]
        self.plain = tables.plain(self.shape)
        self.lanes = tables.in_lanes(self.shape)
        self.blocked = tables.joined([self.lanes, tables.fractal(self.lanes)])
        self.colours = [axis for axis, length in enumerate(self.shape) if length == 3]

    def __iter__(self) -> Iterator[Stage]:
        usual, meanings = (self.plain, self.blocked), likely_axes(self.shape, self.axes)
        yield self._with_colours(self._sized(usual, 0))
        yield self._with_colours(self._sized(usual, TAIL, 1))
        yield self._padded_once(self.plain, 0, 64) + self._padded_once(self.blocked, 0, 8)
        if self.any_start:
            yield [after_header(each, self.memory) for each in self._sized(usual, self.memory.nbytes, 1)]
        yield self._tiled(0, 0)
        yield self._with_colours(
            self._padded_often(self.plain, 0, 32) + self._padded_once(self.plain, TAIL, 64)
        )
        yield self._mirrored(self._sized(usual, TAIL))
        yield self._with_colours(self._sized(usual, self.memory.nbytes, TAIL + 1))
        scanner = Scanner(self.memory, self.reference, TAIL)
        yield from ([each] for each in scanner.scan(plain_roots(self.shape, self._likely_widths()), 200))
        yield from self._named(meanings[:1], False)
        yield self._padded_once(self.blocked, TAIL, 8) + self._padded_often(self.lanes, 0, 4)
        yield self._tiled(TAIL, 1)
        if self.any_start:
            yield [each for table in self._sized(usual, 2 * TAIL, 1) for each in started(table, self.memory)]
        yield from self._named(meanings[1:], False)
        yield from self._last_resorts(scanner)
        yield from self._named(meanings, True)

    def _last_resorts(self, scanner: Scanner) -> Iterator[Stage]:
        yield self._padded_often(self.plain, TAIL, 32)
        widths = self._likely_widths()
        yield from ([each] for each in scanner.scan(blocked_roots(self.shape, widths), 300))
        for axis in self.colours:
            yield from ([each] for each in scanner.scan(plain_roots(self.shape, widths, (axis,)), 60))
        if self.any_start and min(widths, default=0) > 4:
            roots = map(after_headers, plain_roots(self.shape, widths))
            yield from ([each] for each in scanner.scan(roots, 150))
        for root in scanner.located_roots(self._likely_widths()):
            found = scanner.scan([root], 12) if root.unsolved else [scanner.candidates(root)]
            yield from ([each] for each in found if self.any_start or not each.layout(0).start)
        if self.any_start:
            yield [after_header(each, self.memory) for each in self._padded_once(self.plain, TAIL, 0)]

    def _likely_widths(self) -> list[int]:
        """Any buffer has room for 4-bit elements, so the costly stages try them only if nothing else fits."""
        return [width for width in self.widths if width > 4] or self.widths

    def _room(self, width: int) -> int:
        return self.memory.nbits // width

    def _sized(self, choices: Sequence[Table], tail: int, least_tail: int = 0) -> Stage:
        found: Stage = []
        for table in (replace(table, width=width) for width in self.widths for table in choices):
            spare = self.memory.nbytes - table.sizes()
            found.append(table.take(np.flatnonzero((spare >= least_tail) & (spare <= tail))[:_MOST_ROWS]))
        return [table for table in found if len(table)]

    def _with_colours(self, stage: Stage) -> Stage:
        return stage + [Flipped(each, self.shape, (axis,)) for axis in self.colours for each in stage]

    def _mirrored(self, stage: Stage) -> Stage:
        return [Flipped(each, self.shape, axes) for axes in _mirrors(self.shape) for each in stage]

    def _padded_once(self, table: Table, tail: int, spare: int) -> Stage:
        return [
            self._thinned(tables.padded_once(table, self._room(width), 8 * tail // width, spare), width)
            for width in self._likely_widths()
        ]

    def _padded_often(self, table: Table, tail: int, spare: int) -> Stage:
        return [
            self._thinned(
                tables.padded_often(table, self._room(width), 8 * tail // width, spare, 2000), width
            )
            for width in self._likely_widths()
        ]

    def _thinned(self, table: Table, width: int) -> Table:
        """Of too many rows, those that leave the shortest tail."""
        table = replace(table, width=width).distinct()
        if len(table) <= _MOST_ROWS:
            return table
        return table.take(np.sort(np.argsort(-table.sizes(), kind="stable")[:_MOST_ROWS]))

    @cached_property
    def _tilings(self) -> tuple[list[tables.Blocks], Array]:
        blockings = [*tables.tilings(self.shape), *tables.pieces(self.shape)]
        return blockings, np.array([tables.padded_size(self.shape, each) for each in blockings], np.int64)

    def _tiled(self, tail: int, least_tail: int) -> Stage:
        blockings, sizes = self._tilings
        found: Stage = []
        pieces = tables.fractal(tables.arranged(self.shape, tables.pieces(self.shape), 3))
        for width in self.widths:
            spare = self.memory.nbytes - sizes * width // 8
            fitting = np.flatnonzero((spare >= least_tail) & (spare <= tail))
            if fitting.size:
                table = tables.arranged(self.shape, (blockings[each] for each in fitting), 4)
                found.append(self._thinned(table, width))
        return found + self._sized([pieces], tail, least_tail)

    def _named(self, meanings: Sequence[str | None], any_c0: bool) -> Iterator[Stage]:
        for letters, width in product(meanings, self._likely_widths()):
            layouts = (
                registered(self.shape, usual_type(width), letters, any_c0) if width in self.widths else []
            )
            if fitting := [each for each in dict.fromkeys(layouts) if each.min_nbytes <= self.memory.nbytes]:
                yield [Listed(fitting)]
                if self.any_start:
                    yield [after_header(Listed(fitting), self.memory)]


def _mirrors(shape: Sequence[int]) -> list[tuple[int, ...]]:
    moving = tables.moving_axes(tuple(shape))
    return [*combinations(moving, 1), *combinations(moving[-3:], 2)]


def after_header(candidates: Candidates, memory: Memory) -> Shifted:
    """Each row at the very end of the buffer."""
    spare = memory.nbytes - candidates.sizes()
    rows = np.flatnonzero(spare > 0)
    return Shifted(candidates, rows, spare[rows])


def started(candidates: Candidates, memory: Memory) -> Iterator[Shifted]:
    """Each row after a header of a few elements or of a round size, with a tail. Few rows get every start."""
    spare = memory.nbytes - candidates.sizes()
    size = max(candidates.width // 8, 1)
    share = max(_MOST_ROWS // len(candidates) // 2, 8)
    round_sizes = [*range(16, 16 * min(share, 64), 16), *(1 << power for power in range(15))]
    starts = np.unique([*range(size, size * min(share, 1025), size), *range(1, min(share, 65)), *round_sizes])
    parents, columns = np.nonzero(starts <= spare[:, None])
    yield Shifted(candidates, parents[: 2 * _MOST_ROWS], starts[columns][: 2 * _MOST_ROWS])


def nearby(layout: Layout, memory: Memory, any_start: bool) -> Stage:
    """`layout` moved or mirrored. In smooth data, a reading can be that far off and still look right."""
    stage: Stage = [Flipped(Listed([layout]), layout.shape, axes) for axes in _mirrors(layout.shape)]
    if any_start:
        first = layout.positioned(flip=layout.flip, nbytes=layout.min_nbytes - layout.start)
        spare, size = memory.nbytes - first.nbytes, max(bits(layout.dtype) // 8, 1)
        starts = np.unique([*(layout.start + size * np.arange(-128, 513)), 0, spare])
        starts = starts[(starts >= 0) & (starts <= spare) & (starts != layout.start)]
        stage.append(Shifted(Listed([first]), np.zeros_like(starts), starts))
    return stage


def of_one_format(layouts: Sequence[Layout], memory: Memory, known: Known) -> Iterator[Stage]:
    """The stages of a search that the user confined to `layouts`, with padding, headers and flips."""
    by_width: dict[int, list[Layout]] = {}
    for layout in layouts:
        if layout.min_nbytes <= memory.nbytes:
            by_width.setdefault(bits(layout.dtype), []).append(layout)
    listed: Stage = [Listed(each) for each in by_width.values()]
    yield listed
    for width, group in by_width.items():
        for table in filter(None, map(tables.of_layout, group[:8])):
            room, tail = memory.nbits // width, 8 * TAIL // width
            yield [
                tables.padded_once(table, room, tail, 64),
                tables.padded_often(table, room, tail, 32, 2000),
            ]
    yield [Flipped(each, layouts[0].shape, axes) for each in listed for axes in _mirrors(layouts[0].shape)]
    if known.any_start:
        yield [shifted for each in listed for shifted in (after_header(each, memory), *started(each, memory))]
