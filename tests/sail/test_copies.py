import numpy as np
import pytest

from npulayout import sail
from npulayout.sail import Tensor


def counting(h, count, dtype=sail.BM_INT32):
    tensor = Tensor(h, [count], dtype, True, True)
    tensor.scale_from(np.arange(count, dtype=np.float32), 1)
    tensor.sync_s2d()
    return tensor


def on_device(tensor):
    tensor.sync_d2s()
    return tensor.scale_to(1).tolist()


@pytest.mark.parametrize("dtype", list(sail.Dtype))
def test_ranged_copies_between_views_count_elements(h, dtype):
    source, target = counting(h, 9, dtype), counting(h, 12, dtype)
    origin, window = Tensor(source, [7], 1), Tensor(target, [9], 3)
    window.sync_s2d(origin, 1, 0, 2)
    window.sync_d2d(origin, 4, 2, 3)
    window.sync_d2s(origin, 0, 8, 1)
    Tensor(window, [1], 8).sync_s2d()
    Tensor(window, [2], 5).sync_d2d_stride(origin, 3, 1, 2)
    assert on_device(target) == [0, 1, 2, 2, 3, 5, 6, 7, 1, 4, 10, 1]


def test_a_size_counts_bytes_from_the_start_of_a_view(h):
    tensor = counting(h, 4)
    view = Tensor(tensor, [3], 1)
    view.update_data(np.full(3, -1, np.int32))
    view.sync_s2d(8)
    assert Tensor(tensor, [(0, 3)]).asnumpy().tolist() == [0, -1, -1]
    with pytest.raises(sail.SyncError, match="element 3"):
        tensor.sync_d2s()


@pytest.mark.parametrize(("source", "target"), [(0, 1), (1, 0), (2, 2), (0, 5)])
def test_overlapping_ranges_copy_the_old_values(h, source, target):
    tensor, expected = counting(h, 10), list(range(10))
    tensor.sync_d2d(tensor, source, target, 5)
    expected[target : target + 5] = expected[source : source + 5]
    assert on_device(tensor) == expected


def test_overlapping_strided_ranges_copy_the_old_values(h):
    spread, gathered = counting(h, 20, sail.BM_UINT8), counting(h, 8)
    spread.sync_d2d_stride(spread, 1, 4, 5)
    assert on_device(spread) == [0, 1, 2, 3, 1, 5, 6, 7, 2, 9, 10, 11, 3, 13, 14, 15, 4, 17, 18, 19]
    Tensor(gathered, [4], 2).sync_d2d_stride(gathered, 2, 1, 4)
    assert on_device(gathered) == [0, 1, 0, 2, 4, 6, 6, 7]


def test_empty_copies_do_nothing(h):
    source, target = counting(h, 3), Tensor(h, [3], sail.BM_INT32, True, True)
    for name in ("sync_s2d", "sync_d2s", "sync_d2d"):
        getattr(target, name)(source, 3, 3, 0)
    target.sync_d2d_stride(source, 2, 1, 0)
    target.sync_s2d(0)
    target.sync_d2s(0)
    assert on_device(target) == [0, 0, 0]


@pytest.mark.parametrize("numbers", [(-1, 0, 1), (0, -1, 1), (2, 2, -1), (0, 0, 5), (4, 0, 1), (0, 2**32, 1)])
@pytest.mark.parametrize(
    ("name", "error"),
    [("sync_s2d", sail.MemoryError), ("sync_d2s", sail.MemoryError), ("sync_d2d", sail.SailTensorError)],
)
def test_every_range_is_checked_against_the_view(h, name, error, numbers):
    whole = counting(h, 12)
    with pytest.raises(error):
        getattr(Tensor(whole, [4], 1), name)(Tensor(whole, [4], 6), *numbers)
    assert on_device(whole) == list(range(12))


@pytest.mark.parametrize("name", ["sync_s2d", "sync_d2s"])
def test_sizes_are_checked_and_take_no_keyword(h, name):
    sync = getattr(counting(h, 4), name)
    for size in (17, -1):
        with pytest.raises(sail.MemoryError, match=r"4 \* 4 = 16"):
            sync(size)
    for call in (
        lambda: sync(size=4),
        lambda: sync(4.0),
        lambda: sync(1, 2),
        lambda: sync(np.ones(4), 0, 0, 1),
    ):
        with pytest.raises(TypeError):
            call()


def test_a_missing_side_raises_the_vendors_exception(h):
    host, device = (Tensor(h, np.ones(4, np.int8), side, not side) for side in (True, False))
    for error, call in [
        (sail.MemoryError, lambda: device.sync_s2d(device, 0, 0, 1)),
        (sail.MemoryError, lambda: host.sync_s2d(host, 0, 0, 1)),
        (sail.MemoryError, lambda: device.sync_d2s(device, 0, 0, 1)),
        (sail.MemoryError, lambda: host.sync_d2s(host, 0, 0, 1)),
        (sail.SailTensorError, lambda: device.sync_d2d(host, 0, 0, 1)),
        (sail.MemoryError, lambda: host.sync_d2d_stride(device, 1, 1, 1)),
        (sail.SailTensorError, lambda: Tensor(host, [(0, 1)])),
    ]:
        with pytest.raises(error, match="has none"):
            call()


@pytest.mark.parametrize(
    ("numbers", "error"),
    [
        ((0, 1, 1), sail.MemoryError),
        ((-1, 1, 1), sail.MemoryError),
        ((1, 4, 1), sail.SailTensorError),
        ((1, 0, 1), sail.SailTensorError),
        ((1, 1, -1), sail.SailTensorError),
        ((2**32, 1, 1), sail.SailTensorError),
    ],
)
def test_bad_strides_are_refused(h, numbers, error):
    with pytest.raises(error):
        counting(h, 8).sync_d2d_stride(counting(h, 8), *numbers)
