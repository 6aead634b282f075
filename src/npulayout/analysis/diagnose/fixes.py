"""Writes a reading as the command and as the Python call that perform it."""

import shlex
import zlib
from typing import Any

import numpy as np

from npulayout import api
from npulayout.core.builders import strided
from npulayout.core.dtypes import Array, dtype_name
from npulayout.core.layout import Layout
from npulayout.core.quant import Quant
from npulayout.formats.parameters import as_options

OUTPUT = "decoded.npy"
# Linux refuses an argument of 128 KiB, and `sh -c` takes a whole command as one.
_MOST_CHARACTERS = 120_000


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


def _tables(quant: Quant | None) -> dict[str, str]:
    """The text of --scale and --zero-point."""
    if quant is None:
        return {}
    tables = {"scale": quant.scale, **({"zero_point": quant.zero_point} if np.any(quant.zero_point) else {})}
    return {name: _listed(_numbers(values)) for name, values in tables.items()}


def _file_name(option: str, text: str) -> str:
    """Named by its content, so that it replaces no file with other numbers."""
    return f"{option}-{zlib.crc32(text.encode()):08x}.txt"


def table_files(quant: Quant | None) -> dict[str, str]:
    """The name and text of the files that `command` reads: none, unless the numbers are too many for it."""
    tables = _tables(quant)
    if sum(map(len, tables.values())) <= _MOST_CHARACTERS:
        return {}
    return {_file_name(name, text): text for name, text in tables.items() if "," in text}


def script(file: str, layout: Layout, quant: Quant | None, output: str = OUTPUT) -> str:
    """`command`, after whatever writes its files. `echo` is part of the shell, and so has no limit."""
    writes = [f"echo {text} > {name}" for name, text in table_files(quant).items()]
    return " && ".join([*writes, command(file, layout, quant, output)])


def command(file: str, layout: Layout, quant: Quant | None, output: str = OUTPUT) -> str:
    described = {"format": layout.format} if layout.strides is None else {"strides": layout.strides}
    placed = {
        **described,
        "shape": layout.shape or "[]",
        "dtype": dtype_name(layout.dtype),
        **_placing(layout),
    }
    values: dict[str, Any] = {}
    if quant is not None:
        files = {text: name for name, text in table_files(quant).items()}
        values = {name: files.get(text, text) for name, text in _tables(quant).items()}
        values.update(quant_axis=quant.axis, group_size=quant.group_size)
    elif layout.dtype != np.float32:
        values["out_dtype"] = "float32"
    words = ["npulayout", "unpack", f"./{file}" if file.startswith("-") else file, "-o", output]
    return shlex.join([*words, *_options(placed), *as_options(layout.params), *_options(values)])


def _options(values: dict[str, Any]) -> list[str]:
    words = []
    for name, value in values.items():
        if value is not None:
            flag, text = "--size" if name == "nbytes" else "--" + name.replace("_", "-"), _listed(value)
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return words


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
