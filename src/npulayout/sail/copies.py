"""The sync calls. Which exception each one raises follows SAIL, where it differs from call to call."""

from typing import Any, NamedTuple

from npulayout.device.mirror import Mirror
from npulayout.device.protocol import Run
from npulayout.sail import arguments, errors
from npulayout.sail.span import Span


class _Copy(NamedTuple):
    call: str
    from_host: bool
    to_host: bool
    type_error: type[Exception]
    memory_error: type[Exception]


S2D = _Copy("sync_s2d()", True, False, errors.DataTypeError, errors.MemoryError)
D2S = _Copy("sync_d2s()", False, True, errors.DataTypeError, errors.MemoryError)
D2D = _Copy("sync_d2d()", False, False, errors.SailTensorError, errors.SailTensorError)
_STRIDED = _Copy("sync_d2d_stride()", False, False, errors.DataTypeError, errors.MemoryError)
_MOVES = {S2D.call: Mirror.upload, D2S.call: Mirror.download, D2D.call: Mirror.copy}


def sync(kind: _Copy, span: Span, args: tuple[Any, ...]) -> None:
    """Any of the three forms of sync_s2d or sync_d2s."""
    if len(args) == 4:
        copy_range(kind, span, *args)
        return
    if len(args) > 1:
        raise errors.TypeError(
            f"{kind.call} takes nothing, a size in bytes, or (src, offset_src, offset_dst, len) in elements, "
            f"not {len(args)} arguments."
        )
    nbytes = arguments.integer(args[0], f"The size for {kind.call}") if args else span.nbytes
    if not 0 <= nbytes <= span.nbytes:
        raise errors.MemoryError(
            f"{kind.call} cannot copy {nbytes} bytes: this tensor has {span.arithmetic}."
        )
    if not span.memory.has_host or not nbytes:
        return
    reader = span.reader(kind.call)
    if span.memory.has_device:
        _MOVES[kind.call](span.memory, span.start, span.memory, span.start, nbytes, reader)
    else:
        reader.report("copies nothing: this tensor has no device memory. Make it with own_dev_data=True.")


def copy_range(kind: _Copy, target: Span, source: Any, offset_src: Any, offset_dst: Any, length: Any) -> None:
    offset_src = arguments.integer(offset_src, "offset_src")
    offset_dst = arguments.integer(offset_dst, "offset_dst")
    length = arguments.integer(length, "len")
    _check_pair(kind, target, source)
    for role, span, offset in (("source", source, offset_src), ("destination", target, offset_dst)):
        if offset < 0 or length < 0 or offset + length > span.size:
            raise kind.memory_error(
                f"{kind.call} cannot copy {length} elements at offset {offset} of the {role}, which has "
                f"{span.size}: it needs 0 <= offset <= offset + len <= {span.size}, in elements, not bytes."
            )
    if length:
        start, source_start = target.byte(offset_dst), source.byte(offset_src)
        reader = source.reader(kind.call, target)
        _MOVES[kind.call](target.memory, start, source.memory, source_start, length * target.width, reader)


def copy_strided(target: Span, source: Any, stride_src: Any, stride_dst: Any, count: Any) -> None:
    stride_src = arguments.integer(stride_src, "stride_src")
    stride_dst = arguments.integer(stride_dst, "stride_dst")
    count = arguments.integer(count, "count")
    call = _STRIDED.call
    if stride_dst != 1 and (stride_dst, stride_src, target.width) != (4, 1, 1):
        raise errors.SailTensorError(
            f"{call} has stride_dst {stride_dst}, stride_src {stride_src} and {target.width}-byte elements. "
            "stride_dst must be 1, or 4 with stride_src 1 and 1-byte elements."
        )
    _check_pair(_STRIDED, target, source)
    if stride_src < 1:
        raise errors.MemoryError(f"{call} needs a stride_src of at least 1, not {stride_src}.")
    for role, span, stride in (("source", source, stride_src), ("destination", target, stride_dst)):
        if not 0 <= count * stride <= span.size:
            raise errors.SailTensorError(
                f"{call} needs count * stride = {count} * {stride} = {count * stride} elements in the "
                f"{role}, which has {span.size}. The last stride must fit whole."
            )
    if count:
        run, reader = Run(count, target.width), source.reader(call, target)
        target.memory.copy_strided(
            target.start, stride_dst, source.memory, source.start, stride_src, run, reader
        )


def _check_pair(kind: _Copy, target: Span, source: Any) -> None:
    if not isinstance(source, Span):
        raise errors.TypeError(f"{kind.call} copies from an npulayout.sail.Tensor, not from {source!r:.80}.")
    if source.dtype is not target.dtype:
        raise kind.type_error(
            f"{kind.call} cannot copy {source.dtype.name} into {target.dtype.name}: a copy converts nothing."
        )
    for role, span, host in (
        ("the source", source, kind.from_host),
        ("the destination", target, kind.to_host),
    ):
        (span.require_host if host else span.require_device)(kind.call, kind.memory_error, role)
