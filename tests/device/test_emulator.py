"""The bmlib back end on Sophgo's emulator. A call that slips past the checks ends the child process."""

import shutil
import textwrap
from pathlib import Path

import pytest

from support import emulator

pytestmark = pytest.mark.download

PRELUDE = """
import numpy as np, pytest
from npulayout import sail
def device_bytes(h, count):
    tensor = sail.Tensor(h, [0], sail.BM_UINT8, False, True)
    tensor.reshape([count])  # unlike the constructor, this does not clear the memory
    return tensor
"""


def run(program, **variables):
    output = emulator.run("-c", f"{PRELUDE}{textwrap.dedent(program)}\nprint('finished')", **variables)
    assert "finished" in output


def test_the_tensor_tests_pass():
    assert emulator.run_tests(Path(__file__).parents[1] / "sail") > 200


def test_only_device_0_opens_and_it_can_be_opened_again():
    run("""
        for number in (1, -1, 2**32):
            with pytest.raises(sail.SailDeviceError, match="only device 0"):
                sail.Handle(number)
        assert (sail.Handle(0).get_target(), sail.Handle(0).get_sn()) == ("BM1684X", "Error")
    """)


def test_tensors_outlive_their_handle_and_are_freed_at_exit():
    run("""
        tensor = sail.Tensor(sail.Handle(0), np.int8([1, 2]), False)
        cycle = [sail.Tensor(tensor, [1], 1), sail.Tensor(sail.Handle(0), np.int8([3]))]
        cycle.append(cycle)
        del tensor
        assert cycle[0].asnumpy().tolist() == [2]
    """)


def test_exhausted_and_fragmented_memory_is_an_exception():
    run("""
        h, gib = sail.Handle(0), 2**30
        with pytest.raises(RuntimeError, match="Split it"):
            device_bytes(h, 4 * gib)
        first, second, third = (device_bytes(h, gib) for _ in range(3))
        with pytest.raises(RuntimeError, match="largest free piece"):
            device_bytes(h, gib)
        del second
        with pytest.raises(RuntimeError, match="largest free piece"):
            device_bytes(h, gib + 1)
        del first
        device_bytes(h, 2 * gib)
        del third
        everything = device_bytes(h, 3968 << 20)
        with pytest.raises(RuntimeError, match="largest free piece"):
            device_bytes(h, 1)
    """)


def test_a_large_round_trip_by_way_of_the_simulator():
    run("""
        data = np.random.default_rng(0).integers(0, 256, 1 << 20, np.uint8)
        board, laptop = sail.Handle(0), sail.Handle(0, "simulated")
        tensor = sail.Tensor(board, data, False)
        for h in (board, laptop, board):
            tensor, source = device_bytes(h, data.size), tensor
            tensor.sync_d2d(source, 0, 0, data.size)
        assert np.array_equal(tensor.asnumpy(), data)
    """)


def test_an_incomplete_or_misconfigured_emulator_is_refused(tmp_path):
    refusal = "with pytest.raises(sail.SailDeviceError, match={!r}): sail.Handle(0)"
    run(
        refusal.format("libcmodel.so beside it"),
        NPULAYOUT_BMLIB=str(shutil.copy(emulator.library(), tmp_path)),
    )
    run(refusal.format("Unset it"), CMODEL_GLOBAL_MEM_SIZE="1073741824")
