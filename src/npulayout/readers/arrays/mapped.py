"""Byte ranges of files as arrays, and new files whose space is certain."""

import errno
import mmap
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from npulayout.core.dtypes import Array
from npulayout.core.errors import FileError
from npulayout.core.files import whole_file

# Below this, one read or write is quicker than a map, and holds no file descriptor.
MAP_FROM = 1 << 20
_CAN_LINK = hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd")


def file_size(path: str | Path) -> int:
    """The length of a regular file; anything else is refused."""
    try:
        status = os.stat(path)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None
    if stat.S_ISDIR(status.st_mode):
        raise FileError(f"{path} is a folder. Name a file in it.")
    if not stat.S_ISREG(status.st_mode):
        raise FileError(f"{path} is a pipe or a device. Save its contents to a file first.")
    return status.st_size


def read_range(path: str | Path, offset: int, length: int) -> Array:
    """Read-only bytes of a file, which leave memory when the array is dropped."""
    try:
        with open(path, "rb") as file:
            if (size := os.fstat(file.fileno()).st_size) < offset + length:
                raise FileError(f"{path} has {size} bytes, but its data would end at {offset + length}.")
            if length >= MAP_FROM:
                return _mapped(file.fileno(), offset, length, mmap.ACCESS_READ)
            file.seek(offset)
            return np.frombuffer(file.read(length), np.uint8)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None


def _mapped(descriptor: int, offset: int, length: int, access: int) -> Array:
    lead = offset % mmap.ALLOCATIONGRANULARITY
    pages = mmap.mmap(descriptor, lead + length, access=access, offset=offset - lead)
    return np.frombuffer(pages, np.uint8, length, lead)


@contextmanager
def new_file(path: str | Path, nbytes: int, inputs: Iterable[str | Path] = ()) -> Iterator[int]:
    """The descriptor of a file with room for `nbytes`, which becomes `path` if the block succeeds."""
    with whole_file(path, inputs) as partial:
        nameless = _open_nameless(partial.parent)
        descriptor = os.open(partial, os.O_RDWR | os.O_CREAT, 0o666) if nameless is None else nameless
        try:
            if nbytes >= MAP_FROM:
                _reserve(descriptor, nbytes, partial.parent)
            yield descriptor
            if nameless is not None:
                _give_name(descriptor, partial)
        finally:
            os.close(descriptor)


def write_file(path: str, header: bytes, array: Array, source: str) -> None:
    """As `new_file`, in the fewest system calls where `path` is new: folders hold many small files."""
    if array.nbytes < MAP_FROM and (descriptor := _open_nameless(os.path.dirname(path) or ".")) is not None:
        try:
            if (
                os.writev(descriptor, (header, np.ascontiguousarray(array).data))
                == len(header) + array.nbytes
            ):
                return _give_name(descriptor, path)
        except OSError:
            pass  # The longer way replaces an existing file, or says what is wrong.
        finally:
            os.close(descriptor)
    with new_file(path, len(header) + array.nbytes, [source]) as descriptor:
        write_at(descriptor, 0, header)
        write_at(descriptor, len(header), np.ascontiguousarray(array).reshape(-1).view(np.uint8))


def _give_name(descriptor: int, path: str | Path) -> None:
    # Only with a directory descriptor does Python call linkat; an absolute path ignores it.
    os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)


def _open_nameless(folder: str | Path) -> int | None:
    """A file with no name leaves nothing behind even after SIGKILL. Not every file system has them."""
    try:
        return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666) if _CAN_LINK else None
    except OSError:
        return None


def _reserve(descriptor: int, nbytes: int, folder: Path) -> None:
    """Claim every block now: a mapped page that finds the disk full kills the process with SIGBUS."""
    usage = shutil.disk_usage(folder)
    if usage.total and usage.free < nbytes:
        raise OSError(errno.ENOSPC, f"it takes {nbytes} bytes, but the disk has {usage.free} free")
    if hasattr(os, "posix_fallocate"):
        try:
            os.posix_fallocate(descriptor, 0, nbytes)
            return
        except OSError as error:
            if error.errno not in (errno.EOPNOTSUPP, errno.EINVAL):
                raise
    for offset in range(0, nbytes, MAP_FROM):
        write_at(descriptor, offset, bytes(min(MAP_FROM, nbytes - offset)))


def scratch(nbytes: int) -> Array:
    """Bytes to work in, which a temporary file backs if they are many."""
    if nbytes < MAP_FROM:
        return np.empty(nbytes, np.uint8)
    with tempfile.TemporaryFile() as file:
        _reserve(file.fileno(), nbytes, Path(tempfile.gettempdir()))
        return _mapped(file.fileno(), 0, nbytes, mmap.ACCESS_WRITE)


def write_at(descriptor: int, offset: int, data: bytes | Array) -> None:
    """Write flat bytes, all of them."""
    done = 0
    while done < len(data):
        done += os.pwrite(descriptor, memoryview(data)[done:], offset + done)  # type: ignore[arg-type]


@contextmanager
def writing_range(descriptor: int, offset: int, length: int) -> Iterator[Array]:
    """Zeroed bytes to fill, which land at `offset` of a `new_file`."""
    if length >= MAP_FROM:
        yield _mapped(descriptor, offset, length, mmap.ACCESS_WRITE)
    else:
        data = np.zeros(length, np.uint8)
        yield data
        write_at(descriptor, offset, data)
