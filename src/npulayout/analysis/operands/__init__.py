"""Brings an array, an array file, a dumped tensor or a raw buffer to one form: the logical tensor."""

from npulayout.analysis.operands.buffers import is_dense, scratch
from npulayout.analysis.operands.loading import UNTYPED, kind_of, load, located
from npulayout.analysis.operands.model import Describe, Description, Hints, Operand, Source, stated

__all__ = [
    "UNTYPED",
    "Describe",
    "Description",
    "Hints",
    "Operand",
    "Source",
    "is_dense",
    "kind_of",
    "load",
    "located",
    "scratch",
    "stated",
]
