"""A GELU that works on (8, 1024) and fails on (3, 4, 224, 224): find out why, and repair it."""

import numpy as np

from npulayout import tiling

CHIP = "910B3"


def gelu(x):
    x = x.astype(np.float32)
    return 0.5 * x * (1 + np.tanh(0.7978846 * (x + 0.044715 * x * x * x)))


def whole_shares(length, cores=8):
    """The author's tiling: equal shares, and no loop inside a core."""
    return {"formerNum": 0, "tailNum": cores, "formerLength": 0, "tailLength": length // cores}


for shape in ((8, 1024), (3, 4, 224, 224)):
    x = np.random.default_rng(0).standard_normal(shape).astype(np.float16)
    report = tiling.check(whole_shares(x.size), shape, x.dtype, CHIP)
    print(shape, "passes" if report.ok else f"fails. {report.findings[0].message}")

plan = tiling.plan(x.shape, x.dtype, CHIP, cores=8, temps=2)
print("Repaired:", plan.fields)
print("Wrong elements in simulation:", tiling.simulate(gelu, x, plan).wrong_elements)
print("Files to write:", ", ".join(tiling.emit(plan, "GeluCustom")))
