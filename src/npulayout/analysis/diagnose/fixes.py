"""Writes a reading as the command and as the Python call that perform it."""

import shlex
from typing import Any

import numpy as np

from npulayout import api
from npulayout.core.builders import strided
from npulayout.core.dtypes import Array, dtype_name
from npulayout.core.layout import Layout
from npulayout.core.quant import Quant

OUTPUT = "decoded.npy"
# Parameters with an option of their own; `--param` takes any other.
_FLAGS = ("c0", "c1", "groups", "w_stride", "h_stride", "input_size", "hidden_size", "chip", "pitches")


def _numbers(values: Array) -> list[str]:
    """NumPy prints the shortest text that reads back as the same float32."""
    return [str(each) for each in values.reshape(-1)]


def _listed(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)


def phrase(layout: Layout) -> str:
    """Such as "NC1HWC0 int8 (c0 32, axis 1 reversed)"."""
    details = [f"{name} {value}" for name, value in layout.params]
    details += [f"strides {_listed(layout.strides)}"] if layout.strides else []
    details += [f"after {layout.start} bytes"] if layout.start else []
    details += [f"axis {axis} reversed" for axis in layout.flip]
    name = f"{layout.format} {layout.dtype}" if layout.format else str(layout.dtype)
    return f"{name} ({', '.join(details)})" if details else name


def natural_size(layout: Layout) -> int:
    """The size that the layout's description implies, with no tail."""

    if layout.strides is not None:
        return strided(layout.shape, layout.dtype, layout.strides, start=layout.start).nbytes
    params = dict(layout.params)
    return int(
        api.layout(
            str(layout.format), layout.shape, layout.dtype, axes=layout.axes, start=layout.start, **params
        ).nbytes
    )


def _placing(layout: Layout) -> dict[str, Any]:
    """The keywords that `layout` and `strided` share."""
    keywords = {
        "axes": None if layout.axes == "ND" else layout.axes,
        "start": layout.start,
        "flip": layout.flip,
        "nbytes": None if layout.nbytes == natural_size(layout) else layout.nbytes,
    }
    return {name: value for name, value in keywords.items() if value}


def command(file: str, layout: Layout, quant: Quant | None) -> str:
    described = {"format": layout.format} if layout.strides is None else {"strides": layout.strides}
    options = {
        **described,
        "shape": layout.shape or "[]",
        "dtype": dtype_name(layout.dtype),
        **_placing(layout),
    }
    pairs = [("size" if name == "nbytes" else name, _listed(value)) for name, value in options.items()]
    for name, value in layout.params:
        pairs.append((name, _listed(value)) if name in _FLAGS else ("param", f"{name}={_listed(value)}"))
    if quant is not None:
        pairs.append(("scale", _listed(_numbers(quant.scale))))
        if np.any(quant.zero_point):
            pairs.append(("zero_point", _listed(_numbers(quant.zero_point))))
        given = (("quant_axis", quant.axis), ("group_size", quant.group_size))
        pairs += [(name, str(value)) for name, value in given if value is not None]
    elif layout.dtype != np.float32:
        pairs.append(("out_dtype", "float32"))
    words = ["npulayout", "unpack", f"./{file}" if file.startswith("-") else file, "-o", OUTPUT]
    for name, text in pairs:
        flag = "--" + name.replace("_", "-")
        words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join(words)


def call(layout: Layout, quant: Quant | None) -> str:
    """An expression in `nl` and `buffer`."""
    shape_and_type = f'{layout.shape}, "{dtype_name(layout.dtype)}"'
    keywords = {**dict(layout.params), **_placing(layout)}
    extra = "".join(f", {name}={value!r}".replace("'", '"') for name, value in keywords.items())
    if layout.strides is None:
        described = f'nl.layout("{layout.format}", {shape_and_type}{extra})'
    else:
        described = f"nl.strided({shape_and_type}, {layout.strides}{extra})"
    if quant is None:
        return f"nl.unpack(buffer, {described}" + (
            ")" if layout.dtype == np.float32 else ', out_dtype="float32")'
        )
    arguments = [_literal(quant.scale), *([_literal(quant.zero_point)] if np.any(quant.zero_point) else [])]
    given = (("axis", quant.axis), ("group_size", quant.group_size))
    arguments += [f"{name}={value!r}" for name, value in given if value is not None]
    return f"nl.unpack(buffer, {described}, quant=nl.Quant({', '.join(arguments)}))"


def _literal(values: Array) -> str:
    return (
        str(values[()])
        if not values.ndim
        else f"[{', '.join(_literal(np.asarray(each)) for each in values)}]"
    )
