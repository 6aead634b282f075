"""`npulayout convert`."""

from pathlib import Path
from typing import Annotated

import typer

from npulayout.cli.batches import Force, Scheduler, Workers, reporting_interruption
from npulayout.cli.options import LayoutOptions, Output, Pad, Saturate, Threads, with_layout_options


@with_layout_options
@reporting_interruption()
def convert(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A buffer, or a folder of them.")],
    output: Output,
    options: LayoutOptions,
    to: LayoutOptions,
    pad: Pad = "0",
    saturate: Saturate = False,
    threads: Threads = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Move a buffer from one layout to another, in one pass.

    The target has the source's shape, axes and type, unless a --to- option says otherwise.

    Example: npulayout convert x.bin --format NC1HWC0 --shape 1,3,8,8 --dtype fp16 --to-format NHWC -o y.bin
    """
    from npulayout.cli.folders import Run, run_transfer
    from npulayout.cli.transfers import Convert

    run_transfer(Convert(options, to, pad, saturate, threads), source, output, Run(workers, scheduler, force))


def register(app: typer.Typer) -> None:
    app.command()(convert)
