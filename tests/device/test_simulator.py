import numpy as np
import pytest

import npulayout as nl
from npulayout import sail
from npulayout.device import DeviceError, Simulator, Transfers
from npulayout.sail import Handle, Tensor


def test_capacity_is_per_device_and_returns_with_the_last_view():
    simulator = Simulator(2, capacity=100)
    source = Tensor(Handle(0, simulator), [20], sail.BM_INT32, False, True)
    view = Tensor(source, [1], 0)
    del source
    with pytest.raises(RuntimeError, match="100 less 80 in use leaves 20") as caught:
        Tensor(Handle(0, simulator), [21], sail.BM_INT8, False, True)
    assert isinstance(caught.value, nl.Error)
    full = Tensor(Handle(1, simulator), [100], sail.BM_INT8, True, True)
    del view
    assert (simulator.used_bytes(0), simulator.used_bytes(1)) == (0, full.nbytes())


def test_a_reshape_that_does_not_fit_keeps_the_tensor():
    tensor = Tensor(Handle(0, Simulator(capacity=10)), np.int8([1, 2]), False)
    with pytest.raises(DeviceError):
        tensor.reshape([11])
    assert tensor.asnumpy().tolist() == [1, 2]


@pytest.mark.parametrize("host", [True, False])
def test_an_absurd_size_is_refused(host):
    with pytest.raises(DeviceError, match="cannot allocate"):
        Tensor(Handle(0, "simulated"), [2**40, 2**40], sail.BM_INT8, host, not host)


def test_offsets_beyond_4_gib():
    whole = Tensor(Handle(0, Simulator(), strict=True), [2**30 + 2], sail.BM_FLOAT32, False, True)
    Tensor(whole, [1], 2**30).ones()
    assert Tensor(whole, [3], 2**30 - 1).asnumpy().tolist() == [0, 1, 0]
    assert whole.asnumpy([1]).tolist() == [0]


def test_transfers_are_counted_per_device():
    simulator = Simulator()
    h = Handle(0, simulator)
    source, target = Tensor(h, np.ones(10, np.float32)), Tensor(h, [10], sail.BM_FLOAT32, False, True)
    source.sync_s2d()
    source.sync_s2d(6)
    target.sync_d2d(source, 0, 0, 3)
    target.sync_d2d_stride(source, 2, 1, 5)
    target.asnumpy([2])
    source.asnumpy()
    assert Handle(0, simulator).transfers == Transfers(2, 46, 1, 8, 2, 32)
    assert Handle(1, simulator).transfers == Transfers()
    h.transfers.reset()
    assert h.transfers == Transfers()


def test_copies_between_two_devices_go_through_the_host():
    simulator = Simulator(2)
    first, second = (Handle(number, simulator, strict=True) for number in (0, 1))
    source, target = (
        Tensor(first, np.int8([1, 2, 3, 4]), False),
        Tensor(second, [8], sail.BM_INT8, False, True),
    )
    target.sync_d2d(source, 1, 1, 3)
    assert (first.transfers.d2s_bytes, second.transfers.s2d_bytes) == (3, 3)
    target.sync_d2d_stride(source, 1, 4, 2)
    assert (target.device_id(), target.asnumpy().tolist()) == (1, [1, 2, 3, 4, 2, 0, 0, 0])


def test_a_strided_copy_into_a_full_device_needs_no_room():
    simulator = Simulator(2, capacity=4)
    source = Tensor(Handle(0, simulator), np.int8([1, 2, 3, 4]), False)
    target = Tensor(Handle(1, simulator), np.int8([9, 9, 9, 9]), False)
    target.sync_d2d_stride(source, 2, 1, 2)
    assert target.asnumpy().tolist() == [1, 3, 9, 9]
