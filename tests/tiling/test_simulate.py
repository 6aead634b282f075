import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import npulayout as nl
from npulayout import tiling
from npulayout.core.dtypes import DTYPES


def gelu(x):
    x = x.astype(np.float32)
    return 0.5 * x * (1 + np.tanh(np.float32(0.7978846) * (x + np.float32(0.044715) * x * x * x)))


def sample(shape, dtype="float16"):
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


def shares(former, tail, former_length, tail_length):
    return {"formerNum": former, "tailNum": tail, "formerLength": former_length, "tailLength": tail_length}


def test_gelu_under_a_plan_equals_the_direct_result():
    x = sample((3, 4, 224, 224))
    run = tiling.simulate(gelu, x, tiling.plan(x.shape, x.dtype, "910B3", cores=8, temps=2))
    assert run.ok
    np.testing.assert_array_equal(run.output, gelu(x).astype(np.float16))


@given(
    st.integers(1, 3000),
    st.sampled_from(list(DTYPES.values())),
    st.booleans(),
    st.sampled_from(["former_tail", "big_small"]),
)
def test_every_plan_moves_every_element(length, dtype, data_copy_pad, names):
    chip = tiling.Chip("small", 3, 1024, data_copy_pad=data_copy_pad)
    x = (np.arange(length) % 5).astype(dtype)
    run = tiling.simulate(lambda tile: tile, x, tiling.plan(length, dtype, chip, names=names))
    assert run.ok
    assert run.output.tobytes() == x.tobytes()


def test_several_inputs_and_outputs_with_broadcasting():
    a, b = sample((17, 33), "float32"), sample(33, "float32")
    plan = tiling.plan(a.shape, a.dtype, "910A", inputs=2, outputs=2)
    run = tiling.simulate(lambda a, b: (a + b, a * b), [a, b], plan)
    np.testing.assert_array_equal(run.outputs, [a + b, a * b])


def test_softmax_needs_whole_rows():
    def softmax(x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    x = sample((300, 100), "float32")
    assert tiling.simulate(softmax, x, tiling.plan(x.shape, x.dtype, "910B3", op="softmax")).ok
    assert tiling.simulate(softmax, x, tiling.plan(x.shape, x.dtype, "910B3")).wrong_elements > 29000


def test_a_gap_stays_poisoned():
    run = tiling.simulate(gelu, sample(1552), shares(1, 47, 32, 32), "910B1")
    assert (run.fault, run.wrong_elements) == (None, 16)
    assert np.flatnonzero(np.isnan(run.output)).tolist() == list(range(1536, 1552))


def test_data_copy_rounds_down_and_a_padded_copy_does_not():
    x, fields = sample(200), shares(0, 2, 100, 100)
    run = tiling.simulate(gelu, x, fields, "910B3")
    assert np.flatnonzero(np.isnan(run.output)).tolist() == [96, 97, 98, 99, 196, 197, 198, 199]
    assert tiling.simulate(gelu, x, fields, "910B3", kernel="copy-pad").ok


def test_poison_in_a_buffer_reaches_whatever_reads_it():
    run = tiling.simulate(lambda x: x - x.max(), np.ones(100, np.float16), shares(0, 1, 0, 100), "910B3")
    assert np.isnan(run.output).all()


def test_an_unwritten_element_is_wrong_even_if_it_equals_the_poison():
    run = tiling.simulate(lambda x: x, np.full(64, 127, np.int8), shares(0, 1, 0, 32), "910B3")
    assert run.wrong_elements == 32


@pytest.mark.parametrize(
    ("fields", "length", "kind"),
    [
        (shares(0, 8, 75264, 75264), 602112, "ub-overflow"),
        (shares(0, 8, 0, 32), 200, "overrun"),
        (shares(0, 2**32 - 1, 0, 0), 200, "block-dim"),
    ],
)
def test_named_faults(fields, length, kind):
    run = tiling.simulate(gelu, sample(length), fields, "910B3")
    assert (run.fault.kind, run.ok, run.wrong_elements) == (kind, False, length)


def test_a_function_that_works_in_place_leaves_the_input_alone():
    x = sample(100)
    run = tiling.simulate(lambda tile: np.negative(tile, out=tile), x, tiling.plan(100, "float16", "910B3"))
    np.testing.assert_array_equal(run.output, -sample(100))
    np.testing.assert_array_equal(x, sample(100))


@pytest.mark.parametrize(
    ("function", "arrays", "source", "words"),
    [
        (gelu, sample(32), tiling.plan(16, "float16", "910B3"), "Plan again"),
        (gelu, sample(16), shares(0, 1, 0, 16), "need a chip"),
        (np.sum, sample(16), tiling.plan(16, "float16", "910B3"), "shape of its inputs"),
        (np.add, [sample(16), sample(16, "float32")], {}, "one dtype"),
        (np.add, [sample(16), sample(15)], {}, "broadcast"),
    ],
)
def test_calls_that_do_not_match(function, arrays, source, words):
    with pytest.raises(nl.Error, match=words):
        tiling.simulate(function, arrays, source)


def test_misplaced_arguments_are_refused():
    x, plan = sample(64), tiling.plan((64,), "float16", "910B3")
    with pytest.raises(nl.Error, match="function first"):
        tiling.simulate(x, gelu, plan)
    with pytest.raises(nl.Error, match="Pass an array"):
        tiling.simulate(gelu, x.tolist(), plan)
    with pytest.raises(nl.Error, match="its own buffers"):
        tiling.simulate(gelu, x, plan, temps=50)
