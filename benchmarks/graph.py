"""The time of `graph` on large ONNX models, and its growth with the rows of a profile."""

import argparse
import csv
import random
import tempfile
import time
from pathlib import Path

from npulayout.graph import find_conversions
from support.graphs import node, profile_rows, write_csv, write_onnx, write_random_onnx


def residual_network(path, count):
    """The skip connections tie nearly all the free operators into one problem."""
    nodes, last = [], "x"
    for block in range(count // 5):
        activation = "Relu" if block % 10 else f"Custom{block // 10 % 8}"
        nodes += [
            node("Conv", f"{last} w", f"a{block}"),
            node(activation, f"a{block}", f"b{block}"),
            node("Conv", f"b{block} w", f"c{block}"),
            node("Add", f"c{block} {last}", f"d{block}"),
            node("Relu", f"d{block}", last := f"e{block}"),
        ]
    return write_onnx(path, nodes, {"x": (1, 20, 56, 56)}, last, {"w": (20, 20, 1, 1)})


def transformer(path, count):
    """Each layer computes a Reshape's shape from a Shape, as exporters write it."""
    nodes, last = [node("Constant", "", "order", value_ints=[0, 1, 2])], "x"
    for layer in range(count // 10):
        a, b, c, d, e, f, g, h, i, out = (f"{letter}{layer}" for letter in "abcdefghij")
        nodes += [
            *(node("MatMul", f"{last} w", a), node("Shape", a, b), node("Gather", f"{b} order", c)),
            *(node("Reshape", f"{a} {c}", d), node("Transpose", d, e, perm=[0, 2, 1])),
            *(node("MatMul", f"{d} {e}", f), node("Softmax", f, g), node("MatMul", f"{g} {a}", h)),
            *(node("Add", f"{h} {last}", i), node("LayerNormalization", f"{i} gain", out)),
        ]
        last = out
    return write_onnx(path, nodes, {"x": (1, 128, 384)}, last, {"w": (384, 384), "gain": (384,)})


def tangle(path, count):
    """Random wiring on which three formats compete: the worst case for the solver."""
    kinds = ["Conv", "MatMul", "LRN", "Custom", *["Relu", "Add"] * 4]
    return write_random_onnx(path, random.Random(0), count, kinds, reach=8)


def profile(path, rows):
    """Steps of 1000 kernels, of which 2 in 5 are conversions."""
    step = []
    for layer in range(200):
        plain, blocked = ("NCHW", (8, 64, layer + 1, 7)), ("NC1HWC0", (8, 4, layer + 1, 7, 16))
        step += [
            (f"trans_TransData_{2 * layer}", "TransData", 12.5, [plain], [blocked]),
            (f"Conv2D{layer}", "Conv2D", 80.25, [blocked], [blocked]),
            (f"trans_TransData_{2 * layer + 1}", "TransData", 11.0, [blocked], [plain]),
            ("aclnnRelu_Relu_Relu", "Relu", 6.75, [plain], [plain]),
            ("aclnnMul_Mul_Mul", "Mul", 4.5, [plain, plain], [plain]),
        ]
    return write_csv(path, profile_rows(step * (rows // len(step))))


def timed(call, *arguments, **keywords):
    begin = time.perf_counter()
    result = call(*arguments, **keywords)
    return time.perf_counter() - begin, result


def split_into_cells(path):
    with open(path, newline="") as file:
        return sum(1 for _ in csv.reader(file))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it runs")
    nodes, sizes = (500, (2000, 20_000)) if parser.parse_args().quick else (10_000, (100_000, 1_000_000))
    with tempfile.TemporaryDirectory() as folder:
        print(f"ONNX models of {nodes} nodes, with the ranking of changes (target: 10 s for 10000)")
        for build in (residual_network, transformer, tangle):
            seconds, report = timed(find_conversions, build(Path(folder, "m.onnx"), nodes), chip="310")
            outcome = f"{report.transdata_count} TransData, {len(report.changes)} changes"
            print(f"  {build.__name__:17} {seconds:6.2f} s  {outcome}, proved optimal: {report.optimal}")
        print("Profiles (target: linear time)")
        per_row = []
        for rows in sizes:
            path = profile(Path(folder, "kernel_details.csv"), rows)
            seconds, report = timed(find_conversions, path)
            assert report.transdata_count == 2 * rows // 5
            ratio = seconds / timed(split_into_cells, path)[0]
            print(f"  {rows:8} rows {seconds:6.2f} s  {ratio:.1f} times the time of csv.reader alone")
            per_row.append(seconds / rows)
        print(f"  time per row, large over small: {per_row[1] / per_row[0]:.2f}")


if __name__ == "__main__":
    main()
