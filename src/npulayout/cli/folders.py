"""Runs pack, unpack or convert on every file of a folder."""

import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import typer

from npulayout.batch.folders import Done, Task, convert_folder
from npulayout.cli.batches import progress_bar
from npulayout.cli.options import LayoutOptions
from npulayout.cli.transfers import Convert, Pack, Unpack
from npulayout.core.errors import AssumptionWarning, FileError
from npulayout.render.folders import show_folder_report
from npulayout.render.terminal import show

# What the tools leave beside their outputs.
_COMPANIONS = (".json", ".log", ".md")
_ONE_LISTENER = threading.Lock()


class Run(NamedTuple):
    """The options that concern folders alone."""

    workers: int | None
    scheduler: str | None
    force: bool


def run_transfer(transfer: Pack | Unpack | Convert, source: Path, target: Path, run: Run) -> None:
    """One file, or each file of a folder."""
    if not source.is_dir():
        show(f"Wrote {target}: {transfer(source, target)}")
        return
    options = _anchored(transfer.options)
    transfer = replace(transfer, options=options)
    if isinstance(transfer, Convert):
        transfer = replace(transfer, to=_anchored(transfer.to))
    files = [
        each for each in (*options.files, *getattr(transfer, "to", options).files) if os.path.isfile(each)
    ]
    stamps = [os.stat(each).st_ctime_ns for each in files]
    settings = repr((os.path.realpath(source), replace(transfer, threads=None), stamps))
    run_folder(
        _EachFile(replace(transfer, threads=threads_each(transfer.threads, run)), files),
        source,
        target,
        settings,
        run,
    )


def threads_each(threads: int | None, run: Run) -> int | None:
    """Workers already fill the cores."""
    return threads if threads or run.workers == 1 else 1


def run_folder(job: Callable[[Task], Done], source: Path, target: Path, settings: str, run: Run) -> None:
    with progress_bar("Converting") as advance:
        report = convert_folder(job, source, target, settings=settings, progress=advance, **run._asdict())
    if not (report.converted or report.skipped or report.failures):
        raise FileError(
            f"None of the {report.ignored} files in {source} is one to convert. A folder of buffers needs "
            "--shape and --dtype, or --log; without those, it is searched for CANN dumps."
        )
    show_folder_report(report, source, target)
    if report.failures:
        raise typer.Exit(2)


def _anchored(options: LayoutOptions) -> LayoutOptions:
    """With absolute paths, since a cluster's workers start in other folders."""
    if options.log == "-":
        raise FileError("A folder's workers cannot share standard input. Save the log to a file.")
    texts = {name: getattr(options, name) for name in ("log", "scale", "shift", "zero_point")}
    files: dict[str, Any] = {
        name: os.path.join(os.getcwd(), text)
        for name, text in texts.items()
        if text and (os.path.isfile(text) or os.path.isfile(text.partition(":")[0]))
    }
    return replace(options, **files)


@dataclass(frozen=True)
class _EachFile:
    transfer: Pack | Unpack | Convert
    option_files: list[str | Path]

    def __call__(self, task: Task) -> Done:
        source = Path(task.source)
        if source.suffix in _COMPANIONS or any(map(source.samefile, self.option_files)):
            return Done()
        usual = ".npy" if isinstance(self.transfer, Pack) else ".bin"
        suffix = ".npy" if isinstance(self.transfer, Unpack) else ".bin"
        # An input with another suffix keeps it where dropping it could give two inputs one output.
        stem = source.stem if source.suffix == usual or _alone_with_stem(source) else source.name
        if stem == source.name and Path(task.source + usual).exists():
            raise FileError(
                f"{source} and {source.name}{usual} would both become {stem}{suffix}. Rename one."
            )
        target = Path(task.folder, stem + suffix)
        if task.is_finished(str(target)):
            return Done(kept=1)
        with _assumptions() as notes:
            self.transfer(source, target)
        return Done(written=1, notes=tuple(dict.fromkeys(note.replace(task.source, "It") for note in notes)))


def _alone_with_stem(source: Path) -> bool:
    suffixes = (".bin", ".npy", ".txt", ".raw", ".dat", ".npz", ".csv", ".safetensors", "")
    others = (source.with_name(source.stem + each) for each in suffixes if each != source.suffix)
    return source.suffix in suffixes and not any(map(Path.is_file, others))


@contextmanager
def _assumptions() -> Iterator[list[str]]:
    """Collects warnings. Python's filters are global, so the threads of a Dask worker take turns."""
    notes: list[str] = []
    with _ONE_LISTENER, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", AssumptionWarning)
        yield notes
    notes += (str(each.message) for each in caught if each.category is AssumptionWarning)
