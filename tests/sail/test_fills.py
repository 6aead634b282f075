import struct

import numpy as np
import pytest

import npulayout as nl
from npulayout import sail
from npulayout.sail import Tensor


def filled(h, dtype, value):
    """The one element that both sides of a view hold, once its neighbours are shown to be untouched."""
    whole = Tensor(h, [5], dtype, True, True)
    whole.zeros()
    Tensor(whole, [3], 1).memory_set(value)
    host = whole.asnumpy()
    whole.sync_d2s()
    zero, element = bytes(host.itemsize), host[1].tobytes()
    assert host.tobytes() == whole.asnumpy().tobytes() == zero + element * 3 + zero
    return host[1]


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [
        (sail.BM_FLOAT32, True, 1),
        (sail.BM_FLOAT32, np.int32(7), 7),
        (sail.BM_FLOAT32, np.array(2.5), 2.5),
        (sail.BM_FLOAT32, 10**400, np.inf),
        (sail.BM_FLOAT32, struct.pack("<f", 1.1), np.float32(1.1)),
        (sail.BM_INT16, -7.9, -7),
        (sail.BM_INT16, bytearray(b"\xfe\xff"), -2),
        (sail.BM_UINT8, np.bool_(True), 1),
        (sail.BM_UINT32, 2**32 - 1, 2**32 - 1),
        (sail.BM_INT32, np.int64(2**24 + 1), 2**24 + 1),
        (sail.BM_FLOAT16, 2049, 0x6801),
        (sail.BM_FLOAT16, -2049, 0xE801),
        (sail.BM_FLOAT16, 2048.9998, 0x6800),
        (sail.BM_FLOAT16, -0.0, 0x8000),
        (sail.BM_FLOAT16, np.inf, 0x7C00),
        (sail.BM_FLOAT16, np.float16(-2), 0xC000),
        (sail.BM_BFLOAT16, 257, 0x4381),
        (sail.BM_BFLOAT16, 0, 0),
    ],
    ids=lambda value: str(value)[:24],
)
def test_values_are_converted_as_the_vendor_means_to(h, dtype, value, expected):
    assert filled(h, dtype, value) == expected


def test_nan_stays_nan(h):
    assert np.isnan(filled(h, sail.BM_FLOAT16, np.nan).view(np.float16))


@pytest.mark.parametrize(
    ("dtype", "value", "expected", "note"),
    [
        (sail.BM_UINT8, 300, 44, "wraps round to 44"),
        (sail.BM_INT8, 200, -56, "wraps round to -56"),
        (sail.BM_UINT32, -1, 2**32 - 1, "wraps round"),
        (sail.BM_FLOAT16, np.uint16(1), 0x3C00, "as a number"),
        (sail.BM_UINT16, b"\x01\x02\x03\x04", 0x0201, "first 2 of these 4"),
    ],
)
def test_lost_information_is_announced(h, dtype, value, expected, note):
    with pytest.warns(nl.AssumptionWarning, match=note):
        assert filled(h, dtype, value) == expected


@pytest.mark.parametrize("value", [[1, 2], np.ones(2), "1", None, 1j, b"\x01", np.nan, np.inf])
def test_other_values_are_refused(value):
    with pytest.raises(nl.Error, match="memory_set"):
        Tensor([2], sail.BM_INT32).memory_set(value)
