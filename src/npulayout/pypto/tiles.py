"""The vector tile shape. It decides whether a device could run a conversion, never the result."""

import math
from typing import Any

from npulayout.core.dtypes import Dtype
from npulayout.core.errors import LayoutError
from npulayout.core.shapes import Shape, round_up, whole_numbers
from npulayout.pypto.enums import TileOpFormat
from npulayout.pypto.kinds import BLOCK_BYTES, N0, Conversion, block_size

UB_BYTES = 196_608
_MAX_TILE_RANK = 6

_tile_shape: Shape = ()


def set_vec_tile_shapes(*shapes: Any) -> None:
    """Set the tile shape that `transdata` checks, for the whole process. No arguments unset it."""
    global _tile_shape
    tile = whole_numbers(shapes[0] if len(shapes) == 1 else shapes, "the tile shape")
    if len(tile) > _MAX_TILE_RANK or any(length < 1 for length in tile):
        raise LayoutError(f"A tile shape has at most {_MAX_TILE_RANK} lengths, all positive, unlike {tile}.")
    _tile_shape = tile


def get_vec_tile_shapes() -> list[int]:
    """The tile shape that was set, or an empty list."""
    return list(_tile_shape)


def check_tile(conversion: Conversion, tile: Shape, dtype: Dtype) -> None:
    """Refuse a tile that breaks documented rules, naming all that it breaks."""
    if len(tile) != len(conversion.input_axes):
        raise LayoutError(
            f"The tile shape {tile} has rank {len(tile)}, but must have that of the input of "
            f"{conversion.name}, {len(conversion.input_axes)}: ({', '.join(conversion.input_axes)})."
        )
    faults = _alignment_faults(conversion, conversion.named(tile), dtype)
    # With aligned tiles, the output tile has as many elements as the input tile.
    needed = 2 * math.prod(tile) * dtype.itemsize
    if needed > UB_BYTES:
        faults.append(
            f"The input and output tiles take 2 * {'*'.join(map(str, tile))} * {dtype.itemsize} = {needed} "
            f"bytes, but the UB has {UB_BYTES}."
        )
    if faults:
        raise LayoutError(
            f"The tile shape {tile} does not suit {conversion.name} of {dtype}. {' '.join(faults)} "
            "Change it with set_vec_tile_shapes."
        )


def _alignment_faults(conversion: Conversion, tile: dict[str, int], dtype: Dtype) -> list[str]:
    c0, size, faults = block_size(dtype), dtype.itemsize, []
    if tile["W"] % c0:
        role = "W" if conversion.is_reverse else "The last axis, W,"
        faults.append(
            f"{role} must be {BLOCK_BYTES}-byte aligned, but {tile['W']} * {size} = "
            f"{tile['W'] * size} bytes; {round_up(tile['W'], c0)} would do."
        )
    if conversion.is_reverse:
        if tile["C0"] != c0:
            faults.append(f"The last axis must be the whole of C0 = {c0}, not {tile['C0']}.")
        return faults
    multiples = [
        ("C", f"C0 = {BLOCK_BYTES} / {size} = {c0}", c0),
        *[("N", f"N0 = {N0}", N0)] * conversion.is_weight,
    ]
    for axis, rule, multiple in multiples:
        if tile[axis] % multiple:
            faults.append(
                f"{axis} must be a multiple of {rule}, but is {tile[axis]}; "
                f"{round_up(tile[axis], multiple)} would do."
            )
    return faults


def scratch_warning(
    conversion: Conversion, tile: Shape, shape: Shape, dtype: Dtype, group: int
) -> str | None:
    """PyPTO's source gives each tile a scratch tensor, which the documented budget leaves out."""
    c0, lengths = block_size(dtype), conversion.named(shape)
    lengths[conversion.grouped_axis] //= group
    cut = {axis: min(length, lengths[axis]) for axis, length in conversion.named(tile).items()}
    if not conversion.is_reverse:
        cut.update(C=round_up(cut["C"], c0), W=round_up(cut["W"], c0))
        cut["N"] = round_up(cut["N"], N0 if conversion.is_weight else 1)
    elements = math.prod(cut.values())
    scratch = _scratch(conversion, cut, c0, 32 if dtype.itemsize == 1 else 16)
    needed = (elements + scratch) * dtype.itemsize
    if needed <= UB_BYTES:
        return None
    return (
        f"The tile {tile} meets the documented UB budget, but with PyPTO's scratch tensor it takes at least "
        f"({elements} + {scratch}) * {dtype.itemsize} = {needed} bytes of {UB_BYTES}, "
        "so a device may refuse it."
    )


def _scratch(conversion: Conversion, tile: dict[str, int], c0: int, transposed_rows: int) -> int:
    elements, pixels = math.prod(tile.values()), tile["H"] * tile["W"]
    if conversion.is_reverse:
        return elements // (tile["N"] if "D" in tile else 1) + c0 * round_up(pixels, transposed_rows)
    plane, one_depth = pixels * round_up(c0, transposed_rows), elements // tile.get("D", 1)
    return {
        TileOpFormat.TILEOP_NC1HWC0: elements + plane,
        TileOpFormat.TILEOP_NDC1HWC0: elements // tile["N"] + plane,
        TileOpFormat.TILEOP_FRACTAL_Z: 2 * elements + plane,
        TileOpFormat.TILEOP_FRACTAL_Z_3D: elements + one_depth + 2 * max(one_depth, plane),
    }[conversion.target]
