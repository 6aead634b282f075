"""The solver against brute force, with a cost that is worked out here from the formats' definitions."""

import itertools
import math
import random

import onnx
import pytest

from npulayout.graph import find_conversions
from npulayout.graph.estimate import solver
from npulayout.graph.estimate.solver import Link, solve
from support.graphs import write_random_onnx

SHAPE = (1, 20, 6, 6)
STORED = {"ND": SHAPE, "NC1HWC0": (1, 2, 6, 6, 16), "FRACTAL_NZ": (1, 20, 1, 1, 16, 16)}
MOVED = {name: 2 * (math.prod(SHAPE) + math.prod(shape)) for name, shape in STORED.items()}


def tensor_cost(used, weights):
    return sum(weights[each] for each in used - {"ND"}) if len(used) > 1 else 0


def brute_force(path, matrix_format):
    graph = onnx.load(path, load_external_data=False).graph
    fixed = {"Conv": ["NC1HWC0"], "MatMul": [matrix_format], "Custom": ["ND"]}
    costs = []
    for formats in itertools.product(*(fixed.get(node.op_type, STORED) for node in graph.node)):
        used = {"x": {"ND"}, graph.output[0].name: {"ND"}}
        for node, format in zip(graph.node, formats, strict=True):
            for name in {*node.input, *node.output} - {"filter", "matrix"}:
                used.setdefault(name, set()).add(format)
        costs.append(sum(tensor_cost(each, MOVED) for each in used.values()))
    return min(costs)


@pytest.mark.parametrize(("chip", "matrix_format"), [("910B3", "ND"), ("310", "FRACTAL_NZ")])
@pytest.mark.parametrize("seed", range(30))
def test_the_estimate_is_the_optimum(tmp_path, chip, matrix_format, seed):
    kinds = ["Conv", "Conv", "MatMul", "Custom", "Relu", "Add"]
    path = write_random_onnx(tmp_path / "m.onnx", random.Random(seed), 10, kinds)
    report = find_conversions(path, chip=chip)
    assert report.optimal and report.transdata_bytes == brute_force(path, matrix_format)


@pytest.mark.parametrize("seed", range(15))
def test_each_change_saves_what_it_says(tmp_path, seed):
    kinds = ["Conv", "Conv", "MatMul", "Custom", "Other", "Relu", "Add"]
    path = write_random_onnx(tmp_path / "m.onnx", random.Random(seed), 40, kinds)
    report = find_conversions(path, chip="310")
    savings = [each.bytes_saved for each in report.changes]
    assert savings and savings == sorted(savings, reverse=True)
    for change in report.changes:
        words = change.option.split()
        keyword = "op_formats" if words[0] == "--op-format" else "input_formats"
        tried = find_conversions(path, chip="310", **{keyword: dict(word.split("=") for word in words[1::2])})
        assert report.transdata_bytes - tried.transdata_bytes == change.bytes_saved
        assert report.transdata_count - tried.transdata_count == change.conversions_removed


def random_problem(generator, formats, count):
    choices = {
        node: frozenset(generator.sample(formats, generator.randint(1, len(formats))))
        for node in range(count)
    }
    links = [
        Link(
            frozenset(generator.sample(["ND", *formats], generator.choice([0, 0, 1, 1, 1, 2]))),
            frozenset(generator.sample(range(count), generator.randint(1, 3))),
            {each: generator.randint(1, 9) << 40 for each in formats},
        )
        for _ in range(2 * count)
    ]
    return links, choices


def cost(links, chosen):
    return sum(
        tensor_cost({*link.fixed, *(chosen.get(n, "ND") for n in link.free)}, link.weights) for link in links
    )


def least_cost(links, choices):
    options = itertools.product(*(["ND", *each] for each in choices.values()))
    return min(cost(links, dict(enumerate(each))) for each in options)


@pytest.mark.parametrize(("formats", "count"), [(["A"], 7), (["A", "B"], 5), (["A", "B", "C"], 4)])
def test_the_solver_is_exact_for_any_weights(formats, count):
    generator = random.Random(count)
    for _ in range(200):
        links, choices = random_problem(generator, formats, count)
        chosen, optimal = solve(links, choices)
        assert all(format in choices[node] for node, format in chosen.items())
        assert optimal and cost(links, chosen) == least_cost(links, choices)


def test_an_operator_that_two_formats_claim_is_settled_or_else_admitted(monkeypatch):
    links = [
        Link(frozenset("A"), frozenset({0}), {"A": 2, "B": 1}),
        Link(frozenset("B"), frozenset({0}), {"A": 1, "B": 9}),
    ]
    choices = {0: frozenset("AB")}
    assert solve(links, choices) == ({0: "B"}, True)
    monkeypatch.setattr(solver, "_SEARCH_BUDGET", 0)
    assert solve(links, choices) == ({0: "A"}, False)
