"""Finds strides that follow no rule, from the inside out: add an axis, try every pitch, keep the best few.

Only a slab of the tensor has known offsets at each step. It passes through an anchor: the first element, or
one that was located in the buffer, for when the first channels are damaged or a header precedes them.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, permutations
from math import prod
from typing import NamedTuple

import numpy as np

from npulayout.analysis.diagnose.candidates import NO_CUT, Candidates, Cut, Flipped, Shifted, Table
from npulayout.analysis.diagnose.memory import Memory, ordering_keys
from npulayout.analysis.diagnose.pairs import Evidence, Pairs, sample_pairs, screen
from npulayout.analysis.diagnose.reference import Reference
from npulayout.analysis.diagnose.tables import moving_axes
from npulayout.core.dtypes import Array
from npulayout.core.shapes import Shape, ceil_div, round_up

_POWERS = 1 << np.arange(1, 13)
_LOCATING_BUDGET = 1 << 28
"""The bytes that may be searched for anchors, in all."""


class Partial(NamedTuple):
    """A few guesses at the strides of the inner cuts. `firsts` is where the slab begins, in elements."""

    width: int
    anchor: Shape
    flip: tuple[int, ...]
    solved: tuple[Cut, ...]
    unsolved: tuple[Cut, ...]
    strides: Array
    firsts: Array


def _root(shape: Shape, width: int, axis: int | None, block: int | None, flip: Shape = ()) -> Partial:
    """`axis` innermost, whole or in blocks; with no axis, even neighbours along the innermost are apart."""
    cuts = [Cut(each, 1, shape[each]) for each in reversed(moving_axes(shape)) if each != axis]
    inner = NO_CUT if axis is None else Cut(axis, 1, block or shape[axis])
    if axis is not None and block is not None:
        cuts.append(Cut(axis, block, ceil_div(shape[axis], block)))
    origin = (0,) * len(shape)
    return Partial(
        width, origin, flip, (inner,), tuple(cuts), np.ones((1, 1), np.int64), np.zeros(1, np.int64)
    )


def plain_roots(shape: Shape, widths: Sequence[int], flip: Shape = ()) -> list[Partial]:
    axes: list[int | None] = [*reversed(moving_axes(shape)), None]
    return [_root(shape, width, axis, None, flip) for axis in axes for width in widths]


def after_headers(root: Partial) -> Partial:
    """`root` after each header of a few elements or of a round size."""
    round_sizes = [*range(16, 129, 16), *(1 << power for power in range(8, 13))]
    firsts = np.unique([*range(1, 5), *(8 * size // root.width for size in round_sizes)])
    return root._replace(strides=np.ones((firsts.size, 1), np.int64), firsts=firsts)


def blocked_roots(shape: Shape, widths: Sequence[int]) -> list[Partial]:
    lanes = [(axis, size) for size in (16, 32, 8, 4, 64) for axis in moving_axes(shape) if size < shape[axis]]
    return [_root(shape, width, axis, size) for axis, size in lanes for width in widths]


class Scanner:
    def __init__(self, memory: Memory, reference: Reference, tail: int) -> None:
        self.memory, self.reference, self.tail = memory, reference, tail
        self._evidence: dict[tuple[range, ...], Evidence] = {}

    def scan(self, roots: Iterable[Partial], budget: float) -> Iterator[Candidates]:
        """Complete arrangements that grow from `roots`, following the most promising first.

        Each step spends 1 of `budget`, and more if it tries thousands of pitches.
        """
        order = count()
        queue = [(-0.6, next(order), root, cut) for root in roots for cut in root.unsolved]
        while queue and budget > 0:
            *_, partial, cut = heapq.heappop(queue)
            wider = self._with_every_pitch(partial, cut)
            budget -= 1 + len(wider.strides) / 1500
            if not len(wider.strides) or (grown := self._thinned(wider)) is None:
                continue
            partial, promise = grown
            if not partial.unsolved:
                yield self.candidates(partial)
            for cut in partial.unsolved:
                heapq.heappush(queue, (-promise, next(order), partial, cut))

    def candidates(self, partial: Partial) -> Candidates:
        shape, rows = self.reference.shape, np.arange(len(partial.strides))
        ids = np.broadcast_to(np.arange(len(partial.solved)), partial.strides.shape)
        table: Candidates = Table(shape, partial.width, np.array(partial.solved), ids, partial.strides)
        if partial.firsts.any():
            table = Shifted(table, rows, partial.firsts * partial.width // 8)
        return Flipped(table, shape, partial.flip) if partial.flip else table

    def _pairs_in(self, partial: Partial) -> Evidence:
        box = []
        for axis, (at, length) in enumerate(zip(partial.anchor, self.reference.shape, strict=True)):
            size = prod(cut.extent for cut in partial.solved if cut.axis == axis)
            first, end = at // size * size, min(at // size * size + size, length)
            box.append(range(length - end, length - first) if axis in partial.flip else range(first, end))
        if (key := tuple(box)) not in self._evidence:
            self._evidence[key] = sample_pairs(self.reference, box)
        return self._evidence[key]

    def _thinned(self, wider: Partial) -> tuple[Partial, float] | None:
        """The guesses that hold in the slab, and how promising they are."""
        evidence = self._pairs_in(wider)
        # In a dead or tiny slab, many pitches stay for the next axis to decide.
        weak = evidence.clear.count < 30
        rows, scores = screen(self.memory, self.candidates(wider), evidence, 300 if weak else 16)
        best = float(scores.max())
        if evidence.clear.count >= 4:
            rows = rows[scores >= (max(best - 0.6, 0.2) if weak else max(best - 0.15, 0.45))]
        promise = 0.59 if weak else best + 0.05 * len(wider.solved)
        return (
            (wider._replace(strides=wider.strides[rows], firsts=wider.firsts[rows]), promise)
            if rows.size
            else None
        )

    def _with_every_pitch(self, partial: Partial, cut: Cut) -> Partial:
        room, strides = self.memory.nbits // partial.width, partial.strides
        extents = np.array([each.extent for each in partial.solved])
        unit, span = strides[:, -1:], ((extents - 1) * strides).sum(axis=1, keepdims=True) + 1
        dense, copies = unit * extents[-1], prod(each.extent for each in partial.unsolved)
        widest = (room - span) // max(copies - 1, 1)
        most = max(4096 // len(strides), 24)
        near = min(int((widest - dense).max()), int(dense.max()) + 2048 // partial.width, most)
        filling = min(8 * self.tail // partial.width // copies, most)
        options = [
            dense + np.arange(near + 1),
            dense + unit * np.arange(1, min(most, 65)),
            -(-dense // _POWERS) * _POWERS,
            np.broadcast_to(room // copies - np.arange(filling + 1), (len(strides), filling + 1)),
        ]
        pitches = np.sort(np.concatenate(options, axis=1), axis=1)
        firsts = partial.firsts[:, None] - pitches * (partial.anchor[cut.axis] // cut.divisor % cut.extent)
        wanted = (pitches >= dense) & (pitches <= widest) & (firsts >= 0)
        wanted &= firsts + span + pitches * (cut.extent - 1) <= room
        wanted[:, 1:] &= pitches[:, 1:] != pitches[:, :-1]
        parents, columns = np.nonzero(wanted)
        return partial._replace(
            solved=(*partial.solved, cut),
            unsolved=tuple(each for each in partial.unsolved if each != cut),
            strides=np.column_stack([strides[parents], pitches[parents, columns]]),
            firsts=firsts[parents, columns],
        )

    def located_roots(self, widths: Sequence[int]) -> Iterator[Partial]:
        """Roots whose anchor is a busy line of the tensor's second half, wherever it occurs in the buffer."""
        shape = self.reference.shape
        places = self.reference.notable(self.reference.values, 64)
        index = np.array(np.unravel_index(places, shape))
        lateness = (index / np.array(shape)[:, None])[moving_axes(shape)].min(axis=0)
        if not places.size:
            return
        anchor = tuple(index[:, np.argmax(lateness)].tolist())
        budget = min(_LOCATING_BUDGET // (2 * self.memory.nbytes), 120)
        for line in list(_lines(shape, [width for width in widths if width >= 8]))[:budget]:
            if (root := self._locate(line._replace(anchor=anchor))) is not None:
                yield root

    def _locate(self, line: Partial) -> Partial | None:
        cut, step = line.solved[-1], int(line.strides[0, -1])
        pairs = self._pairs_in(line._replace(solved=(cut,))).clear.first(40)
        extents = np.array([each.extent for each in line.solved])
        cells = self.memory.aligned(line.width)
        places = cells.size - int(((extents - 1) * line.strides).sum())
        if pairs.count < 8 or places < 1:
            return None
        inner = line.solved[0]
        lane = line.anchor[inner.axis] % inner.extent if len(line.solved) > 1 else 0
        tally = _tally(cells[lane:], pairs, pairs.index[cut.axis] * step, places)
        for least in range(int(tally.max()), int(0.8 * pairs.count), -1):
            if np.count_nonzero(tally >= least - 1) > 100 or least - 1 <= 0.8 * pairs.count:
                firsts = np.flatnonzero(tally >= least)[:200]
                return line._replace(strides=np.repeat(line.strides, firsts.size, axis=0), firsts=firsts)
        return None


def _lines(shape: Shape, widths: Sequence[int]) -> Iterator[Partial]:
    """Roots with a last solved axis that is long enough to be recognised, and whose stride is guessed."""
    long = [axis for axis in reversed(moving_axes(shape)) if shape[axis] >= 6]
    for width in widths:
        yield from (_root(shape, width, axis, None) for axis in long)
    for blocked in (False, True):
        for inner, axis in permutations(moving_axes(shape), 2):
            pitches = {round_up(shape[inner], 1 << power) for power in range(7)}
            for pitch in (
                [size for size in (16, 32, 8) if size < shape[inner]] if blocked else sorted(pitches)
            ):
                for width in widths if axis in long else ():
                    root, cut = (
                        _root(shape, width, inner, pitch if blocked else None),
                        Cut(axis, 1, shape[axis]),
                    )
                    unsolved = tuple(each for each in root.unsolved if each != cut)
                    yield root._replace(
                        solved=(*root.solved, cut), unsolved=unsolved, strides=np.array([[1, pitch]])
                    )


def _tally(cells: Array, pairs: Pairs, offsets: Array, places: int) -> Array:
    """For each place in `cells`, how many pairs are in order if the line begins there."""
    best = np.zeros(places, np.uint8)
    ends, reach, run = offsets.reshape(2, -1).T.tolist(), int(offsets.max()), (1 << 17) // cells.itemsize
    for first in range(0, places, run):
        size = min(run, places - first)
        signed, unsigned, floats = ordering_keys(cells[first : first + size + reach])
        for keys in (signed, unsigned if cells.itemsize == 1 else floats):
            tally = np.zeros(size, np.uint8)
            for larger, smaller in ends:
                tally += (keys[larger : larger + size] > keys[smaller : smaller + size]).view(np.uint8)
            np.maximum(best[first : first + size], tally, out=best[first : first + size])
    return best
