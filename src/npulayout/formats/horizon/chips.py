"""What is known of each BPU's alignment."""

from typing import NamedTuple

from npulayout.formats.format import Parameter


class Chip(NamedTuple):
    row_alignment: int
    """Bytes to which image rows and dynamic strides are rounded up."""
    reports_aligned_shape: bool
    verified: bool = True


CHIPS = {
    **dict.fromkeys(("X3", "J5", "X5"), Chip(16, True)),
    **dict.fromkeys(("J6", "J6E", "J6M", "S100"), Chip(32, False)),
    "S600": Chip(64, False),
    **dict.fromkeys(("J6P", "J6H"), Chip(64, False, verified=False)),
}

CHIP = Parameter("chip", str, "Predict the padding for this chip.", lambda _: ("J6", "X5", "S600"), (*CHIPS,))


def row_alignment(chip: str) -> tuple[int, str]:
    """A chip's alignment in bytes, and a phrase that says where it comes from."""
    known = CHIPS[chip]
    source = "J6E's and J6M's" if chip == "J6" else f"{chip}'s" if known.verified else f"{chip}'s probable"
    return known.row_alignment, f"{source} alignment of {known.row_alignment} bytes"
