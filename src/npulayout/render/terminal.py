"""Terminal output. Text from users' files passes through here, so it can carry no markup or escape codes."""

import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: object) -> str:
    """`text` with control characters spelled out; tabs and newlines stay."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def show(text: object = "") -> None:
    """Print a result."""
    print(inert(text))


def note(text: object, label: str = "note") -> None:
    """Print an assumption, a warning or an error beside the results."""
    print(f"{label}: {inert(text)}", file=sys.stderr)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[int] = ()) -> None:
    """Print a table. `right` lists the columns of numbers. Piped output is never wrapped."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, title in enumerate(header):
        table.add_column(Text(inert(title)), justify="right" if column in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(inert(cell).replace("\n", "\\n")) for cell in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def show_json(value: Any) -> None:
    """Print strict JSON, in which NaN and the infinities are the strings "nan", "inf" and "-inf"."""
    print(json.dumps(_plain(value), indent=2, default=str))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
