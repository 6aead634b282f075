"""Handle, Dtype and Tensor of Sophgo's SAIL, on a checking simulator or on Sophgo's runtime.

Replace `import sophon.sail as sail` with `from npulayout import sail`.
"""

from typing import TYPE_CHECKING

from npulayout.device import SyncError, SyncWarning
from npulayout.sail.dtypes import Dtype
from npulayout.sail.errors import DataTypeError, MemoryError, NotSupport, SailDeviceError, SailTensorError
from npulayout.sail.handle import Handle
from npulayout.sail.tensor import Tensor

BM_FLOAT32 = Dtype.BM_FLOAT32
BM_FLOAT16 = Dtype.BM_FLOAT16
BM_INT8 = Dtype.BM_INT8
BM_UINT8 = Dtype.BM_UINT8
BM_INT16 = Dtype.BM_INT16
BM_UINT16 = Dtype.BM_UINT16
BM_INT32 = Dtype.BM_INT32
BM_UINT32 = Dtype.BM_UINT32
BM_BFLOAT16 = Dtype.BM_BFLOAT16

__all__ = [
    "BM_BFLOAT16",
    "BM_FLOAT16",
    "BM_FLOAT32",
    "BM_INT8",
    "BM_INT16",
    "BM_INT32",
    "BM_UINT8",
    "BM_UINT16",
    "BM_UINT32",
    "DataTypeError",
    "Dtype",
    "Handle",
    "MemoryError",
    "NotSupport",
    "SailDeviceError",
    "SailTensorError",
    "SyncError",
    "SyncWarning",
    "Tensor",
]

# Hidden from type checkers, which would otherwise accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise AttributeError(
            f"npulayout.sail has no {name!r}: it offers SAIL's Handle, Dtype and Tensor only. Engine, Bmcv "
            "and the rest need sophon.sail and its own Tensor, so pass data across with asnumpy()."
        )
