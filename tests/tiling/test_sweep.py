import pytest

import npulayout as nl
from npulayout import tiling


def test_the_legacy_formula_fails_exactly_where_the_remainder_is_small():
    lengths, core_counts = range(16, 16 * 200, 16), (8, 17, 48)
    result = tiling.sweep("former_tail_legacy", lengths, "float16", "910B1", cores=core_counts)
    losing = [(n, cores) for n in lengths for cores in core_counts if 0 < n // 16 % cores * 16 < cores]
    assert (result.checked, result.counts) == (len(lengths) * 3, {"gap": len(losing)})
    assert (result.smallest.length, result.smallest.cores) == losing[0]
    assert result.smallest.missed_elements == 16


def test_the_smallest_is_found_whatever_the_order():
    result = tiling.sweep("former_tail", [10**7, 196353, 196352], ["float16", "float32"], "910B3", cores=[8])
    assert (result.smallest.length, result.smallest.dtype) == (196352, "float32")
    assert (result.failed, result.ok) == (5, False)


@pytest.mark.parametrize(
    ("scheme", "options"),
    [
        *[
            (name, {})
            for name in ("tail_tile", "double_buffer", "former_tail_with_tail_tile", "main_tile_first")
        ],
        ("big-small-core", {}),
        ("softmax_rows", {"columns": 64}),
        ("broadcast_2d", {"columns": 48}),
    ],
)
def test_sound_schemes_pass(scheme, options):
    result = tiling.sweep(
        scheme, range(1, 90000, 307), ["float16", "int32"], "910B3", cores=[1, 8], **options
    )
    assert result.ok
    assert result.smallest is None
    assert result.checked + result.skipped == 294 * 4


def test_unsound_schemes_fail():
    assert set(tiling.sweep("even", range(1, 300), "float16", "910B3", cores=8).counts) == {
        "gap",
        "misaligned",
    }
    odd_row = tiling.sweep("broadcast_2d", range(16, 40), "float16", "910B3", cores=8, columns=32, axis=1)
    assert (odd_row.smallest.length, odd_row.smallest.missed_elements) == (17, 32)


def test_a_rule_of_ones_own():
    def rule(length, dtype, cores):
        block = 32 // dtype.itemsize
        return {"blockLength": length // cores // block * block}

    result = tiling.sweep(rule, range(128, 1000), "float16", "910B3", cores=8)
    assert (result.smallest.length, result.smallest.fields) == (129, {"blockLength": 16})


def test_our_planner_as_the_rule():
    def rule(length, dtype, cores):
        return tiling.plan(length, dtype, "310P3", cores=cores).fields

    assert tiling.sweep(rule, range(1, 300), ["int8", "float32"], "310P3", cores=[1, 7]).ok


def test_a_rule_that_crashes_or_goes_negative_fails_that_case():
    result = tiling.sweep(
        lambda n, _, cores: {"blockLength": 64 // (n - 16) * 4}, [15, 16, 32], "float16", "910B3", cores=2
    )
    assert {kind: case.length for kind, case in result.smallest_by_kind.items()} == {
        "bad-field": 15,
        "crash": 16,
    }


@pytest.mark.parametrize(
    ("scheme", "lengths", "words"),
    [
        ("former_tale", [1], "Did you mean former_tail"),
        ("even", [], "from 1 to"),
        ("even", range(1, 10**30), "from 1 to"),
        ("even", [0], "at least 1"),
        ("softmax_rows", [1], "columns"),
        ("tail_tile", [16], "nothing was checked"),
    ],
)
def test_impossible_sweeps(scheme, lengths, words):
    with pytest.raises(nl.Error, match=words):
        tiling.sweep(scheme, lengths, "float16", "910B3")


def test_a_rule_with_other_parameters_is_refused():
    with pytest.raises(nl.Error, match="length, dtype and cores"):
        tiling.sweep(lambda length: {}, [16], "float16", "910B3")
