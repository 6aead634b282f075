"""Mirror: one tensor's host and device memory, with every access checked and every transfer counted.

Offsets count bytes. Callers have checked their ranges, and that the sides which they name exist.
"""

from collections.abc import Callable, Sequence
from typing import cast

from npulayout.core.dtypes import Array
from npulayout.device.checker import DEVICE_NEWER, HOST_NEWER, HOST_UNSET, SAME, UNSET, Checker, Reader
from npulayout.device.protocol import Block, Device, Run
from npulayout.device.simulated import fill_bytes, zeroed_bytes


class Mirror:
    def __init__(self, nbytes: int, *, host: bool, device: Device | None, zeroed: bool) -> None:
        """`zeroed` clears the device side."""
        self.has_host, self.has_device = host, device is not None
        self._device = cast(Device, device)
        self._block = cast(Block, device and device.allocate(nbytes, zeroed=zeroed))
        self._host = zeroed_bytes(nbytes if host else 0)
        self._checker = Checker(nbytes if host or device else 0, HOST_UNSET if device and zeroed else UNSET)
        self._lent = False

    def read_host(self, start: int, nbytes: int, reader: Reader) -> Array:
        """The host bytes themselves."""
        self._checker.check_host(start, start + nbytes, reader)
        return self._host[start : start + nbytes]

    def read_device(self, start: int, nbytes: int, reader: Reader) -> Array:
        """The device bytes, which count as downloaded even where they need no copy."""
        self._check_device(start, nbytes, reader)
        return self._fetch(start, nbytes)

    def write_host(self, start: int, nbytes: int, writer: Callable[[Array], object]) -> None:
        writer(self._host[start : start + nbytes])
        self._checker.mark(start, start + nbytes, HOST_NEWER)

    def write_device(
        self, start: int, nbytes: int, writer: Callable[[Array], object], *, partial: bool = False
    ) -> None:
        """`partial` says that the writer leaves some bytes as they were."""
        if (window := self._block.window(start, nbytes)) is not None:
            writer(window)
        else:
            staged = self._fetch(start, nbytes) if partial else zeroed_bytes(nbytes)
            writer(staged)
            self._block.upload(start, staged)
        self._count_upload(nbytes)
        self._checker.mark(start, start + nbytes, DEVICE_NEWER)

    def lend_host(self, start: int, nbytes: int) -> Array:
        """The host bytes, for the user to write at any time."""
        self._lent = True
        self._checker.lend_host(start, start + nbytes)
        return self._host[start : start + nbytes]

    def fill(self, start: int, nbytes: int, pattern: bytes) -> None:
        if self.has_device:
            self._block.fill(start, nbytes, pattern)
        if self.has_host:
            fill_bytes(self._host[start : start + nbytes], pattern)
        if self.has_host or self.has_device:
            self._checker.mark(start, start + nbytes, SAME)

    def upload(self, start: int, source: "Mirror", source_start: int, nbytes: int, reader: Reader) -> None:
        """The source's host to this device."""
        # Lent memory may have been rewritten since the device changed, which cannot be told from a mistake.
        source._checker.check_host(source_start, source_start + nbytes, reader, allow_stale=source._lent)
        self._block.upload(start, source._host[source_start : source_start + nbytes])
        self._count_upload(nbytes)
        in_place = source is self and start == source_start
        self._checker.mark(start, start + nbytes, SAME if in_place else DEVICE_NEWER)

    def download(self, start: int, source: "Mirror", source_start: int, nbytes: int, reader: Reader) -> None:
        """The source's device to this host."""
        source._check_device(source_start, nbytes, reader)
        source._block.download(source_start, self._host[start : start + nbytes])
        source._count_download(nbytes)
        in_place = source is self and start == source_start
        self._checker.mark(start, start + nbytes, SAME if in_place else HOST_NEWER)

    def copy(self, start: int, source: "Mirror", source_start: int, nbytes: int, reader: Reader) -> None:
        """The source's device to this device; through the host, if they are two."""
        if source._device is self._device:
            source._check_device(source_start, nbytes, reader)
            self._block.copy(start, source._block, source_start, nbytes)
            self._count_copy(nbytes)
        else:
            self._block.upload(start, source.read_device(source_start, nbytes, reader))
            self._count_upload(nbytes)
        self._checker.mark(start, start + nbytes, DEVICE_NEWER)

    def gather(self, source: "Mirror", starts: Sequence[int], nbytes: int, reader: Reader) -> None:
        """Fill the device side with equally long rows from the same device. One report serves all."""
        for start in starts:
            if not source._check_device(start, nbytes, reader):
                break
        for row, start in enumerate(starts):
            self._block.copy(row * nbytes, source._block, start, nbytes)
            self._count_copy(nbytes)
        self._checker.mark(0, len(starts) * nbytes, DEVICE_NEWER)

    def copy_strided(
        self,
        start: int,
        stride: int,
        source: "Mirror",
        source_start: int,
        source_stride: int,
        run: Run,
        reader: Reader,
    ) -> None:
        """As `copy`, with strides in elements. Only one-byte elements take a `stride` above 1."""
        span, source_span = (run.count * each * run.width for each in (stride, source_stride))
        source._check_device(source_start, source_span, reader, source_stride)
        if source._device is self._device:
            self._block.copy_strided(start, stride, source._block, source_start, source_stride, run)
            self._count_copy(run.count * run.width)
        else:
            staged = self._fetch(start, span) if stride > 1 else zeroed_bytes(span)
            run.elements(staged, stride)[:] = run.elements(
                source._fetch(source_start, source_span), source_stride
            )
            self._block.upload(start, staged)
            self._count_upload(span)
        self._checker.mark(start, start + span, DEVICE_NEWER, stride)

    def _fetch(self, start: int, nbytes: int) -> Array:
        if (data := self._block.window(start, nbytes)) is None:
            data = zeroed_bytes(nbytes)
            self._block.download(start, data)
        self._count_download(nbytes)
        return data

    def _check_device(self, start: int, nbytes: int, reader: Reader, stride: int = 1) -> bool:
        if self._lent and (window := self._block.window(0, self._host.size)) is not None:
            host = self._host
            self._checker.find_unseen_writes(
                start, start + nbytes, lambda low, high: host[low:high] != window[low:high]
            )
        return self._checker.check_device(start, start + nbytes, reader, stride)

    def _count_upload(self, nbytes: int) -> None:
        self._device.transfers.s2d_calls += 1
        self._device.transfers.s2d_bytes += nbytes

    def _count_download(self, nbytes: int) -> None:
        self._device.transfers.d2s_calls += 1
        self._device.transfers.d2s_bytes += nbytes

    def _count_copy(self, nbytes: int) -> None:
        self._device.transfers.d2d_calls += 1
        self._device.transfers.d2d_bytes += nbytes
