"""Choosing and opening a back end."""

import ctypes.util
from types import SimpleNamespace

import numpy as np
import pytest

from npulayout import sail
from npulayout.device import Bmlib, DeviceError, Simulator, bmlib_abi


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch):
    for name in ("NPULAYOUT_BACKEND", "NPULAYOUT_BMLIB", "NPULAYOUT_STRICT"):
        monkeypatch.delenv(name, raising=False)


def test_the_default_is_one_shared_simulator():
    assert sail.Handle(1).transfers is sail.Handle(1, " Simulated").transfers
    assert (sail.Handle(0).get_target(), sail.Handle(1).get_sn()) == ("BM1684X", "SIMULATED00000001")
    assert sail.Handle(0, Simulator(target="BM1688")).get_target() == "BM1688"


@pytest.mark.parametrize("number", [-1, 2])
def test_an_absent_device_is_refused(number):
    with pytest.raises(sail.SailDeviceError, match="devices 0 to 1"):
        sail.Handle(number, Simulator(2))


def test_a_library_that_does_not_load_never_falls_back(tmp_path, monkeypatch):
    monkeypatch.setenv("NPULAYOUT_BMLIB", str(tmp_path / "absent.so"))
    with pytest.raises(sail.SailDeviceError, match=r"absent\.so"):
        sail.Handle(0, backend="bmlib")
    monkeypatch.setenv("NPULAYOUT_BACKEND", "bmlib")
    with pytest.raises(sail.SailDeviceError, match=r"absent\.so"):
        sail.Handle(0)
    assert "Simulator" in repr(sail.Handle(0, "simulated"))


def test_another_library_is_refused():
    with pytest.raises(DeviceError, match="bm_dev_getcount"):
        Bmlib(ctypes.util.find_library("m"))


def test_a_status_becomes_an_error():
    with pytest.raises(DeviceError, match=r"bm_malloc_device_byte returned status 5 \(out of memory\)"):
        bmlib_abi.call(SimpleNamespace(bm_malloc_device_byte=lambda: 5), "bm_malloc_device_byte")


@pytest.mark.parametrize(("name", "value"), [("NPULAYOUT_BACKEND", "bmlb"), ("NPULAYOUT_STRICT", "maybe")])
def test_a_mistyped_variable_is_refused(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    with pytest.raises(sail.SailDeviceError, match=f"{name} is '{value}'"):
        sail.Handle(0)


def test_the_environment_turns_strict_mode_on_and_an_argument_overrides_it(monkeypatch):
    monkeypatch.setenv("NPULAYOUT_STRICT", "1")
    with pytest.raises(sail.SyncError):
        sail.Tensor(sail.Handle(0), np.int8([1])).sync_d2s()
    with pytest.warns(sail.SyncWarning):
        sail.Tensor(sail.Handle(0, strict=False), np.int8([1])).sync_d2s()


def test_strict_takes_the_usual_words(monkeypatch):
    monkeypatch.setenv("NPULAYOUT_STRICT", "On")
    with pytest.raises(sail.SyncError):
        sail.Tensor(sail.Handle(0), [2], sail.BM_INT8, True).asnumpy()
    monkeypatch.setenv("NPULAYOUT_STRICT", "off")
    with pytest.warns(sail.SyncWarning):
        sail.Tensor(sail.Handle(0), [2], sail.BM_INT8, True).asnumpy()
