"""The cheapest set of operators to run in one blocked format: a minimum cut of a hypergraph."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import networkx as nx
from networkx.algorithms.flow import boykov_kolmogorov

_BLOCKED, _OTHER = "blocked", "other"


@dataclass(slots=True)
class Net:
    """A tensor. It costs `weight`, once, unless all the operators on it are on the same side."""

    weight: int
    free: set[int]
    has_blocked: bool
    has_other: bool


def minimum_cut(nets: Sequence[Net]) -> tuple[set[int], int]:
    """The free operators on the blocked side, and the cost. A tie goes to the blocked side."""
    blocked = _settle_clear_cases(nets)
    cost = sum(net.weight for net in nets if net.has_blocked and net.has_other)
    undecided = [net for net in nets if net.free and not (net.has_blocked and net.has_other)]
    for region in regions([net.free for net in undecided]):
        # Numbering the operators afresh lets repeated blocks, and the trials of changes, share a result.
        part = [undecided[at] for at in region]
        nodes = sorted({node for net in part for node in net.free})
        number = {node: at for at, node in enumerate(nodes)}
        inside, value = _flow_cut(
            tuple(
                (n.weight, frozenset(map(number.__getitem__, n.free)), n.has_blocked, n.has_other)
                for n in part
            )
        )
        blocked.update(nodes[at] for at in inside)
        cost += value
    return blocked, cost


def regions(tensors: Sequence[Collection[int]]) -> Iterator[list[int]]:
    """Given each tensor's free operators, the groups of tensors that they tie together, by position."""
    touching: dict[int, list[int]] = {}
    for at, nodes in enumerate(tensors):
        for node in nodes:
            touching.setdefault(node, []).append(at)
    seen: set[int] = set()
    for start, nodes in enumerate(tensors):
        if start in seen or not nodes:
            continue
        seen.add(start)
        region = [start]
        for at in region:
            for node in tensors[at]:
                fresh = [other for other in touching.pop(node, ()) if other not in seen]
                seen.update(fresh)
                region += fresh
        yield region


def _settle_clear_cases(nets: Sequence[Net]) -> set[int]:
    """Place each operator whose sure gain on one side outweighs all that it could lose there.

    This keeps the optimum, and leaves the far slower flow algorithm little of a real model.
    """
    touching: dict[int, list[Net]] = {}
    for net in nets:
        for node in net.free:
            touching.setdefault(node, []).append(net)
    blocked: set[int] = set()
    pending = list(touching)
    while pending:
        node = pending.pop()
        side = _clear_side(touching[node]) if node in touching else None
        if side is None:
            continue
        if side:
            blocked.add(node)
        for net in touching.pop(node):
            net.free.discard(node)
            if len(net.free) == 1 or not (net.has_blocked if side else net.has_other):
                pending += net.free
            net.has_blocked |= side
            net.has_other |= not side
    return blocked


def _clear_side(nets: list[Net]) -> bool | None:
    least_gain = most_gain = 0
    for net in nets:
        alone = len(net.free) == 1
        if net.has_blocked and not net.has_other:
            least_gain += net.weight * alone
            most_gain += net.weight
        elif net.has_other and not net.has_blocked:
            least_gain -= net.weight
            most_gain -= net.weight * alone
        elif not net.has_blocked and not alone:
            least_gain -= net.weight
            most_gain += net.weight
    return True if least_gain >= 0 else False if most_gain < 0 else None


@lru_cache(maxsize=4096)
def _flow_cut(nets: tuple[tuple[int, frozenset[int], bool, bool], ...]) -> tuple[tuple[int, ...], int]:
    """Lawler's construction: every way through a net passes its one arc of limited capacity."""
    network: nx.DiGraph[object] = nx.DiGraph()
    network.add_nodes_from((_BLOCKED, _OTHER))
    capacities: Counter[tuple[object, object]] = Counter()
    for number, (weight, free, has_blocked, has_other) in enumerate(nets):
        tails: list[object] = [_BLOCKED] if has_blocked else list(free)
        heads: list[object] = [_OTHER] if has_other else list(free)
        if len(free) + has_blocked + has_other == 2:
            capacities.update({(tail, head): weight for tail in tails for head in heads if tail != head})
            continue
        entry = tails[0] if len(tails) == 1 else ("entry", number)
        way_out = heads[0] if len(heads) == 1 else ("exit", number)
        capacities[entry, way_out] += weight
        network.add_edges_from((tail, entry) for tail in tails if tail != entry)
        network.add_edges_from((way_out, head) for head in heads if head != way_out)
    network.add_weighted_edges_from(((*arc, limit) for arc, limit in capacities.items()), weight="capacity")
    value, (source_side, _) = nx.minimum_cut(network, _BLOCKED, _OTHER, flow_func=boykov_kolmogorov)
    return tuple(node for node in source_side if isinstance(node, int)), int(value)
