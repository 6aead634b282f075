"""Output files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from npulayout.core.errors import FileError

PARTIAL_SUFFIX = ".npulayout-partial"


@contextmanager
def whole_file(path: str | Path, inputs: Iterable[str | Path] = ()) -> Iterator[Path]:
    """Yield a hidden sibling of `path` to write, and rename it to `path` once the block has succeeded."""
    path = Path(path)
    if os.path.exists(path):
        if not path.is_file():
            raise FileError(f"{path} is not a regular file. Name a file to write.")
        for source in inputs:
            if os.path.exists(source) and path.samefile(source):
                raise FileError(f"The output {path} is also the input {source}. Choose another name.")
    target = path.resolve() if os.path.islink(path) else path
    partial = target.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        yield partial
        os.replace(partial, target)
    except BaseException as error:
        partial.unlink(missing_ok=True)
        if isinstance(error, OSError) and str(error.filename or partial) == str(partial):
            raise FileError(f"Cannot write {path}: {error.strerror or error}.") from error
        raise
