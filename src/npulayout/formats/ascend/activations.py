"""Feature maps with their channels in blocks."""

from npulayout.core.layout import Layout
from npulayout.formats.ascend.cube import C0, FIXED_C0, ascend_format, block_size, fixed_block_size
from npulayout.formats.format import Example
from npulayout.formats.request import Request


def _nc1hwc0(tensor: Request) -> Layout:
    return tensor.blocked("N", "C", "H", "W", ("C", block_size(tensor)))


def _nc1hwc0_c04(tensor: Request) -> Layout:
    return tensor.blocked("N", "C", "H", "W", ("C", fixed_block_size(tensor, 4)))


def _ndc1hwc0(tensor: Request) -> Layout:
    return tensor.blocked("N", "D", "C", "H", "W", ("C", block_size(tensor)))


FORMATS = (
    ascend_format(
        "NC1HWC0",
        _nc1hwc0,
        parameters=(C0,),
        aliases=("5HD",),
        summary="Feature maps: channels in blocks of C0, innermost.",
        storage="N, ceil(C/C0), H, W, C0",
        example=Example((1, 20, 1, 3)),
    ),
    ascend_format(
        "NC1HWC0_C04",
        _nc1hwc0_c04,
        parameters=(FIXED_C0,),
        summary="First-layer inputs: NC1HWC0 with C0 = 4 for every type.",
        storage="N, ceil(C/4), H, W, 4",
        example=Example((1, 3, 2, 2)),
    ),
    ascend_format(
        "NDC1HWC0",
        _ndc1hwc0,
        axes="NCDHW",
        parameters=(C0,),
        aliases=("6HD",),
        summary="Volumes: NC1HWC0 for each depth.",
        storage="N, D, ceil(C/C0), H, W, C0",
        example=Example((1, 20, 2, 1, 2)),
    ),
)
