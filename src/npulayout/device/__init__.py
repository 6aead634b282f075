"""The back ends of `npulayout.sail`: a simulator, and Sophgo's runtime."""

from npulayout.device.bmlib import Bmlib
from npulayout.device.errors import DeviceError, SyncError, SyncWarning
from npulayout.device.protocol import Transfers
from npulayout.device.simulated import Simulator

__all__ = ["Bmlib", "DeviceError", "Simulator", "SyncError", "SyncWarning", "Transfers"]
