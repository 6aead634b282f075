"""The cheapest set of operators to run in one blocked format: a minimum cut of a hypergraph."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    if not undecided:
        return blocked, cost
    value, (source_side, _) = nx.minimum_cut(
        _network(undecided), _BLOCKED, _OTHER, flow_func=boykov_kolmogorov
    )
    return blocked | {node for node in source_side if isinstance(node, int)}, cost + int(value)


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


def _network(nets: Sequence[Net]) -> "nx.DiGraph[object]":
    """Lawler's construction: every way through a net passes its one arc of limited capacity."""
    network: nx.DiGraph[object] = nx.DiGraph()
    network.add_nodes_from((_BLOCKED, _OTHER))
    for number, net in enumerate(nets):
        entry = _BLOCKED if net.has_blocked else ("entry", number)
        way_out = _OTHER if net.has_other else ("exit", number)
        network.add_edge(entry, way_out, capacity=net.weight)
        if not net.has_blocked:
            network.add_edges_from((node, entry) for node in net.free)
        if not net.has_other:
            network.add_edges_from((way_out, node) for node in net.free)
    return network
