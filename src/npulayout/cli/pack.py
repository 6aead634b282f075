"""`npulayout pack`."""

from pathlib import Path
from typing import Annotated

import typer

from npulayout.cli.batches import Force, Scheduler, Workers, reporting_interruption
from npulayout.cli.options import (
    Exclude,
    LayoutOptions,
    Output,
    Pad,
    Saturate,
    Select,
    Threads,
    with_layout_options,
)


@with_layout_options
@reporting_interruption()
def pack(
    source: Annotated[Path, typer.Argument(metavar="IN", help="An array file, a checkpoint or a folder.")],
    output: Output,
    options: LayoutOptions,
    in_dtype: Annotated[
        str | None, typer.Option(metavar="TYPE", help="The type of a raw or text input.")
    ] = None,
    pad: Pad = "0",
    saturate: Saturate = False,
    select: Select = None,
    exclude: Exclude = None,
    threads: Threads = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Turn a tensor into the bytes that a device expects.

    Example: npulayout pack x.npy --format NC1HWC0 --dtype float16 -o x.bin
    """
    from npulayout.cli import checkpoints
    from npulayout.cli.folders import Run, run_transfer
    from npulayout.cli.transfers import Pack

    job, patterns, excluded = Pack(options, in_dtype, pad, saturate, threads), select or [], exclude or []
    if checkpoints.is_checkpoint_job(source, output, patterns + excluded):
        checkpoints.run_pack(job, source, output, patterns, excluded)
    else:
        run_transfer(job, source, output, Run(workers, scheduler, force))


def register(app: typer.Typer) -> None:
    app.command()(pack)
