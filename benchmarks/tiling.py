"""Planning and checking take the same time at any tensor size, and a sweep of 100,000 lengths is quick."""

import argparse
import time
from functools import partial

from benchmarks.timing import interleaved
from npulayout import tiling

CHIP = "910B1"
SIDES = (1 << 8, 1 << 14, 1 << 24)


def by_size(rounds):
    def checking(side):
        fields = tiling.plan((side, side), "float16", CHIP).fields
        return partial(tiling.check, fields, (side, side), "float16", CHIP)

    jobs = {
        "plan": lambda side: partial(tiling.plan, (side, side), "float16", CHIP),
        "plan, softmax": lambda side: partial(
            tiling.plan, (side * side >> 8, 256), "float16", CHIP, op="softmax"
        ),
        "plan_matmul": lambda side: partial(
            tiling.plan_matmul, m=side, k=side, n=side, dtype="float16", chip=CHIP
        ),
        "check": checking,
    }
    print(f"{'microseconds':<16}" + "".join(f"{side * side:>10.0e}" for side in SIDES) + "  largest/middle")
    for name, job in jobs.items():
        seconds = list(interleaved({str(side): job(side) for side in SIDES}, rounds=rounds).values())
        print(
            f"{name:<16}"
            + "".join(f"{each * 1e6:>10.1f}" for each in seconds)
            + f"{seconds[2] / seconds[1]:>16.2f}"
        )


def whole_blocks(length, dtype, cores):
    block = 32 // dtype.itemsize
    return {"blockLength": -(-length // (block * cores)) * block}


def sweeps(count):
    print(f"\n{f'sweep of {count} lengths':<28}{'seconds':>10}{'on CPU':>10}{'failed':>10}")
    for scheme in ("former_tail_legacy", "former_tail_with_tail_tile", "big_small_core", whole_blocks):
        wall, cpu = time.perf_counter(), time.process_time()
        result = tiling.sweep(scheme, range(1, count + 1), "float16", CHIP)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        name = "a Python function" if callable(scheme) else scheme
        print(f"{name:<28}{wall:>10.2f}{cpu:>10.2f}{result.failed:>10}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a smoke run of a few seconds")
    quick = parser.parse_args().quick
    by_size(rounds=2 if quick else 7)
    sweeps(2000 if quick else 100_000)


if __name__ == "__main__":
    main()
