import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import npulayout as nl
from npulayout import tiling

SIZES = {"float16": 2, "bfloat16": 2, "float32": 4, "int8": 1, "int4": 0.5}
sides = st.integers(1, 700)


@settings(max_examples=150)
@given(
    sides,
    st.integers(1, 20000),
    sides,
    st.sampled_from(list(SIZES)),
    st.sampled_from(tiling.CHIPS),
    st.booleans(),
)
def test_blocks_fit_every_memory_and_parts_cover_c(m, k, n, dtype, chip, bias):
    plan = tiling.plan_matmul(m=m, k=k, n=n, dtype=dtype, chip=chip, bias=bias)
    f, size = plan.fields, SIZES[dtype]
    a, b = f["baseM"] * f["baseK"] * size, f["baseN"] * f["baseK"] * size
    assert a * f["dbL0A"] <= chip.l0a_bytes
    assert b * f["dbL0B"] <= chip.l0b_bytes
    assert f["baseM"] * f["baseN"] * 4 * f["dbL0C"] <= chip.l0c_bytes
    assert a * f["depthA1"] + b * f["depthB1"] + bias * f["baseN"] * 4 <= chip.l1_bytes
    assert f["baseM"] % 16 == f["baseN"] % 16 == f["baseK"] % 16 == f["baseK"] * size % 32 == 0
    assert plan.block_dim <= chip.cube_cores

    visits = np.zeros((m, n), np.int8)
    for _, rows, columns in plan.parts():
        assert rows and columns
        visits[rows.start : rows.stop, columns.start : columns.stop] += 1
    assert (visits == 1).all()
    assert tiling.check(f, (m, n), dtype, chip).findings == ()


def test_a_large_float16_product_gets_the_blocks_that_the_vendor_suggests():
    fields = tiling.plan_matmul(m=4096, k=4096, n=4096, dtype="float16", chip="910B3").fields
    assert [fields[name] for name in ("baseM", "baseN", "baseK", "usedCoreNum")] == [128, 256, 64, 20]


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({"baseK": 128}, "cube-overflow", "131072 bytes of L0B"),
        ({"dbL0C": 2}, "cube-overflow", "of L0C"),
        ({"stepKa": 20, "depthA1": 40}, "cube-overflow", "of L1"),
        ({"baseM": 100}, "misaligned", "baseM is 100"),
        ({"usedCoreNum": 19}, "gap", "never computed"),
        ({"usedCoreNum": 40}, "block-dim", "20 cube cores"),
        ({"depthB1": 3}, "cube-depth", "depthB1 is 3"),
        ({"M": 4000}, "shape-mismatch", "4096"),
    ],
)
def test_planted_faults(changes, kind, words):
    fields = tiling.plan_matmul(m=4096, k=4096, n=4096, dtype="float16", chip="910B3").fields
    report = tiling.check(fields | changes, (4096, 4096), "float16", "910B3")
    assert not report.ok
    assert any(each.kind == kind and words in each.message for each in report.findings)


def test_missed_elements_are_those_of_the_cores_left_out():
    plan = tiling.plan_matmul(m=1000, k=64, n=900, dtype="float16", chip="910B3")
    for cores in range(1, plan.block_dim):
        lost = sum(len(rows) * len(columns) for core, rows, columns in plan.parts() if core >= cores)
        report = tiling.check(plan.fields | {"usedCoreNum": cores}, (1000, 900), "float16", "910B3")
        assert report.missed_elements == lost


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"m": 0}, "at least 1"),
        ({"dtype": "int64"}, "does not multiply"),
        ({"chip": tiling.Chip("tiny", 1, 4096, l0a_bytes=64)}, "1024 bytes of L0A"),
    ],
)
def test_impossible_requests(changes, words):
    with pytest.raises(nl.Error, match=words):
        tiling.plan_matmul(**{"m": 64, "k": 64, "n": 64, "dtype": "float16", "chip": "910B3"} | changes)
