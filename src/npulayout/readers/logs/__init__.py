"""Tensor descriptions in the logs of Horizon's and Rockchip's tools."""

from npulayout.readers.logs.buffers import LoggedBuffer, read_buffer
from npulayout.readers.logs.info import TensorInfo
from npulayout.readers.logs.reader import load_log, read_log
from npulayout.readers.logs.selection import infer_files, named_tensors, select_tensor

__all__ = [
    "LoggedBuffer",
    "TensorInfo",
    "infer_files",
    "load_log",
    "named_tensors",
    "read_buffer",
    "read_log",
    "select_tensor",
]
