import math

import numpy as np
import pytest

import npulayout as nl
from npulayout import sail
from npulayout.sail import Tensor

INTEGERS = [dtype for dtype in sail.Dtype if "INT" in dtype.name]
# No float32 has this factor as its reciprocal.
AWKWARD = np.float32(1.7294966)


def code(product, dtype):
    limits = np.iinfo(dtype)
    if math.isnan(product):
        return 0
    product = min(max(product, limits.min), limits.max)
    return round(product) if limits.bits == 8 else int(math.copysign(math.floor(abs(product) + 0.5), product))


@pytest.mark.parametrize("scale", [1, -0.5, 0.1, AWKWARD, 0, 1e-42, math.inf])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_round_and_saturate_alike_at_every_position(h, dtype, scale):
    edges = [0.49999997, 32768, 1e6, 2**31, -(2**31), 2**32, 8388609, 1e30, -1e30, np.inf, -np.inf, np.nan]
    ties = np.arange(-300, 300) + 0.5
    # Dropping the first element misaligns the rest.
    data = np.concatenate([[0], edges, ties, ties / AWKWARD, edges]).astype(np.float32)[1:]
    tensor = Tensor(h, data.shape, dtype, True, False)
    tensor.scale_from(data, scale)
    with np.errstate(all="ignore"):
        products = (data * np.float32(scale)).tolist()
    stored = tensor.asnumpy()
    assert stored.tolist() == [code(product, stored.dtype) for product in products]


@pytest.mark.parametrize("name", ["float32", "float16", "bfloat16"])
def test_floats_take_the_plain_product(name):
    data = np.append(np.random.default_rng(0).normal(size=500), [-0.0, 6e4, 3e38, np.nan]).astype(np.float32)
    tensor = Tensor(data.shape, sail.Dtype[f"BM_{name.upper()}"])
    tensor.scale_from(data, AWKWARD)
    with np.errstate(over="ignore"):
        expected = (data * AWKWARD).astype(name).astype(np.float32) * np.float32(0.3)
    result = tensor.scale_to(0.3)
    np.testing.assert_array_equal(result, expected, strict=True)
    assert np.signbit(result[500])


def test_size_limits_both_directions_and_out_keeps_its_rest():
    tensor, out = Tensor([2, 3], sail.BM_INT8), np.full((2, 4), 9, np.float32)
    tensor.scale_from(np.arange(1, 11, dtype=np.float32), 2, size=4)
    assert list(tensor) == [2, 4, 6, 8, 0, 0]
    assert tensor.scale_to(0.5, size=3).tolist() == [1, 2, 3]
    assert tensor.scale_to(0.5, size=5, out=out) is out
    assert out.tolist() == [[1, 2, 3, 4], [0, 9, 9, 9]]
    tensor.scale_from(out, 1, size=0)
    assert tensor.scale_to(0, size=0).shape == (0,)


def test_a_tensor_can_be_scaled_in_place():
    tensor = Tensor([4])
    memory = tensor.host_array(writable=True)
    memory[:] = [1, 2, 3, 4]
    tensor.scale_from(memory, 2)
    tensor.scale_to(10, out=memory)
    assert list(tensor) == [20, 40, 60, 80]


def test_other_data_becomes_float32_before_the_product():
    tensor = Tensor([1], sail.BM_INT32)
    with pytest.warns(nl.AssumptionWarning, match="int64 data into float32"):
        tensor.scale_from([2**24 + 1], 1)
    assert list(tensor) == [2**24]


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (sail.SailTensorError, lambda t, x: t.scale_from(x, 1, size=4)),
        (sail.SailTensorError, lambda t, x: t.scale_from(x, 1, size=-1)),
        (sail.SailTensorError, lambda t, x: t.scale_to(1, size=5)),
        (sail.SailTensorError, lambda t, x: t.scale_to(1, size=-1)),
        (sail.SailTensorError, lambda t, x: t.scale_to(1, [-2, -2])),
        (sail.SailTensorError, lambda t, x: t.scale_to(1, out=x)),
        (TypeError, lambda t, x: t.scale_to(1, [2], size=2)),
        (TypeError, lambda t, x: t.scale_to(1, out=np.zeros(4))),
        (TypeError, lambda t, x: t.scale_to(1, size=2, out=x[::2])),
        (TypeError, lambda t, x: t.scale_from(x, [0.1, 0.2])),
        (TypeError, lambda t, x: t.scale_from(x, "2")),
        (TypeError, lambda t, x: t.scale_to(None)),
    ],
)
def test_refusals_change_nothing(error, call):
    tensor, data = Tensor([4]), np.ones(3, np.float32)
    with pytest.raises(error):
        call(tensor, data)
    assert (list(tensor), data.tolist()) == ([0] * 4, [1] * 3)
