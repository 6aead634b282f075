"""The options that the `tile` commands share, and the text that some of them carry."""

import dataclasses
import os
import re
import sys
import unicodedata
from typing import Annotated, Any

import typer

from npulayout.core.errors import FileError, nearest
from npulayout.tiling import Chip, TilingError, chip
from npulayout.tiling.fields import MAX_TEXT

DtypeOption = Annotated[str, typer.Option("--dtype", help="The element type, such as float16.")]
ChipOption = Annotated[
    str,
    typer.Option("--chip", help="A name such as 910B3, or figures such as cores=16,ub_bytes=131072."),
]
InputsOption = Annotated[int, typer.Option("--inputs", help="Input tensors, each with a queue.")]
OutputsOption = Annotated[int, typer.Option("--outputs", help="Output tensors, each with a queue.")]
TempsOption = Annotated[int, typer.Option("--temps", help="Temporaries, each as large as a tile.")]
DoubleBufferOption = Annotated[
    bool, typer.Option("--double-buffer/--no-double-buffer", help="Give each queue two buffers.")
]
TileLengthOption = Annotated[
    int | None, typer.Option("--tile-length", help="Elements in a tile, where the fields do not say.")
]
KernelOption = Annotated[
    list[str] | None,
    typer.Option(
        "--kernel",
        help="What the kernel does that fields cannot show: copy-pad, counts-last-tile or halves-tiles.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_FIGURES = [each.name for each in dataclasses.fields(Chip) if each.name not in ("name", "family", "caveat")]
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read_chip(text: str) -> Chip:
    """A chip from its name, its figures, or a name followed by the figures that differ."""
    if "=" not in (text := unicodedata.normalize("NFKC", text)):
        return chip(text)
    parts = [part.strip() for part in text.split(",") if part.strip()]
    base = None if "=" in parts[0] else chip(parts.pop(0))
    figures: dict[str, Any] = {}
    for part in parts:
        name, _, value = (each.strip().lower().replace("-", "_") for each in part.partition("="))
        if name not in _FIGURES:
            raise TilingError(
                f"A chip has no {name!r}.{nearest(name, _FIGURES)} It has {', '.join(_FIGURES)}."
            )
        figures[name] = _figure(name, value)
    if base:
        return dataclasses.replace(base, name=f"{base.name} (adjusted)", **figures)
    if not {"cores", "ub_bytes"} <= figures.keys():
        raise TilingError(
            "A chip of your own needs cores and ub_bytes, as in --chip cores=16,ub_bytes=131072."
        )
    return Chip("described chip", **figures)


def _figure(name: str, value: str) -> int:
    if name == "data_copy_pad" and value in _TRUTHS:
        return _TRUTHS[value]
    match = re.fullmatch(r"([0-9]{1,15}) ?(?:([km])i?b?)?", value)
    if name == "data_copy_pad" or not match:
        expected = "true or false" if name == "data_copy_pad" else "a whole number, such as 131072 or 128KiB"
        raise TilingError(f"The chip's {name} must be {expected}.")
    return int(match[1]) << {None: 0, "k": 10, "m": 20}[match[2]]


def read_numbers(text: str, what: str) -> list[range]:
    """The ranges in text such as 8,40,48 or 1..100000 or 16..4096..16. Both ends are included."""
    spans = []
    for part in unicodedata.normalize("NFKC", text).strip(" ,").split(","):
        match = re.fullmatch(
            r"\s*(\d{1,18})(?:\s*(?:\.\.|[-:~])\s*(\d{1,18})(?:(?:\.\.|:)([1-9]\d{0,17}))?)?\s*", part
        )
        if not match or re.match(r"\s*0\d", part) or int(match[2] or match[1]) < int(match[1]):
            raise TilingError(
                f"Cannot read {what} from {part[:40]!r}. Write 8,40,48 or FIRST..LAST or FIRST..LAST..STEP, "
                "with no separators inside a number."
            )
        spans.append(range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)))
    return spans


def read_source(words: list[str]) -> bytes | str:
    """The contents of each word that names a file, or is "-" for standard input, then the other words."""
    paths = [word for index, word in enumerate(words) if _names_input(word, index, len(words))]
    typed = " ".join(word for word in words if word not in paths)
    if not paths:
        return typed
    contents = [_read_file(path) for path in paths]
    if len(words) == 1:
        return contents[0]
    return "\n".join([*map(as_text, contents), typed])


def _names_input(word: str, index: int, count: int) -> bool:
    """A sentence may hold a file's name by chance, as "the output is zero" or "cannot open x.bin here" do."""
    if os.path.exists(word):
        return count == 1 or (not os.path.isdir(word) and bool(re.search(r"[./\\]", word)))
    return index in (0, count - 1) and bool(re.fullmatch(r"-|[^\s=:]*\.(?:json|txt|log|bin|h|hpp|cpp)", word))


def _read_file(path: str) -> bytes:
    if path == "-":
        data = sys.stdin.buffer.read(MAX_TEXT + 1)
    elif not os.path.exists(path):
        raise FileError(f"{path}: No such file.")
    else:
        with open(path, "rb") as file:
            data = file.read(MAX_TEXT + 1)
    if len(data) > MAX_TEXT:
        name = "The input" if path == "-" else path
        raise FileError(f"{name} has over {MAX_TEXT} bytes. Keep the lines that matter, with grep.")
    return data


def as_text(source: bytes | str) -> str:
    return source if isinstance(source, str) else source.decode("utf-8-sig", errors="replace")
