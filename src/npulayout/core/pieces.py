"""Cuts a tensor into pieces inside which several placements are all linear.

A piece is a nest of loops over some linear forms. It starts as one loop per axis, over the logical index.
Index maps, blocks and scale groups are all made of `//` and `%`, and both stay linear if a piece is cut
wherever the remainder would wrap. So one operation, `_divide`, serves every format and any pair of them.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from npulayout.core.errors import LayoutError
from npulayout.core.placement import Placement, StorageAxis
from npulayout.core.shapes import Shape

MAX_PIECES = 50_000


class TooManyPiecesError(LayoutError):
    """The blocks of the placements share so few boundaries that a plan would be huge."""


class Piece(NamedTuple):
    """Form `f` is `origin[f] + sum(i[k] * steps[k][f])`, for each `i[k]` in `range(counts[k])`."""

    origin: tuple[int, ...]
    counts: tuple[int, ...]
    steps: tuple[tuple[int, ...], ...]


def cut_into_pieces(shape: Shape, placements: Sequence[Placement]) -> list[Piece]:
    """Pieces that cover `shape` once. Their forms are the logical index, then each placement's position."""
    if not all(shape):
        return []
    rank, width = len(shape), len(shape) + len(placements)
    moving = [axis for axis in range(rank) if shape[axis] > 1]
    steps = tuple(tuple(int(form == axis) for form in range(width)) for axis in moving)
    origin = (0,) * rank + tuple(placement.start for placement in placements)
    pieces = [Piece(origin, tuple(shape[axis] for axis in moving), steps)]
    for position, placement in enumerate(placements, rank):
        for storage_axis in placement.storage_axes:
            pieces = _add_storage_axis(pieces, shape, placement.flip, storage_axis, position)
    return pieces


def _add_storage_axis(
    pieces: list[Piece], shape: Shape, flip: Shape, storage_axis: StorageAxis, position: int
) -> list[Piece]:
    """Add one storage axis's share to the form `position`. The last forms serve as a stack."""
    pieces = [_push(piece, 0, 0, 0) for piece in pieces]
    for factor in storage_axis.factors:
        sign, first = (-1, shape[factor.axis] - 1) if factor.axis in flip else (1, 0)
        pieces = [_push(piece, factor.axis, sign, first + factor.offset) for piece in pieces]
        if factor.divisor > 1:
            pieces = [_pop(piece, 0, 0) for piece in _divide(pieces, factor.divisor)]
        if factor.modulus is None:
            pieces = [_pop(piece, -1, factor.coefficient) for piece in pieces]
        else:
            pieces = [_pop(_pop(p, -2, factor.coefficient), 0, 0) for p in _divide(pieces, factor.modulus)]
    for extent, stride in storage_axis.digits[:0:-1]:
        pieces = [_pop(piece, position, stride) for piece in _divide(pieces, extent)]
    return [_pop(piece, position, storage_axis.digits[0].stride) for piece in pieces]


def _push(piece: Piece, form: int, sign: int, constant: int) -> Piece:
    """Append the form `sign * form + constant`."""
    origin = (*piece.origin, sign * piece.origin[form] + constant)
    return Piece(origin, piece.counts, tuple((*step, sign * step[form]) for step in piece.steps))


def _pop(piece: Piece, into: int, times: int) -> Piece:
    """Remove the last form, and add a multiple of it to the form `into` of those that remain."""

    def folded(values: tuple[int, ...]) -> tuple[int, ...]:
        rest = list(values[:-1])
        rest[into] += times * values[-1]
        return tuple(rest)

    return Piece(folded(piece.origin), piece.counts, tuple(map(folded, piece.steps)))


def _divide(pieces: list[Piece], divisor: int) -> list[Piece]:
    """Replace the last form by its quotient and its remainder, cutting pieces until both are linear."""
    done = []
    pending = [ascending(piece) for piece in reversed(pieces)]
    while pending:
        piece = pending.pop()
        remainders = [step[-1] % divisor for step in piece.steps]
        reach = sum((count - 1) * each for count, each in zip(piece.counts, remainders, strict=True))
        room = divisor - 1 - piece.origin[-1] % divisor
        if reach <= room:
            origin, *steps = ((*row[:-1], *divmod(row[-1], divisor)) for row in (piece.origin, *piece.steps))
            done.append(Piece(origin, piece.counts, tuple(steps)))
        else:
            pending += reversed(_cut(piece, remainders, divisor, reach, room))
        if len(done) + len(pending) > MAX_PIECES:
            raise TooManyPiecesError(f"These blocks cut the tensor into more than {MAX_PIECES} pieces.")
    return done


def _cut(piece: Piece, remainders: list[int], divisor: int, reach: int, room: int) -> list[Piece]:
    """One step towards pieces whose remainder never wraps."""
    wrapping = [loop for loop, each in enumerate(remainders) if each and piece.counts[loop] > 1]
    for loop in wrapping:
        period = divisor // math.gcd(remainders[loop], divisor)
        periods, left = divmod(piece.counts[loop], period)
        if periods > 1:
            # A whole period changes the quotient alone, so it becomes a loop of its own.
            body = _slice(piece, loop, 0, period)
            stride = tuple(period * each for each in piece.steps[loop])
            body = Piece(body.origin, (*body.counts, periods), (*body.steps, stride))
            return [body, _slice(piece, loop, periods * period, left)] if left else [body]
    loop = max(wrapping, key=lambda each: abs(piece.steps[each][-1]))
    count = piece.counts[loop]
    others = reach - (count - 1) * remainders[loop]
    fitting = max((room - others) // remainders[loop] + 1, 1)
    return [_slice(piece, loop, 0, fitting), _slice(piece, loop, fitting, count - fitting)]


def _slice(piece: Piece, loop: int, first: int, count: int) -> Piece:
    origin = tuple(at + first * step for at, step in zip(piece.origin, piece.steps[loop], strict=True))
    return Piece(origin, (*piece.counts[:loop], count, *piece.counts[loop + 1 :]), piece.steps)


def _reversed(piece: Piece, loop: int) -> Piece:
    """The same elements, with one loop run backwards."""
    origin = _slice(piece, loop, piece.counts[loop] - 1, 1).origin
    backwards = tuple(-each for each in piece.steps[loop])
    return Piece(origin, piece.counts, (*piece.steps[:loop], backwards, *piece.steps[loop + 1 :]))


def ascending(piece: Piece, form: int = -1) -> Piece:
    """The same elements, with every loop running upwards in `form`."""
    for loop, step in enumerate(piece.steps):
        if step[form] < 0:
            piece = _reversed(piece, loop)
    return piece


@lru_cache(maxsize=16)
def _ascending_pieces(shape: Shape, placement: Placement) -> list[Piece]:
    return [ascending(piece) for piece in cut_into_pieces(shape, [placement])]


def find_index(shape: Shape, placement: Placement, width: int, position: int) -> Shape | None:
    """The logical index of an element of `width` that covers `position`, if there is one."""
    for piece in _ascending_pieces(shape, placement):
        loops = sorted(zip(piece.counts, piece.steps, strict=True), key=lambda loop: -loop[1][-1])
        for forms in _reach(piece.origin, loops, position, width):
            return forms[:-1]
    return None


def _reach(at: Shape, loops: list[tuple[int, Shape]], position: int, width: int) -> Iterator[Shape]:
    """Search the loops, widest stride first. Only interleaved strides leave more than one choice."""
    left = position - at[-1]
    if not loops:
        if 0 <= left < width:
            yield at
        return
    (count, step), inner = loops[0], loops[1:]
    inner_reach = sum((each - 1) * steps[-1] for each, steps in inner) + width - 1
    stride = step[-1]
    choices = (
        range(max(-((inner_reach - left) // stride), 0), min(left // stride + 1, count)) if stride else [0]
    )
    for choice in choices:
        moved = tuple(value + choice * each for value, each in zip(at, step, strict=True))
        yield from _reach(moved, inner, position, width)


def same_positions(shape: Shape, first: Placement, second: Placement) -> bool:
    """Whether both placements give every index of `shape` the same position."""
    if first == second or not all(shape):
        return True
    # Most unequal pairs differ at a corner or at the middle, which spares the walk.
    probes = [[length - 1 for length in shape], [length // 2 for length in shape], [1 % n for n in shape]]
    if any(first.position(shape, index) != second.position(shape, index) for index in probes):
        return False
    return all(
        origin[-1] == origin[-2]
        and all(count == 1 or step[-1] == step[-2] for count, step in zip(counts, steps, strict=True))
        for origin, counts, steps in cut_into_pieces(shape, [first, second])
    )
