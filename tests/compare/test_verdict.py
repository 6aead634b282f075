"""Pass or fail, and the metrics."""

import math
import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import npulayout as nl
from npulayout.analysis.compare import compare
from support.metrics import plain_metrics, reported_metrics

FLOATS = [
    np.float64,
    np.float32,
    np.float16,
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e5m2,
]


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


@pytest.mark.parametrize("dtype", [*FLOATS, np.int8, np.int64, ml_dtypes.int4])
@pytest.mark.parametrize("shape", [(7,), (3, 40_000), (2, 37, 33, 31)])
def test_metrics_follow_their_definitions(dtype, shape):
    golden = np.maximum(noise(shape), -0.0) * 1.5 + (np.arange(shape[-1]) == 0)
    actual = (golden + 0.2 * noise(shape, 1)).astype(dtype)
    reported = reported_metrics(compare(actual, golden))
    for name, value in plain_metrics(actual, golden).items():
        assert reported[name] == pytest.approx(value, rel=1e-8), name


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("size", [1e-4, 1, 50])
def test_rounding_to_a_type_passes(dtype, size):
    golden = noise(5000) * size
    assert compare(golden.astype(dtype), golden).passed
    assert compare(golden, golden.astype(dtype)).passed


def test_one_wrong_element_fails_whatever_the_cosine():
    golden = noise((100, 1000)).astype(np.float32)
    actual = golden.copy()
    actual[70, 5] += 0.01
    result = compare(actual, golden)
    assert result.cosine > 0.9999999
    assert not result.passed and not result and result.mismatches == 1
    assert [each.index for each in result.worst] == [(70, 5)]


def test_small_values_are_not_passed_by_a_fixed_atol():
    golden = np.random.default_rng(0).uniform(1e-5, 2e-4, 1000).astype(np.float32)
    assert not compare(golden[::-1].astype(np.float16), golden).passed


def test_given_tolerances_are_used_as_given():
    actual, golden = np.float32([10.5, 0.25]), np.float32([10, 0])
    assert compare(actual, golden, rtol=0, atol=0.5).passed
    assert compare(actual, golden, rtol=0.025, atol=0.25).passed
    assert compare(actual, golden, rtol=0.05, atol=0).mismatches == 1
    assert compare(actual, golden, rtol=0, atol=0.2).mismatches == 2


@pytest.mark.parametrize("bad", [-1, math.nan, math.inf, "tight"])
def test_bad_tolerances_are_refused(bad):
    with pytest.raises(nl.Error, match="rtol must be"):
        compare([1.0], [1.0], rtol=bad)


@pytest.mark.parametrize(
    ("actual", "golden", "error"),
    [
        (np.int64([2**53 + 1]), np.int64([2**53]), 1),
        (np.int64([-(2**63)]), np.int64([-(2**63) + 3]), 3),
        (np.uint64([2**64 - 1]), np.uint64([2**64 - 2]), 1),
        (np.uint64([2**63 + 1]), np.int64([2**63 - 1]), 2),
        (np.int64([2**60 + 1]), np.float64([2**60]), 1),
        (np.int64([2**63 - 1]), np.int64([-(2**63)]), 2**64 - 1),
        (np.int8([127]), np.int8([-128]), 255),
        (np.uint8([0]), np.uint8([1]), 1),
        (np.array([True]), np.array([False]), 1),
    ],
)
def test_integers_are_compared_exactly(actual, golden, error):
    result = compare(actual, golden)
    assert not result.passed
    assert result.max_abs_error == float(error)
    assert (result.worst[0].actual, result.worst[0].abs_error) == (int(actual[0]), error)
    assert compare(actual, actual.copy()).passed


def test_nan_and_inf_are_counted():
    golden = np.float32([1, 2, np.nan, np.inf, np.inf, 6, np.nan])
    actual = np.float32([1.5, np.nan, np.nan, np.inf, -np.inf, 6, 7])
    result = compare(actual, golden)
    assert (result.mismatches, result.nonfinite_mismatches) == (4, 3)
    assert (result.actual.nan, result.actual.inf, result.golden.nan, result.golden.inf) == (2, 2, 2, 2)
    assert result.max_abs_error == math.inf and result.mean_abs_error == 0.25
    assert [each.index for each in result.worst] == [(1,), (4,), (6,), (0,)]


def test_matching_nan_agrees_but_is_mentioned():
    values = np.float16([np.nan, np.inf, 1])
    result = compare(values, values)
    assert result.passed and "1 NaN and 1 inf" in result.notes[0]


def test_all_nan_has_no_metrics():
    result = compare(np.full(9, np.nan), np.ones(9))
    assert result.mismatches == 9 and math.isnan(result.cosine) and math.isnan(result.rmse)


@pytest.mark.parametrize("shape", [(), (1,), (1, 1)])
def test_one_element(shape):
    result = compare(np.full(shape, 1.0), np.full(shape, -5.0))
    assert (result.cosine, result.max_abs_error, result.worst[0].index) == (-1, 6, (0,) * len(shape))


def test_zeros():
    zeros, ones = np.zeros(8), np.ones(8)
    both = compare(zeros, zeros)
    assert both.passed and (both.cosine, both.sqnr_db) == (1, math.inf) and "all zero" in both.notes[0]
    against_zeros = compare(ones, zeros)
    assert math.isnan(against_zeros.cosine) and math.isnan(against_zeros.max_relative_error)
    assert (against_zeros.relative_euclidean_distance, against_zeros.sqnr_db) == (math.inf, -math.inf)
    assert compare(zeros, ones).relative_euclidean_distance == 1


def test_empty_tensors_pass_and_say_so():
    result = compare(np.zeros((0, 3), np.float16), np.zeros((0, 3), np.float32))
    assert result.passed and result.max_abs_error == 0 and "empty" in result.notes[0]


@pytest.mark.parametrize("size", [1e-250, 1e250])
def test_extreme_magnitudes_keep_their_metrics(size):
    golden, actual = noise(500), noise(500) + noise(500, 1)
    usual, extreme = compare(actual, golden), compare(actual * size, golden * size)
    assert extreme.rmse == pytest.approx(usual.rmse * size, rel=1e-9, abs=0)
    for name in ("cosine", "sqnr_db", "kl_divergence"):
        assert getattr(extreme, name) == pytest.approx(getattr(usual, name))


def test_a_large_mean_does_not_cancel_the_spread():
    golden = 1e9 + noise(1000)
    assert compare(golden, golden).golden.std == pytest.approx(golden.std())


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, ">f4", np.int64])
def test_strided_arrays_give_the_same_result(dtype):
    golden = (noise((60, 50, 40)) * 9).astype(dtype)[::-2].transpose(2, 0, 1)
    actual = np.broadcast_to(golden[:1], golden.shape)
    assert compare(actual, golden) == compare(actual.copy(), golden.copy())


def test_worst_elements_are_the_largest_mismatches():
    golden = np.ones(100_000)
    golden[5] = 1e6
    actual = golden.copy()
    actual[5] += 500
    places = np.random.default_rng(0).choice(np.arange(10, golden.size), 30, replace=False)
    actual[places] += np.arange(30, 0, -1)
    assert [each.index for each in compare(actual, golden, rtol=1e-3).worst] == [(at,) for at in places[:10]]


def test_memory_does_not_grow_with_the_tensors():
    golden = np.broadcast_to(noise(1000).astype(np.float32), (4000, 1000))
    tracemalloc.start()
    compare(golden[:, ::-1], golden)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < golden.size * 4 / 2


@pytest.mark.parametrize(
    ("actual", "golden", "advice"),
    [
        ((1, 10), (10,), "length 1"),
        ((1, 4, 5, 3), (1, 3, 4, 5), "another order"),
        ((12,), (3, 4), "Both have 12"),
        ((1, 1, 4, 5, 16), (1, 3, 4, 5), "padding"),
        ((1,), (5,), "1 elements against 5"),
    ],
)
def test_shapes_that_differ_are_refused(actual, golden, advice):
    with pytest.raises(nl.Error, match=advice) as refusal:
        compare(np.zeros(actual), np.zeros(golden))
    assert str(actual) in str(refusal.value) and str(golden) in str(refusal.value)


@pytest.mark.parametrize(
    "bad", [np.zeros(2, np.complex64), np.array(["a", "b"]), None, [[1], [2, 3]], {"a": 1}]
)
def test_other_things_than_numbers_are_refused(bad):
    with pytest.raises(nl.Error):
        compare(bad, np.zeros(2))
