import builtins
import copy
import pickle

import numpy as np
import pytest

import npulayout as nl
from npulayout import sail
from npulayout.sail import Tensor

INTS = np.arange(12, dtype=np.int32)


def test_dtypes_behave_as_the_vendors():
    assert (sail.BM_INT8 == 2, sail.BM_INT8.name, str(sail.BM_INT8)) == (True, "BM_INT8", "Dtype.BM_INT8")
    assert all(member and getattr(sail, member.name) is member for member in sail.Dtype)


@pytest.mark.parametrize(
    "name", ["SailTensorError", "SailDeviceError", "DataTypeError", "NotSupport", "MemoryError"]
)
def test_vendor_exceptions_are_errors_of_the_library(name):
    assert getattr(sail, name).__bases__ == (nl.Error,)
    assert not issubclass(getattr(sail, name), builtins.MemoryError)


def test_every_form_takes_the_vendors_keywords(h):
    source = Tensor(handle=h, data=INTS, own_sys_data=False, own_dev_data=True)
    assert Tensor(tensor=source, ranges=[(2, 4)], d2d_flag=False).asnumpy().tolist() == [2, 3]
    assert Tensor(src=source, shape=(2,), offset=5, no_copy=True).asnumpy().tolist() == [5, 6]
    assert Tensor(source, [2], offset=5).asnumpy().tolist() == [5, 6]
    assert Tensor(h, shape=[2], dtype=sail.BM_INT8, own_dev_data=True).asnumpy().tolist() == [0, 0]
    assert Tensor(h, np.array([2, 3]), sail.BM_INT8).shape() == [2, 3]


def test_the_host_form_needs_no_handle():
    tensor = Tensor([2, 3], sail.BM_INT16)
    assert (tensor.own_sys_data(), tensor.own_dev_data(), tensor.device_id()) == (True, False, -1)
    np.testing.assert_array_equal(tensor.asnumpy(), np.zeros((2, 3), np.int16), strict=True)
    assert Tensor((4,)).dtype() is sail.BM_FLOAT32
    assert not Tensor().is_sys_data_valid()


@pytest.mark.parametrize(
    "call",
    [
        lambda h: Tensor(h),
        lambda h: Tensor(h, [2], 2, True, True),
        lambda h: Tensor(h, [2, 3], 0),
        lambda h: Tensor(h, [2], "float32"),
        lambda h: Tensor(h, [2], np.dtype("int8")),
        lambda h: Tensor(h, [2.5], sail.BM_INT8),
        lambda h: Tensor(h, 4, sail.BM_INT8),
        lambda h: Tensor(h, [2], sail.BM_INT8, "no"),
        lambda h: Tensor(h, INTS, own_dev_data=False),
        lambda h: Tensor(h, INTS, colour=1),
        lambda h: Tensor(h, ["a"]),
        lambda h: Tensor(h, [[1], [2, 3]]),
        lambda h: Tensor(h, np.ones(2, complex)),
        lambda h: Tensor(0, [2], sail.BM_INT8),
        lambda h: Tensor(Tensor(h, INTS, False), [2]),
        lambda h: pickle.dumps(Tensor(h, INTS)),
        lambda h: copy.copy(Tensor(h, INTS)),
    ],
)
def test_wrong_arguments_are_type_errors(h, call):
    with pytest.raises(TypeError) as caught:
        call(h)
    assert isinstance(caught.value, nl.Error)


@pytest.mark.parametrize(
    "dtype", ["float16", "float64", "longdouble", "int16", "uint32", "int64", "bool", "bfloat16"]
)
def test_other_arrays_become_float32_with_a_warning_at_the_callers_line(h, dtype):
    data = INTS.astype(dtype).reshape(3, 4).T
    with pytest.warns(nl.AssumptionWarning, match="into float32") as caught:
        tensor = Tensor(h, data)
    assert caught[0].filename == __file__
    np.testing.assert_array_equal(tensor.asnumpy(), data.astype(np.float32), strict=True)


@pytest.mark.parametrize("host", [True, False])
def test_an_array_is_copied_in_logical_order(h, host):
    data = INTS.reshape(3, 4).copy()[::-1, ::2]
    tensor, expected = Tensor(h, data, host), data.copy()
    data[:] = 0
    np.testing.assert_array_equal(tensor.asnumpy(), expected, strict=True)


def test_a_scalar_is_refused_and_dropped_data_is_announced(h):
    with pytest.raises(sail.SailTensorError):
        Tensor(h, np.float32(1))
    with pytest.warns(nl.AssumptionWarning, match="drops the data"):
        assert not Tensor(h, INTS, False, False).is_dev_data_valid()


@pytest.mark.parametrize("shape", [[], [0, 3], [-1, 3], [-2, -3]])
def test_a_shape_without_elements_gets_memory_only_on_reshape(h, shape):
    tensor = Tensor(h, shape, sail.BM_INT8, True, True)
    assert (tensor.own_sys_data(), tensor.is_sys_data_valid(), tensor.is_dev_data_valid()) == (
        True,
        False,
        False,
    )
    tensor.zeros()
    tensor.sync_s2d()
    tensor.reshape([1])
    tensor.ones()
    assert list(tensor) == [1]


def test_sizes_do_not_wrap_at_32_bits(h):
    tensor = Tensor(h, [65536, 65536], sail.BM_FLOAT32)
    assert (tensor.size(), len(tensor), tensor.nbytes()) == (2**32, 2**32, 2**34)
    with pytest.raises(sail.SailTensorError, match="elements, not bytes"):
        Tensor(Tensor(h, INTS, False), [1], 2**30)


def test_a_view_shares_both_sides_and_is_checked_against_its_own_source(h):
    source = Tensor(h, INTS)
    source.sync_s2d()
    inner = Tensor(Tensor(source, [6], 4), [2], 3)
    inner.update_data(np.array([-1, -2], np.int32))
    inner.sync_s2d()
    source.sync_d2s()
    assert list(source) == [0, 1, 2, 3, 4, 5, 6, -1, -2, 9, 10, 11]
    with pytest.raises(sail.SailTensorError):
        Tensor(inner, [2], 1)


def test_a_view_survives_the_reallocation_of_its_source_and_cannot_grow(h):
    source = Tensor(h, INTS, False)
    view = Tensor(source, [4], 2)
    source.reshape([100])
    source.ones()
    view.reshape([3])
    assert view.asnumpy().tolist() == [2, 3, 4]
    view.reshape([2, 2])
    with pytest.raises(sail.SailTensorError, match="cannot grow"):
        view.reshape([5])
    assert view.asnumpy().tolist() == [[2, 3], [4, 5]]


@pytest.mark.parametrize("ranges", [[(0, 3), (0, 4)], [(1, 3), (0, 4)], [(0, 3), (3, 4)], [(2, 3), (1, 3)]])
def test_a_slice_of_a_view_matches_numpy(h, ranges):
    data = np.arange(20, dtype=np.int32)
    part = Tensor(Tensor(Tensor(h, data, False), [3, 4], 5), ranges)
    expected = data[5:17].reshape(3, 4)[tuple(slice(*each) for each in ranges)]
    np.testing.assert_array_equal(part.asnumpy(), expected, strict=True)
    assert part.device_id() == 0


@pytest.mark.parametrize("ranges", [[], [(2, 2)], [(3, 1)], [(-1, 2)], [(0, 13)], [(0, 1), (0, 1)]])
def test_bad_slices_are_refused(h, ranges):
    with pytest.raises(sail.SailTensorError):
        Tensor(Tensor(h, INTS, False), ranges)


def test_data_without_a_handle_is_not_taken_for_a_shape():
    with pytest.raises(TypeError, match="handle, data"):
        Tensor(np.int32([2, 3]))
    assert Tensor(np.int32([2, 3]), sail.BM_INT8).shape() == [2, 3]


def test_the_rest_of_sail_is_named_as_missing():
    with pytest.raises(AttributeError, match=r"no 'Engine'.*asnumpy"):
        sail.Engine("model.bmodel")
