import warnings

import numpy as np
import pytest

import npulayout as nl
from npulayout import pypto
from npulayout.pypto import TileOpFormat
from support import oracle


@pytest.fixture(autouse=True)
def _no_stray_warning_or_tile():
    warnings.simplefilter("error", nl.AssumptionWarning)
    yield
    pypto.set_vec_tile_shapes()


def test_the_true_result_of_the_vendors_example():
    pypto.set_vec_tile_shapes(4, 16, 16, 16)
    x = pypto.tensor([1, 16, 1, 8], pypto.DT_INT32)
    assert not np.asarray(x).any()
    x[...] = np.arange(128).reshape(1, 16, 1, 8)
    y = pypto.transdata(x, TileOpFormat.TILEOP_NC1HWC0, group=1)
    assert (y.shape, y.dtype, y.format) == ([1, 2, 1, 8, 8], pypto.DT_INT32, TileOpFormat.TILEOP_NC1HWC0)
    c1, w, c0 = np.indices((2, 8, 8))
    assert np.array_equal(y[0, :, 0], 64 * c1 + 8 * c0 + w)
    assert pypto.get_vec_tile_shapes() == [4, 16, 16, 16]


def test_every_way_to_name_the_target():
    x = np.arange(2**24 + 1, 2**24 + 17, dtype=np.int32).reshape(1, 8, 1, 2)
    wrapped = pypto.transdata(pypto.transdata(x, 2), 0)
    target = TileOpFormat.TILEOP_NC1HWC0
    for y in (
        pypto.transdata(x, transDataType=target),
        pypto.transdata(x, format=2),
        wrapped.transdata(target),
    ):
        assert np.array_equal(y, x.transpose(0, 2, 3, 1)[:, None])


@pytest.mark.parametrize("dtype", ["int8", "bfloat16", "float32"])
@pytest.mark.parametrize("group", [1, 2, 3])
@pytest.mark.parametrize("space", [(2, 3), (2, 1, 3)])
def test_each_group_is_padded_alone(dtype, group, space):
    warnings.simplefilter("ignore", nl.AssumptionWarning)
    x = oracle.random_array((18, 42, *space), dtype)
    volume, c0 = len(space) == 3, 32 // x.itemsize

    def alone(name, parts, axis):
        placed = oracle.place(name, parts[0].shape, dtype, c0=c0)
        return np.concatenate(
            [placed.pack(part).view(x.dtype).reshape(placed.storage_shape) for part in parts], axis
        )

    features = alone("NDC1HWC0" if volume else "NC1HWC0", np.split(x, group, 1), 1 + volume)
    weights = alone("FRACTAL_Z_3D" if volume else "FRACTAL_Z", np.split(x, group), 0)
    for result, expected in (
        (pypto.transdata(x, 2 + volume, group), features),
        (pypto.transdata(x, 4 + volume, group), weights),
        (pypto.transdata(features, 0, group, channels=42), x),
    ):
        assert (tuple(result.shape), np.asarray(result).tobytes()) == (expected.shape, expected.tobytes())


def test_the_way_back_keeps_every_lane_unless_told():
    stored = np.arange(32, dtype=np.int32).reshape(1, 4, 1, 1, 8)
    assert np.array_equal(pypto.transdata(stored, 0, 2), np.arange(32).reshape(1, 32, 1, 1))
    with pytest.warns(nl.AssumptionWarning, match="drops padding"):
        assert np.ravel(pypto.transdata(stored, 0, 2, channels=4)).tolist() == [0, 1, 16, 17]


@pytest.mark.parametrize(
    ("shape", "dtype", "target", "message"),
    [
        ((1, 7, 1, 8), "int32", 2, "adds zero padding"),
        ((15, 8, 1, 1), "int32", 4, "adds zero padding"),
        ((1, 32, 1, 1, 1), "int8", 3, "given int8"),
        ((1, 1, 1, 1, 1, 32), "int8", 0, "given int8"),
        ((2, 1, 1, 1, 1, 8), "int32", 0, "N = 2"),
    ],
)
def test_what_the_device_cannot_do_is_computed_with_a_warning(shape, dtype, target, message):
    with pytest.warns(nl.AssumptionWarning, match=message):
        assert np.asarray(pypto.transdata(np.ones(shape, dtype), target)).sum() == np.prod(shape)


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "message"),
    [
        ([8, 8, 8], "int32", {"format": 2}, "rank 4"),
        ([1, 8, 8, 8], "int32", {"format": 5}, "rank 5"),
        ([1, 8, 8, 8], "int32", {"format": 0}, "rank 5 .* or 6"),
        ([1, 8, 8, 8], "uint8", {"format": 2}, "not DT_UINT8"),
        ([1, 8, 8, 8], pypto.DT_HF8, {"format": 2}, "not DT_HF8"),
        ([1, 8, 0, 8], "int32", {"format": 2}, "empty"),
        ([2**20, 2**20, 8, 8], "int32", {"format": 2}, "INT32_MAX"),
        ([1, 8, 8, 8], "int32", {"format": 2, "group": 3}, r"divide C, but 8 = 3 \* 2 \+ 2"),
        ([7, 8, 8, 8], "int32", {"format": 4, "group": 2}, "divide N"),
        ([1, 3, 1, 1, 8], "int32", {"format": 0, "group": 2}, "divide C1"),
        ([1, 2, 1, 1, 8], "int32", {"format": 0, "group": 2, "channels": 5}, "divide channels"),
        ([1, 2, 1, 1, 8], "int32", {"format": 0, "channels": 17}, "more than the input holds"),
        ([1, 1, 8, 8, 2], "int32", {"format": 0}, "C0 is 32 / 4 = 8"),
        ([1, 8, 8, 8], "int32", {"format": 2, "channels": 8}, "on the way back"),
        ([1, 8, 8, 8], "int32", {"format": 2, "group": 0}, "at least 1"),
        ([1, 8, 8, 8], "int32", {"format": 1}, "no conversion to TILEOP_NZ"),
        ([1, 8, 8, 8], "int32", {"format": 29}, "not ACL's"),
        ([1, 8, 8, 8], "int32", {}, "one target"),
        ([1, 8, 8, 8], "int32", {"format": 2, "transDataType": 4}, "one target"),
    ],
)
def test_refusals(shape, dtype, options, message):
    with pytest.raises(nl.Error, match=message):
        pypto.transdata(pypto.tensor(shape, dtype), **options)


def test_a_converted_tensor_is_not_converted_again():
    weights = pypto.transdata(np.ones((16, 16, 1, 1), np.float16), 4)
    with pytest.raises(nl.Error, match="already in TILEOP_FRACTAL_Z"):
        pypto.transdata(weights, 2)


@pytest.mark.parametrize(
    ("shape", "target", "tile", "message"),
    [
        ((1, 8, 1, 8), 2, (8, 8), "has rank 2"),
        ((1, 8, 1, 8), 2, (1, 8, 1, 4), r"32-byte aligned, but 4 \* 4 = 16"),
        ((1, 8, 1, 8), 2, (1, 12, 1, 8), "C must be a multiple of C0 = 32 / 4 = 8, but is 12"),
        ((1, 8, 1, 1, 8), 3, (1, 4, 1, 1, 8), "C must be a multiple"),
        ((16, 8, 1, 8), 4, (8, 8, 1, 8), "N must be a multiple of N0 = 16"),
        ((16, 8, 1, 1, 8), 5, (8, 4, 1, 1, 8), "C must be .* N must be"),
        ((1, 1, 1, 8, 8), 0, (1, 1, 1, 4, 8), "W must be 32-byte aligned"),
        ((1, 1, 1, 1, 8, 8), 0, (1, 1, 1, 1, 8, 16), "whole of C0"),
        ((1, 8, 1, 8), 2, (7, 16, 16, 16), r"2 \* 7\*16\*16\*16 \* 4 = 229376 bytes, but the UB has 196608"),
    ],
)
def test_tile_rules(shape, target, tile, message):
    pypto.set_vec_tile_shapes(*tile)
    with pytest.raises(nl.Error, match=message):
        pypto.transdata(np.zeros(shape, np.int32), target)


def test_a_tile_that_just_meets_the_budget_is_warned_of_its_scratch():
    pypto.set_vec_tile_shapes(6, 16, 16, 16)
    with pytest.warns(nl.AssumptionWarning, match=r"\(24576 \+ 28672\) \* 4 = 212992"):
        pypto.transdata(np.zeros((6, 16, 16, 16), np.int32), 2)


@pytest.mark.parametrize("tile", [(0, 8), (1.5,), (1,) * 7])
def test_bad_tile_shapes(tile):
    with pytest.raises(nl.Error):
        pypto.set_vec_tile_shapes(*tile)
    assert pypto.get_vec_tile_shapes() == []


def test_a_tensor_refuses_values_that_do_not_fit():
    with pytest.raises(nl.Error, match="Cannot fill"):
        pypto.tensor([2, 3])[...] = np.ones(5)
    with pytest.raises(nl.Error, match="a shape, not values"):
        pypto.tensor(np.ones((1, 8, 1, 8), np.int32))


def test_a_type_is_a_member_a_number_or_a_numpy_type():
    assert {pypto.tensor([1], each).dtype for each in (3, np.int64(3), np.int32)} == {pypto.DT_INT32}


def test_from_torch_shares_memory():
    torch = pytest.importorskip("torch")
    source = torch.zeros(1, 16, 1, 2, dtype=torch.bfloat16)
    x = pypto.from_torch(source, "x", dynamic_axis=[0])
    source[0, 3, 0, 1] = 5
    assert (x.shape, x.dtype) == ([-1, 16, 1, 2], pypto.DT_BF16)
    assert pypto.transdata(x, 2)[0, 0, 0, 1, 3] == 5
    assert pypto.from_torch(torch.tensor(1.0)).shape == [1]
    for refused, message in ((source.transpose(1, 3), "contiguous"), (np.zeros(3), "takes a torch.Tensor")):
        with pytest.raises(nl.Error, match=message):
            pypto.from_torch(refused)


def test_a_way_back_that_drops_data_says_so():
    x = np.arange(1, 25, dtype=np.float16).reshape(1, 6, 2, 2)
    with pytest.warns(nl.AssumptionWarning) as caught:
        blocked = pypto.transdata(x, 2, group=2)
        assert np.array_equal(pypto.transdata(blocked, 0, group=2, channels=6), x)
    assert not any("not zero" in str(each.message) for each in caught)
    with pytest.warns(nl.AssumptionWarning) as caught:
        pypto.transdata(blocked, 0, channels=6)
    assert "not zero, 12 in all" in str(caught[-1].message)


def test_types_and_formats_are_not_taken_for_each_other():
    for target in (pypto.DT_INT16, "NC1HWC0"):
        with pytest.raises(nl.Error, match="Give a TileOpFormat"):
            pypto.transdata(np.zeros((1, 16, 1, 1), np.int16), target)
    with pytest.raises(nl.Error, match="Give a DataType"):
        pypto.tensor([1], TileOpFormat.TILEOP_NC1HWC0)


@pytest.mark.parametrize("values", [[128, 0], [0, -129], [0.0, float("nan")]])
def test_an_integer_tensor_does_not_wrap_around(values):
    tensor = pypto.tensor([2], pypto.DT_INT8)
    tensor[...] = [127, -128]
    with pytest.raises(nl.Error, match="outside -128 to 127"):
        tensor[...] = values
    assert np.asarray(tensor).tolist() == [127, -128]


def test_a_four_bit_tensor_does_not_wrap_around():
    tensor = pypto.tensor([2], pypto.DT_INT4)
    tensor[...] = [7, -8]
    with pytest.raises(nl.Error, match="outside -8 to 7"):
        tensor[...] = [9, 0]
    tensor[...] = np.asarray(tensor)[::-1].copy()
    assert np.asarray(tensor).tolist() == [-8, 7]
