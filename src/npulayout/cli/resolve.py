"""The Layout and Quant that the options ask for, typed out or from a log."""

from typing import Any

from npulayout.cli.notes import assume
from npulayout.cli.options import LayoutOptions
from npulayout.cli.scales import resolve_quant
from npulayout.cli.typed import AnyLayout, typed_layout
from npulayout.core.errors import LayoutError
from npulayout.core.layout import Layout
from npulayout.core.quant import Quant


def resolve(options: LayoutOptions, shape: Any = None, dtype: Any = None) -> tuple[AnyLayout, Quant | None]:
    """`shape` and `dtype` stand in where the options give none. In a log, `shape` picks a tensor."""
    if options.log is None:
        layout = typed_layout(options, shape, dtype)
        quant, notes = resolve_quant(options, layout), layout.notes
    else:
        from npulayout.cli.logged import logged_layout

        layout, quant, notes = logged_layout(options, shape)
    assume(*notes)
    return layout, quant


def resolve_one_plane(options: LayoutOptions, shape: Any, dtype: Any) -> tuple[Layout, Quant | None]:
    layout, quant = resolve(options, shape, dtype)
    if not isinstance(layout, Layout):
        raise LayoutError(f"{layout.description} has two planes. Unpack it to an .npz file first.")
    return layout, quant
