"""`npulayout unpack`."""

from pathlib import Path
from typing import Annotated

import typer

from npulayout.cli.batches import Force, Scheduler, Workers, reporting_interruption
from npulayout.cli.options import (
    Exclude,
    LayoutOptions,
    Output,
    Saturate,
    Select,
    Threads,
    with_layout_options,
)


@with_layout_options
@reporting_interruption()
def unpack(
    source: Annotated[
        Path, typer.Argument(metavar="IN", help="A buffer, a CANN dump, a packed checkpoint or a folder.")
    ],
    output: Output,
    options: LayoutOptions,
    out_dtype: Annotated[
        str | None,
        typer.Option(
            metavar="TYPE", help="The result's type. [default: float32 with scales, else as stored]"
        ),
    ] = None,
    saturate: Saturate = False,
    stored: Annotated[
        bool, typer.Option("--stored", help="Keep a dump's tensors in the device's layout, padding included.")
    ] = False,
    select: Select = None,
    exclude: Exclude = None,
    threads: Threads = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Turn a device's bytes into a tensor.

    Example: npulayout unpack out.bin --log model_info.txt --tensor 0 -o out.npy
    """
    from npulayout.cli import checkpoints, dumps
    from npulayout.cli.folders import Run, run_transfer
    from npulayout.cli.transfers import Unpack
    from npulayout.core.errors import FileError

    job, run = Unpack(options, out_dtype, saturate, threads), Run(workers, scheduler, force)
    patterns, excluded = select or [], exclude or []
    if checkpoints.is_checkpoint_job(source, output, patterns + excluded) and (
        patterns or excluded or not options.given
    ):
        checkpoints.run_unpack(job, source, output, patterns, excluded)
    elif dumps.holds_dumps(source, options):
        dumps.unpack_dumps(job, source, output, stored, run)
    elif stored:
        raise FileError(f"--stored is for CANN dumps, and {source} is read as a buffer. Drop it.")
    else:
        run_transfer(job, source, output, run)


def register(app: typer.Typer) -> None:
    app.command()(unpack)
