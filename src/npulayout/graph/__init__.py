"""Finds the format conversions in an Ascend model, what they cost, and how to remove them."""

from npulayout.graph.finder import find_conversions
from npulayout.graph.report import (
    Cause,
    Change,
    Conversion,
    ModelInput,
    Neighbour,
    Operand,
    Report,
    RoundTrip,
)

__all__ = [
    "Cause",
    "Change",
    "Conversion",
    "ModelInput",
    "Neighbour",
    "Operand",
    "Report",
    "RoundTrip",
    "find_conversions",
]
