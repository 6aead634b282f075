import numpy as np
import pytest

import npulayout as nl
from npulayout import sail
from npulayout.sail import Tensor


@pytest.mark.parametrize("host", [True, False])
@pytest.mark.parametrize(
    ("dtype", "data", "text"),
    [
        (sail.BM_FLOAT32, np.float32([np.inf, -np.inf, np.nan, -np.nan]), "inf -inf nan -nan \n"),
        (sail.BM_FLOAT32, np.float32([-1e-5, 0.03125, 1e10]), "-0.0000 0.0312 10000000000.0000 \n"),
        (sail.BM_INT8, np.int8([[[-1, 65]], [[3, 4]]]), "-1 65 \n3 4 \n"),
        (sail.BM_UINT32, np.uint32([[2**32 - 1], [0]]), "4294967295 \n0 \n"),
        (sail.BM_FLOAT16, np.uint16([0x3C00, 0xC100]), "1.0000 -2.5000 \n"),
        (sail.BM_BFLOAT16, np.uint16([0x3F80, 0xC020]), "1.0000 -2.5000 \n"),
    ],
)
def test_text_and_binary(h, tmp_path, host, dtype, data, text):
    tensor = Tensor(h, data.shape, dtype, host, True)
    tensor.update_data(data)
    tensor.dump_data(tmp_path / "text")
    tensor.dump_data(str(tmp_path / "raw"), bin=True)
    assert (tmp_path / "text").read_bytes() == text.encode()
    assert (tmp_path / "raw").read_bytes() == data.tobytes()


def test_rows_break_in_the_right_places_in_a_long_dump(h, tmp_path):
    data = np.arange(70 * 1001, dtype=np.int32).reshape(70, 1001)
    Tensor(h, data, True, False).dump_data(tmp_path / "text")
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "text"), data)


@pytest.mark.parametrize("binary", [True, False])
def test_an_unwritable_path_is_an_error(tmp_path, binary):
    for path in (tmp_path / "absent" / "file", tmp_path):
        with pytest.raises(nl.Error, match=tmp_path.name):
            Tensor([2]).dump_data(path, binary)


def test_a_tensor_without_memory_writes_nothing_and_says_so(h, tmp_path):
    with pytest.warns(nl.AssumptionWarning, match="no memory"):
        Tensor(h, [2], sail.BM_INT8).dump_data(tmp_path / "text")
    assert not list(tmp_path.iterdir())
