"""Whether a buffer's length fits its layout, and the likely cause where it does not."""

from collections.abc import Iterator

from npulayout.core.dtypes import bits
from npulayout.core.errors import DataError
from npulayout.core.layout import Layout
from npulayout.core.shapes import ceil_div, round_up

_ALIGNMENTS = [1 << power for power in range(1, 13)]
_TYPES_BY_BITS = {
    4: "int4",
    8: "int8 or uint8",
    16: "float16, bfloat16 or int16",
    32: "float32 or int32",
    64: "float64 or int64",
}


def check_length(nbytes: int, layout: Layout, name: str = "the buffer", frame: str = "") -> str | None:
    """Refuse a length that `layout` cannot account for. Returns a note if a tail was taken as alignment.

    `frame` describes an image of which `layout` is only the last plane.
    """
    if nbytes in (layout.nbytes, layout.min_nbytes):
        return None
    name = name[0].upper() + name[1:] if name.startswith("the ") else name
    claim = f"strides {layout.strides} describe" if layout.strides else f"{layout.description} takes"
    claim = f"{frame} takes" if frame else claim
    mismatch = f"{name} has {nbytes} bytes, but {claim} {layout.nbytes}."
    other_types = list(_other_types(nbytes, layout))
    if not any(width > bits(layout.dtype) for width, _ in other_types):
        if layout.min_nbytes < nbytes < layout.nbytes:
            return None
        for alignment in _ALIGNMENTS:
            if nbytes == round_up(layout.nbytes, alignment):
                spare = nbytes - layout.nbytes
                return (
                    f"{mismatch} Took the last {spare} as alignment to {alignment} bytes, and ignored them."
                )
    if frame:
        causes = ["Check the picture's height and width, and w_stride and h_stride if it has padding."]
    else:
        causes = [*_dense(nbytes, layout), *(cause for _, cause in other_types)]
    causes += _other_causes(nbytes, layout)
    raise DataError("\n".join([mismatch, *causes]))


def _product(layout: Layout, width: int) -> str:
    return f"{'*'.join(map(str, layout.shape)) or 1} * {width / 8:g}"


def _dense(nbytes: int, layout: Layout) -> Iterator[str]:
    if nbytes == layout.data_bytes:
        step = "drop --strides" if layout.strides else "use a plain format, such as ND"
        yield f"{nbytes} = {_product(layout, bits(layout.dtype))}, so it has no padding: {step}."


def _other_types(nbytes: int, layout: Layout) -> Iterator[tuple[int, str]]:
    """The element widths under which this length would be right."""
    own, body = bits(layout.dtype), layout.nbytes - layout.start
    for width, types in _TYPES_BY_BITS.items():
        if width == own or not layout.size:
            continue
        if nbytes == ceil_div(layout.size * width, 8):
            yield (
                width,
                f"{nbytes} = {_product(layout, width)}, the size of unpadded {types}: check the dtype.",
            )
        elif (nbytes - layout.start) * own == body * width:
            ratio = f"* {width // own}" if width > own else f"/ {own // width}"
            arithmetic = f"{nbytes - layout.start} = {body} {ratio}"
            yield (
                width,
                f"{arithmetic}, the size of this layout in {types}, not {layout.dtype}: check the dtype.",
            )


def _other_causes(nbytes: int, layout: Layout) -> Iterator[str]:
    if nbytes < layout.min_nbytes:
        if nbytes != layout.data_bytes:
            missing = layout.min_nbytes - nbytes
            yield f"It is {missing} bytes too short: it may be cut off, or have another shape or format."
        return
    if layout.nbytes and nbytes % layout.nbytes == 0:
        yield f"It may hold a batch of {nbytes // layout.nbytes} such tensors: check the shape."
    if layout.size > 1 and not layout.start:
        options = f"--shape {','.join(map(str, layout.shape))} --dtype {layout.dtype} --size {nbytes}"
        yield f"It may have padding between its values: `npulayout explain {options}` looks for such layouts."
    yield f"If the rest is a tail, say so with --size {nbytes} (nbytes={nbytes} in Python)."
