"""Chooses a format for each free operator, so that conversions move the fewest bytes.

Every conversion goes to or from the plain format, so a tensor costs one conversion for each blocked format
that some of its operators use and others do not. The total thus splits into one minimum cut per blocked
format. Where two cuts claim the same operator, a bounded search settles it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from npulayout.graph.estimate.cut import Net, minimum_cut, regions
from npulayout.graph.estimate.tensors import PLAIN

Choices = Mapping[int, frozenset[str]]
Claim = tuple[int, str]

# The search of one region may visit this many tensors in all.
_SEARCH_BUDGET = 10_000


@dataclass(frozen=True, slots=True)
class Link:
    """A tensor: the formats that are fixed on it, its free operators, and the cost of each conversion."""

    fixed: frozenset[str]
    free: frozenset[int]
    weights: Mapping[str, int]

    def converted(self, chosen: Mapping[int, str]) -> frozenset[str]:
        """The blocked formats that it is converted to or from."""
        used = self.fixed.union(chosen.get(node, PLAIN) for node in self.free)
        return used - {PLAIN} if len(used) > 1 else frozenset()


class Solution(NamedTuple):
    chosen: dict[int, str]
    """The operators that are not plain."""
    optimal: bool


def total_cost(links: Iterable[Link], chosen: Mapping[int, str]) -> int:
    return sum(link.weights[format] for link in links for format in link.converted(chosen))


def solve(links: Sequence[Link], choices: Choices) -> Solution:
    chosen: dict[int, str] = {}
    optimal = True
    for region in regions([link.free for link in links]):
        part = _solve_region([links[at] for at in region], choices)
        chosen.update(part.chosen)
        optimal &= part.optimal
    return Solution(chosen, optimal)


def _solve_region(links: list[Link], choices: Choices) -> Solution:
    """Branch and bound. Independent cuts give the bound; taking the formats in turn gives a valid answer."""
    formats = sorted({format for link in links for format in link.fixed} - {PLAIN})
    best: dict[int, str] = {}
    best_cost: int | None = None
    branches: list[tuple[int, frozenset[Claim]]] = [(0, frozenset())]
    for _ in range(max(_SEARCH_BUDGET // len(links), 1)):
        if not branches:
            break
        banned = branches.pop()[1]
        cuts = {format: _cut(links, choices, format, banned) for format in formats}
        bound = sum(cost for _, cost in cuts.values())
        chosen, cost, disputes = _in_turn(links, choices, cuts, banned)
        if best_cost is None or cost < best_cost:
            best, best_cost = chosen, cost
        branches += [(bound, banned | {claim}) for claim in disputes]
        branches = [branch for branch in branches if branch[0] < best_cost]
    return Solution(best, not branches)


def _in_turn(
    links: list[Link], choices: Choices, cuts: dict[str, tuple[set[int], int]], banned: frozenset[Claim]
) -> tuple[dict[int, str], int, list[Claim]]:
    """Give each format what earlier ones left. Also returns the cost, and the two claims of a dispute."""
    chosen: dict[int, str] = {}
    disputes: list[Claim] = []
    total = 0
    for format, (claimed, cost) in cuts.items():
        if taken := claimed.intersection(chosen):
            ideal = cost
            claimed, cost = _cut(links, choices, format, banned.union((node, format) for node in chosen))
            if cost > ideal and not disputes:
                node = min(taken)
                disputes = [(node, format), (node, chosen[node])]
        chosen.update(dict.fromkeys(claimed, format))
        total += cost
    return chosen, total, disputes


def _cut(links: list[Link], choices: Choices, format: str, banned: frozenset[Claim]) -> tuple[set[int], int]:
    nets = []
    for link in links:
        free = {node for node in link.free if format in choices[node] and (node, format) not in banned}
        has_blocked = format in link.fixed
        if free or has_blocked:
            has_other = len(link.fixed) > has_blocked or len(free) < len(link.free)
            nets.append(Net(link.weights[format], free, has_blocked, has_other))
    return minimum_cut(nets)
