"""`npulayout explain`."""

from pathlib import Path
from typing import Annotated

import typer

from npulayout.cli.options import Json, LayoutOptions, with_layout_options


@with_layout_options
def explain(
    options: LayoutOptions,
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]", help="A log (- for stdin), a dump, a checkpoint, an array or a buffer."
        ),
    ] = None,
    at: Annotated[
        list[str] | None, typer.Option(metavar="INDEX", help="Give the byte offset of this element.")
    ] = None,
    offset: Annotated[
        list[str] | None, typer.Option(metavar="BYTES", help="Give the element at this byte offset.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Say what a buffer holds and why it has its size.

    With --size and --shape but no format or strides, list the layouts that have that size.

    Example: npulayout explain --shape 1,64,112,10 --dtype int32 --strides 458752,7168,64,4
    """
    from npulayout.cli.explaining import Question, answer

    answer(Question(options, at or [], offset or [], as_json), file)


def register(app: typer.Typer) -> None:
    app.command()(explain)
