"""sail.Tensor on the simulator, with checking on: syncs, scaling, and many small copies."""

import argparse
import functools

import numpy as np

from benchmarks.timing import interleaved
from npulayout import sail
from npulayout.device import Simulator

TOKEN = 128


def report(name, ratio, target, met):
    print(f"{name:<58} {ratio:6.2f}x   target {target}: {'met' if met else 'MISSED'}")


def syncs(handle, nbytes, rounds):
    source = np.random.default_rng(0).integers(0, 256, nbytes, np.uint8)
    target, tensor = source.copy(), sail.Tensor(handle, source)
    tensor.sync_s2d()
    rivals = {"sync_s2d": tensor.sync_s2d, "sync_d2s": tensor.sync_d2s}
    seconds = interleaved({"memcpy": lambda: np.copyto(target, source), **rivals}, rounds)
    for name in rivals:
        ratio = seconds[name] / seconds["memcpy"]
        report(f"{name} of {nbytes >> 20} MiB, time over memcpy's", ratio, "<= 1.3", ratio <= 1.3)


def scaling(handle, shape, rounds):
    data, scale = np.random.default_rng(0).normal(size=shape).astype(np.float32), np.float32(37.3)
    tensor, expected = sail.Tensor(handle, shape, sail.BM_INT8, True, True), np.empty(shape, np.int8)

    def with_numpy():
        expected[...] = np.clip(np.rint(data * scale), -128, 127)

    seconds = interleaved({"numpy": with_numpy, "sail": lambda: tensor.scale_from(data, scale)}, rounds)
    np.testing.assert_array_equal(tensor.asnumpy(), expected)
    ratio = seconds["numpy"] / seconds["sail"]
    report(f"scale_from to int8 {shape}, speed over NumPy's", ratio, ">= 3", ratio >= 3)


def fill_cache(handle, slots):
    """Copy one token into every other slot, so that no two written ranges ever join."""
    cache = sail.Tensor(handle, [2 * len(slots), TOKEN], sail.BM_INT8, True, True)
    token = sail.Tensor(handle, np.ones(TOKEN, np.int8), False)
    for slot in slots:
        cache.sync_d2d(token, 0, 2 * slot * TOKEN, TOKEN)


def small_copies(handle, count):
    for name, order in (("in order", np.arange), ("shuffled", np.random.default_rng(0).permutation)):
        few, many = (functools.partial(fill_cache, handle, order(n).tolist()) for n in (count // 10, count))
        seconds = interleaved({"few": few, "many": many}, rounds=3)
        ratio = seconds["many"] / seconds["few"] / 10
        report(f"{count} copies {name}, time each over that of {count // 10}", ratio, "<= 1.5", ratio <= 1.5)
    print(f"{'one small copy':<58} {seconds['many'] / count * 1e6:6.2f} us")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a smoke run on small sizes")
    quick = parser.parse_args().quick
    handle, rounds = sail.Handle(0, Simulator(), strict=True), 3 if quick else 15
    syncs(handle, (8 if quick else 64) << 20, rounds)
    for shape in [(1, 3, 640, 640)] if quick else [(1, 3, 224, 224), (1, 3, 640, 640), (8, 3, 640, 640)]:
        scaling(handle, shape, rounds)
    small_copies(handle, 5_000 if quick else 100_000)


if __name__ == "__main__":
    main()
