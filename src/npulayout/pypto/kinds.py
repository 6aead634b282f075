"""The six conversions, and where each puts an element. Every group is padded alone, unlike in CANN."""

from typing import NamedTuple

from npulayout.core.dtypes import Dtype
from npulayout.core.layout import Layout
from npulayout.core.shapes import Shape, round_up
from npulayout.formats import Request
from npulayout.pypto.enums import TileOpFormat

BLOCK_BYTES = 32
N0 = 16


class Conversion(NamedTuple):
    name: str
    target: TileOpFormat
    input_axes: tuple[str, ...]
    grouped_axis: str
    takes_int8: bool = True

    @property
    def is_reverse(self) -> bool:
        return self.target == TileOpFormat.TILEOP_ND

    @property
    def is_weight(self) -> bool:
        return self.grouped_axis == "N"

    def named(self, shape: Shape) -> dict[str, int]:
        """An input's lengths, or a tile's, by axis."""
        return dict(zip(self.input_axes, shape, strict=True))


CONVERSIONS = (
    Conversion("NCHW2NC1HWC0", TileOpFormat.TILEOP_NC1HWC0, (*"NCHW",), "C"),
    Conversion("NCDHW2NDC1HWC0", TileOpFormat.TILEOP_NDC1HWC0, (*"NCDHW",), "C", takes_int8=False),
    Conversion("NCHW2Fractal_Z", TileOpFormat.TILEOP_FRACTAL_Z, (*"NCHW",), "N"),
    Conversion("NCDHW2Fractal_Z_3D", TileOpFormat.TILEOP_FRACTAL_Z_3D, (*"NCDHW",), "N"),
    Conversion("NC1HWC02NCHW", TileOpFormat.TILEOP_ND, ("N", "C1", "H", "W", "C0"), "C1"),
    Conversion(
        "NDC1HWC02NCDHW", TileOpFormat.TILEOP_ND, ("N", "D", "C1", "H", "W", "C0"), "C1", takes_int8=False
    ),
)


def block_size(dtype: Dtype) -> int:
    """C0."""
    return BLOCK_BYTES // dtype.itemsize


def _request(shape: Shape, dtype: Dtype) -> Request:
    return Request("transdata", shape, dtype, "NCHW" if len(shape) == 4 else "NCDHW", {})


def feature_layout(shape: Shape, dtype: Dtype, group: int, lanes: int | None = None) -> Layout:
    """NC1HWC0 or NDC1HWC0 in which each group of channels has `lanes` places."""
    tensor, c0 = _request(shape, dtype), block_size(dtype)
    channels = tensor["C"] // group
    lanes = lanes or round_up(channels, c0)
    tensor.derive(
        "lane", group * lanes, tensor.term("C"), tensor.term("C", over=channels, times=lanes - channels)
    )
    depth = ["D"] * (len(shape) == 5)
    return tensor.blocked("N", *depth, "lane", "H", "W", ("lane", c0))


def weight_layout(shape: Shape, dtype: Dtype, group: int) -> Layout:
    """One ungrouped FRACTAL_Z or FRACTAL_Z_3D per group of output channels, stacked."""
    tensor = _request(shape, dtype)
    outputs = tensor["N"] // group
    tensor.derive("group", group, tensor.term("N", over=outputs))
    tensor.derive("out", outputs, tensor.term("N", modulo=outputs))
    return tensor.blocked("group", "D", "C", "H", "W", "out", ("out", N0), ("C", block_size(dtype)), merge=5)
