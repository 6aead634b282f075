"""Forgotten syncs are reported, and correct programs are not."""

import contextlib
import linecache
import random

import numpy as np
import pytest

import npulayout as nl
from npulayout import sail
from npulayout.device import Simulator
from npulayout.sail import Tensor

DATA = np.arange(8, dtype=np.int8)
FLAT = nl.layout("ND", (8,), "int8")


def fresh(h, host=True):
    return Tensor(h, [8], sail.BM_INT8, host, True)


HOST_READS = [
    lambda h, t, path: t.asnumpy(),
    lambda h, t, path: t[2],
    lambda h, t, path: t.scale_to(1),
    lambda h, t, path: t.unpack(FLAT),
    lambda h, t, path: t.host_array(),
    lambda h, t, path: np.asarray(t),
    lambda h, t, path: t.dump_data(path / "dump"),
    lambda h, t, path: t.sync_s2d(),
    lambda h, t, path: fresh(h).sync_s2d(t, 1, 0, 2),
    lambda h, t, path: Tensor(t, [2], 2).asnumpy(),
]
DEVICE_READS = [
    lambda h, t: t.sync_d2s(),
    lambda h, t: fresh(h).sync_d2s(t, 0, 0, 2),
    lambda h, t: fresh(h).sync_d2d(t, 0, 0, 2),
    lambda h, t: fresh(h).sync_d2d_stride(t, 2, 1, 2),
    lambda h, t: Tensor(Tensor(t, [4, 2], 0), [(0, 4), (0, 1)]),
]


@contextlib.contextmanager
def one_warning_from_a_lambda(text):
    with pytest.warns(sail.SyncWarning, match=text) as caught:
        yield
    (warning,) = caught
    assert warning.filename == __file__
    assert linecache.getline(__file__, warning.lineno).strip().startswith("lambda")


@pytest.fixture
def lenient(h):
    """Asking for `h` keeps the device open between tests."""
    return sail.Handle(0, strict=False)


@pytest.mark.parametrize("read", HOST_READS)
def test_stale_and_uninitialised_host_reads(lenient, read, tmp_path):
    with one_warning_from_a_lambda("uninitialised host"):
        read(lenient, fresh(lenient), tmp_path)
    tensor = fresh(lenient)
    tensor.zeros()
    tensor.sync_d2d(fresh(lenient), 0, 2, 1)
    with one_warning_from_a_lambda("stale host data.*sync_d2s"):
        read(lenient, tensor, tmp_path)
    tensor.sync_d2s()
    read(lenient, tensor, tmp_path)


@pytest.mark.parametrize("read", DEVICE_READS)
def test_device_reads_without_an_upload_or_after_a_reallocation(lenient, read):
    with one_warning_from_a_lambda("never uploaded.*sync_s2d"):
        read(lenient, Tensor(lenient, DATA))
    tensor = fresh(lenient)
    tensor.reshape([9])
    with one_warning_from_a_lambda("uninitialised device"):
        read(lenient, tensor)
    tensor.ones()
    read(lenient, tensor)


def test_strict_mode_raises_before_the_data_is_lost(h):
    tensor = Tensor(h, DATA)
    with pytest.raises(sail.SyncError, match="between 0 and 7"):
        tensor.sync_d2s()
    assert list(tensor) == DATA.tolist()


def test_a_copy_is_strict_if_its_destination_is(h, lenient):
    with pytest.raises(sail.SyncError):
        fresh(h).sync_d2d(Tensor(lenient, DATA), 0, 0, 1)


def test_a_sync_without_a_device_is_reported(lenient):
    with pytest.warns(sail.SyncWarning, match="copies nothing"):
        Tensor(lenient, DATA, True, False).sync_s2d()


def test_a_size_in_elements_instead_of_bytes_is_caught(h):
    tensor = Tensor(h, np.ones(100, np.float32))
    tensor.sync_s2d(99)
    with pytest.raises(sail.SyncError, match="between 24 and 99"):
        tensor.sync_d2s()


def test_writes_through_numpy_are_noticed():
    h = sail.Handle(0, Simulator(), strict=True)
    tensor, other = fresh(h), fresh(h, host=False)
    memory = tensor.host_array(writable=True)
    for value in (1, 2):
        other.sync_d2d(tensor, 0, 0, 8)
        memory[5] = value
        other.sync_d2d(tensor, 0, 0, 5)
        with pytest.raises(sail.SyncError, match=r"never uploaded.*element 5"):
            other.sync_d2d(tensor, 0, 0, 8)
        tensor.sync_s2d()
    tensor.sync_d2d(other, 0, 0, 8)
    memory[:] = 3
    tensor.sync_s2d()
    tensor.sync_d2s()
    assert list(tensor) == [3] * 8


def test_lending_one_part_leaves_the_rest_uninitialised(h):
    tensor = fresh(h)
    Tensor(tensor, [4], 0).host_array(writable=True)[:] = 1
    tensor.sync_s2d(4)
    with pytest.raises(sail.SyncError, match=r"uninitialised.*between 4 and 7"):
        tensor.sync_s2d()


@pytest.mark.parametrize("seed", range(8))
def test_reports_agree_with_a_model_that_numbers_every_write(seed):
    """Each side of each element holds the number of its last write; a read is sound if that is the latest."""
    rng, size = random.Random(seed), 40
    h = sail.Handle(0, Simulator(), strict=True)
    tensor, scratch = (Tensor(h, [size], sail.BM_UINT8, True, True) for _ in range(2))
    host, device = np.full(size, -1), np.zeros(size, int)
    for write in range(1, 300):
        start = rng.randrange(size - 4)
        count = rng.randint(4, min(12, size - start))
        view, at = Tensor(tensor, [count], start), np.arange(start, start + count)
        fourth = at[::4][: count // 4]
        scratch.zeros()
        call, arguments, sound, changes = rng.choice(
            [
                (view.update_data, [bytes(count)], True, [(host, at, write)]),
                (view.ones, [], True, [(host, at, write), (device, at, write)]),
                (view.sync_d2d, [scratch, 0, 0, count], True, [(device, at, write)]),
                (view.sync_d2d_stride, [scratch, 1, 4, count // 4], True, [(device, fourth, write)]),
                (view.asnumpy, [], (host >= device)[at].all(), []),
                (scratch.sync_d2d_stride, [view, 4, 1, count // 4], (device >= host)[fourth].all(), []),
                (view.sync_s2d, [], (host >= device)[at].all(), [(device, at, host[at])]),
                (view.sync_d2s, [], (device >= host)[at].all(), [(host, at, device[at])]),
            ]
        )
        with contextlib.nullcontext() if sound else pytest.raises(sail.SyncError):
            call(*arguments)
            for side, where, value in changes:
                side[where] = value
