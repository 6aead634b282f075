import ctypes
import tracemalloc

import numpy as np
import pytest

import npulayout as nl
from npulayout import sail
from npulayout.sail import Tensor

IMAGE = np.arange(-6, 6, dtype=np.float32).reshape(3, 4)


@pytest.mark.parametrize("host", [True, False])
def test_update_data_takes_strides_bits_and_raw_bytes(h, host):
    tensor = Tensor(h, [2, 2], sail.BM_FLOAT16, host, True)
    tensor.update_data(np.int16([[1, 2], [3, -1]]).T)
    assert tensor.asnumpy().tolist() == [[1, 3], [2, 65535]]
    tensor.update_data(b"\1\0\2\0\3\0\4\0")
    assert tensor.asnumpy([3]).tolist() == [1, 2, 3]
    with pytest.raises(sail.SailTensorError, match=r"7 bytes.* 4 \* 2 = 8"):
        tensor.update_data(bytes(7))


def test_update_data_from_the_tensors_own_memory(h):
    whole = Tensor(h, np.arange(12, dtype=np.int8))
    Tensor(whole, [5], 3).update_data(whole.host_array()[:10:2])
    assert list(whole)[3:8] == [0, 2, 4, 6, 8]


def test_update_data_narrows_with_a_warning_or_names_the_fix():
    tensor = Tensor([2])
    with pytest.warns(nl.AssumptionWarning, match="float64 data into float32"):
        tensor.update_data([0.5, 2])
    assert list(tensor) == [0.5, 2]
    with pytest.raises(sail.SailTensorError, match=r"astype\('float16'\).view\(np.uint16\)"):
        Tensor([2], sail.BM_FLOAT16).update_data(np.ones(2, np.float16))


def test_indexing_refuses_what_the_vendor_refuses():
    for tensor, index in [(Tensor([2], sail.BM_INT16), 0), (Tensor([2]), slice(1)), (Tensor([2]), 0.0)]:
        with pytest.raises(TypeError):
            tensor[index]


def test_numpy_sees_the_host_memory_itself(h):
    tensor = Tensor(h, [2, 2], sail.BM_FLOAT16, True, True)
    tensor.ones()
    shared, writable = np.asarray(tensor), tensor.host_array(writable=True)
    writable[1] = 2.5
    assert (shared.dtype, shared.tolist(), shared.flags.writeable) == (
        np.float16,
        [[1, 1], [2.5, 2.5]],
        False,
    )
    assert not np.shares_memory(np.array(tensor), shared)
    assert ctypes.string_at(int(tensor.pysys_data()[0]), 8) == tensor.asnumpy().tobytes()
    del tensor
    assert shared[1, 1] == 2.5


@pytest.mark.parametrize("host", [True, False])
def test_pack_and_unpack_through_a_padded_quantised_layout(h, host):
    layout, quant = nl.strided((3, 4), "int8", (6, 1)), nl.Quant([0.5, 1, 0.25], 1, axis=0)
    tensor = Tensor(h, [3, 6], sail.BM_INT8, host, True)
    tensor.pack(IMAGE, layout, quant=quant, pad=9)
    assert tensor.asnumpy().tolist() == [[-11, -9, -7, -5, 9, 9], [-1, 0, 1, 2, 9, 9], [9, 13, 17, 21, 9, 9]]
    np.testing.assert_array_equal(tensor.unpack(layout, quant=quant), IMAGE, strict=True)
    tensor.pack(IMAGE * 0, layout, pad="keep")
    assert tensor.asnumpy().tolist() == [[0, 0, 0, 0, 9, 9]] * 3


def test_types_that_sail_lacks_travel_as_bytes():
    layout, tensor = nl.layout("ND", (4,), "int4"), Tensor([2], sail.BM_UINT8)
    tensor.pack(np.int8([1, 2, -1, 0]), layout)
    assert list(tensor) == [0x21, 0x0F]
    assert tensor.unpack(layout, out_dtype="int8").tolist() == [1, 2, -1, 0]


def test_planes_pack_into_one_tensor():
    layout, tensor = nl.layout("NV12", (1, 3, 2, 2), "uint8"), Tensor([6], sail.BM_UINT8)
    planes = tuple(np.full(plane.shape, value, np.uint8) for value, plane in enumerate(layout.planes, 1))
    tensor.pack(planes, layout)
    assert list(tensor) == [1, 1, 1, 1, 2, 2]
    assert [plane.tolist() for plane in tensor.unpack(layout)] == [plane.tolist() for plane in planes]


def test_a_layout_must_match_the_tensor():
    with pytest.raises(sail.DataTypeError, match="BM_INT8"):
        Tensor([12], sail.BM_UINT8).pack(IMAGE, nl.layout("ND", (3, 4), "int8"))
    with pytest.raises(sail.SailTensorError, match="48 bytes"):
        Tensor([13]).unpack(nl.layout("ND", (3, 4), "float32"))
    with pytest.raises(TypeError, match="needs a Layout"):
        Tensor([12]).pack(IMAGE, "ND")


def test_pack_and_unpack_make_no_copy_of_the_tensor():
    data = np.ones((2048, 4096), np.float16)
    layout = nl.layout("FRACTAL_NZ", data.shape, "float16")
    tensor = Tensor(layout.storage_shape, sail.BM_FLOAT16)
    tracemalloc.start()
    tensor.pack(data, layout)
    tensor.unpack(layout, out=data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 2
