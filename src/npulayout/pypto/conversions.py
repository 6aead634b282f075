"""transdata: checks a call as the documented interface does, then runs it on the host."""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from npulayout import api
from npulayout.core.buffers import as_array
from npulayout.core.dtypes import Dtype
from npulayout.core.errors import AssumptionWarning, DtypeError, LayoutError
from npulayout.core.layout import Layout
from npulayout.core.shapes import Shape, whole_number
from npulayout.pypto.enums import HOST_TYPES, DataType, TileOpFormat, tile_op_format
from npulayout.pypto.kinds import CONVERSIONS, Conversion, block_size, feature_layout, weight_layout
from npulayout.pypto.tensors import Tensor, holding, real_shape
from npulayout.pypto.tiles import check_tile, get_vec_tile_shapes, scratch_warning

INT32_MAX = 2**31 - 1
_TYPES = tuple(DataType[f"DT_{name}"] for name in ("FP16", "BF16", "INT8", "INT16", "INT32", "FP32"))
_REVERSIBLE = {5: TileOpFormat.TILEOP_NC1HWC0, 6: TileOpFormat.TILEOP_NDC1HWC0}


def transdata(
    input: Any, transDataType: Any = None, group: int = 1, *, format: Any = None, channels: int | None = None
) -> Tensor:
    """A Tensor or an array in the format `transDataType` (or `format`), a TileOpFormat or its number.

    TILEOP_ND converts back from NC1HWC0 or NDC1HWC0, and keeps `channels` channels, by default all C1 * C0.
    Each of the `group` groups is padded alone. What the documented device cannot do is computed, with an
    AssumptionWarning.
    """
    source = input if isinstance(input, Tensor) else holding(as_array(input))
    shape, group = real_shape(source), whole_number(group, "group", 1)
    conversion = _conversion(_target(transDataType, format), shape, source.format)
    dtype = _checked_type(source.dtype)
    _check_size(conversion, shape, group)
    if conversion.is_reverse:
        layout = _stored_layout(conversion, shape, dtype, group, channels)
    elif channels is not None:
        raise LayoutError(
            f"channels crops on the way back to TILEOP_ND; {conversion.name} has no use for it."
        )
    else:
        layout = (weight_layout if conversion.is_weight else feature_layout)(shape, dtype, group)
    scratch = None
    if tile := tuple(get_vec_tile_shapes()):
        check_tile(conversion, tile, dtype)
        scratch = scratch_warning(conversion, tile, shape, dtype, group)
    values = np.asarray(source)
    result = (
        api.unpack(np.ascontiguousarray(values), layout)
        if conversion.is_reverse
        else api.pack(values, layout)
    )
    cropped = conversion.is_reverse and layout.padding_bytes
    lost = int(np.count_nonzero(values) - np.count_nonzero(result)) if cropped else 0
    for caution in filter(None, [*_beyond_the_device(conversion, layout, group, lost), scratch]):
        warnings.warn(caution, AssumptionWarning, stacklevel=2)
    return holding(result, format=conversion.target)


def _target(documented: Any, released: Any) -> TileOpFormat:
    targets = {tile_op_format(each) for each in (documented, released) if each is not None}
    if len(targets) != 1:
        raise LayoutError(
            "transdata needs one target, as transDataType or as format: they are the same argument."
        )
    return targets.pop()


def _conversion(target: TileOpFormat, shape: Shape, current: TileOpFormat) -> Conversion:
    candidates = [each for each in CONVERSIONS if each.target == target]
    if not candidates:
        raise LayoutError(
            f"transdata has no conversion to {target.name}. Use npulayout.pack(x, 'FRACTAL_NZ')."
        )
    found = next((each for each in candidates if len(each.input_axes) == len(shape)), None)
    if found is None:
        ranks = " or ".join(f"{len(each.input_axes)} ({', '.join(each.input_axes)})" for each in candidates)
        raise LayoutError(
            f"{target.name} takes an input of rank {ranks}, but {list(shape)} has rank {len(shape)}."
        )
    # Arrays and new tensors say ND whatever they hold.
    if current != TileOpFormat.TILEOP_ND and not (found.is_reverse and current == _REVERSIBLE[len(shape)]):
        raise LayoutError(f"{found.name} cannot take a tensor that is already in {current.name}.")
    return found


def _checked_type(dtype: DataType) -> Dtype:
    if dtype not in _TYPES:
        raise DtypeError(
            f"transdata takes {', '.join(each.name for each in _TYPES)}, not {dtype.name}. "
            "Cast the input, or use npulayout.pack, which takes every type."
        )
    return HOST_TYPES[dtype]


def _check_size(conversion: Conversion, shape: Shape, group: int) -> None:
    count, axis = math.prod(shape), conversion.grouped_axis
    if count == 0:
        raise LayoutError(f"transdata takes no empty tensor, and {list(shape)} has no elements.")
    if count > INT32_MAX:
        raise LayoutError(
            f"transdata takes at most INT32_MAX = {INT32_MAX} elements, "
            f"but {'*'.join(map(str, shape))} = {count}."
        )
    _check_divides(group, axis, conversion.named(shape)[axis])


def _check_divides(group: int, what: str, length: int) -> None:
    each, left_over = divmod(length, group)
    if left_over:
        raise LayoutError(f"group={group} must divide {what}, but {length} = {group} * {each} + {left_over}.")


def _stored_layout(conversion: Conversion, shape: Shape, dtype: Dtype, group: int, channels: Any) -> Layout:
    """The layout that the input of a reverse conversion is in."""
    lengths, c0 = conversion.named(shape), block_size(dtype)
    if lengths["C0"] != c0:
        raise LayoutError(
            f"C0 is 32 / {dtype.itemsize} = {c0} for {dtype}, but the last axis of {list(shape)} "
            f"is {lengths['C0']}. For another C0, use npulayout.unpack with c0."
        )
    lanes = lengths["C1"] * c0
    lengths["C"] = lanes if channels is None else whole_number(channels, "channels", 1)
    if lengths["C"] > lanes:
        raise LayoutError(
            f"channels={channels} is more than the input holds: C1 * C0 = {lengths['C1']} * {c0} = {lanes}."
        )
    _check_divides(group, "channels", lengths["C"])
    logical = tuple(lengths[axis] for axis in "NCDHW" if axis in lengths)
    return feature_layout(logical, dtype, group, lanes // group)


def _beyond_the_device(conversion: Conversion, layout: Layout, group: int, lost: int) -> Iterator[str]:
    """`lost` counts dropped values other than zero. That is no error: a device may leave junk there."""
    computed = "The documented device operation does not support that; it is computed here on the host."
    if layout.padding_bytes:
        action = "drops padding" if conversion.is_reverse else "adds zero padding"
        grouped = f" in {group} groups" if group > 1 else ""
        stored = list(layout.storage_shape or ())
        doubt = (
            f"It drops values that are not zero, {lost} in all. "
            "If they are data, pass the group and channels that the input was made with. "
        ) * bool(lost)
        yield (
            f"{conversion.name} {action}: {list(layout.shape)}{grouped} is stored as {stored}. "
            f"{doubt}{computed}"
        )
    if layout.dtype == np.int8 and not conversion.takes_int8:
        yield f"{conversion.name} is given int8. {computed}"
    if conversion.is_reverse and "D" in conversion.input_axes and layout.shape[0] > 1:
        yield f"{conversion.name} is given N = {layout.shape[0]} rather than 1. {computed}"
