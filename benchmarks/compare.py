"""`compare` on two large files, against the same metrics in plain NumPy.

The targets, for two files of 1 GB: under 200 MB allocated, and at least twice as fast. Plain NumPy needs
about 12 times the size of one file in memory.
"""

import argparse
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

from benchmarks.timing import interleaved
from npulayout.analysis.compare import compare
from support.metrics import plain_metrics, reported_metrics


def write_files(folder, rows):
    """A golden ReLU map; a copy within tolerance; and one in which nearly half the elements are not."""
    rng = np.random.default_rng(0)
    paths = {name: folder / f"{name}.npy" for name in ("golden", "passing", "failing")}
    files = {
        name: np.lib.format.open_memmap(path, "w+", np.float32, (rows, 64, 128, 128))
        for name, path in paths.items()
    }
    for row in range(rows):
        values, noise = rng.standard_normal((2, 64, 128, 128), np.float32)
        golden = np.maximum(values, 0)
        for name, size in (("golden", 0), ("passing", 1e-6), ("failing", 1e-2)):
            files[name][row] = golden * (1 + size * noise)
    return paths


def with_peak(call):
    """The result, and the most memory that was allocated at once. Mapped files are not allocated."""
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(name, actual, golden, rounds):
    rivals = {
        "compare": lambda: compare(actual, golden),
        "numpy": lambda: plain_metrics(np.load(actual, mmap_mode="r"), np.load(golden, mmap_mode="r")),
    }
    (result, ours), (expected, theirs) = map(with_peak, rivals.values())
    if result.passed != (name == "passing"):
        raise SystemExit(f"The {name} case gave: {result.summary}")
    for metric, value in expected.items():
        np.testing.assert_allclose(reported_metrics(result)[metric], value, 1e-6, 1e-13, err_msg=metric)
    seconds = interleaved(rivals, rounds=rounds)
    print(
        f"{name:<8} {seconds['numpy'] / seconds['compare']:.1f} times as fast as NumPy "
        f"({seconds['compare']:.2f} s against {seconds['numpy']:.2f} s), "
        f"{ours / 1e6:.1f} MB allocated against {theirs / 1e6:.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a smoke run on small files")
    parser.add_argument("--megabytes", type=int, default=1024, help="the size of each file")
    arguments = parser.parse_args()
    rows = max((16 if arguments.quick else arguments.megabytes) // 4, 1)
    print(f"Two float32 files of {4 * rows} MiB")
    with tempfile.TemporaryDirectory() as folder:
        paths = write_files(Path(folder), rows)
        for name in ("passing", "failing"):
            measure(name, paths[name], paths["golden"], rounds=1 if arguments.quick or rows > 64 else 3)


if __name__ == "__main__":
    main()
