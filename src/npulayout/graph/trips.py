"""Round trips: a tensor leaves a blocked format or a type, and is soon converted back."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from npulayout.core.dtypes import DTYPES, bits
from npulayout.graph.flow import Flow, conversion_kind, is_blocked
from npulayout.graph.operands import Sides

MOST_BETWEEN = 8
_MOST_VISITS = 64


class Trip(NamedTuple):
    """Positions in a Flow."""

    leaves: int
    between: tuple[int, ...]
    returns: int
    reblocks: bool


def find_trips(flow: Flow, sides: Mapping[int, Sides]) -> Iterator[Trip]:
    """For each conversion in `sides` that undoes an earlier one, the shortest way from that one."""
    for position, (source, target) in sides.items():
        kind = conversion_kind(flow.operators[position].type)
        can_return = source.dtype != target.dtype if kind == "cast" else is_blocked(target.format)
        if can_return and (trip := _search_back(flow, sides, position, kind)):
            yield trip


def _search_back(flow: Flow, sides: Mapping[int, Sides], returns: int, kind: str | None) -> Trip | None:
    paths: deque[tuple[int, ...]] = deque([(returns,)])
    seen = {returns}
    while paths:
        path = paths.popleft()
        for position in flow.producers[path[0]]:
            if position in seen:
                continue
            if len(seen) > _MOST_VISITS:
                return None
            seen.add(position)
            if conversion_kind(flow.operators[position].type) == kind:
                if _undoes(kind, sides[position], sides[returns], adjacent=len(path) == 1):
                    before, after = sides[position][0].shape, sides[returns][1].shape
                    reblocks = kind != "cast" and bool(before and after and before[-1] != after[-1])
                    return Trip(position, path[:-1], returns, reblocks)
            elif len(path) <= MOST_BETWEEN:
                paths.append((position, *path))
    return None


def _undoes(kind: str | None, first: Sides, second: Sides, adjacent: bool) -> bool:
    if kind != "cast":
        return first[0].format == second[1].format and not is_blocked(first[1].format)
    if (first[0].dtype, first[1].dtype) != (second[1].dtype, second[0].dtype):
        return False
    # Narrowing, computing and widening again is mixed precision at work, and no waste.
    widths = [bits(DTYPES[side.dtype]) for side in first if side.dtype and side.dtype in DTYPES]
    return adjacent or (len(widths) == 2 and widths[0] < widths[1])
