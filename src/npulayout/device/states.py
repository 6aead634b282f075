"""One state per byte, stored per page wherever a whole page agrees.

A small update then costs the same however many came before it, and a large one touches one byte per page.
"""

import threading
from collections.abc import Collection, Iterator

import numpy as np

from npulayout.core.dtypes import Array
from npulayout.core.shapes import ceil_div

PAGE = 1 << 14
_MIXED = 255


class ByteStates:
    def __init__(self, nbytes: int, state: int) -> None:
        self._nbytes = nbytes
        self._pages = bytearray([state]) * ceil_div(nbytes, PAGE)
        self._mixed: dict[int, bytearray] = {}
        self._lock = threading.Lock()

    def set(self, start: int, stop: int, state: int, step: int = 1) -> None:
        """Give `state` to the bytes in range(start, stop, step)."""
        with self._lock:
            first, last = ceil_div(start, PAGE), len(self._pages) if stop == self._nbytes else stop // PAGE
            if step == 1 and first < last:
                for page in self._mixed_pages(first, last):
                    del self._mixed[page]
                self._pages[first:last] = bytes([state]) * (last - first)
                self._set_bytes(start, first * PAGE, state, 1)
                start = last * PAGE
            self._set_bytes(start, stop, state, step)

    def _set_bytes(self, start: int, stop: int, state: int, step: int) -> None:
        while start < stop:
            page, at = divmod(start, PAGE)
            count = len(range(at, min(stop - page * PAGE, PAGE), step))
            if self._pages[page] != state:
                self._split(page)[at : at + count * step : step] = bytes([state]) * count
            start += count * step

    def replace(self, start: int, stop: int, old: int, new: int) -> None:
        """Give `new` to the bytes of the range that have the state `old`."""
        for begin, end in chunks(start, stop):
            if self.holds(begin, end, (old,)):
                self.set_where(begin, self.read(begin, end) == old, new)

    def set_where(self, start: int, chosen: Array, state: int) -> None:
        """Give `state` to byte start + i wherever chosen[i] is true."""
        if chosen.all():
            self.set(start, start + chosen.size, state)
            return
        with self._lock:
            for page in range(start // PAGE, ceil_div(start + chosen.size, PAGE)):
                low = max(page * PAGE, start)
                if (part := chosen[low - start : (page + 1) * PAGE - start]).any():
                    np.frombuffer(self._split(page), np.uint8)[low % PAGE :][: part.size][part] = state

    def _split(self, page: int) -> bytearray:
        if (state := self._pages[page]) != _MIXED:
            self._mixed[page] = bytearray([state]) * min(PAGE, self._nbytes - page * PAGE)
            self._pages[page] = _MIXED
        return self._mixed[page]

    def holds(self, start: int, stop: int, states: Collection[int]) -> bool:
        """Whether any byte of the range has one of these states."""
        if start >= stop:
            return False
        first, last = start // PAGE, (stop - 1) // PAGE + 1
        with self._lock:
            for state in states:
                if self._pages.find(state, first, last) >= 0:
                    return True
            for page in self._mixed_pages(first, last):
                low, high = max(start - page * PAGE, 0), stop - page * PAGE
                for state in states:
                    if self._mixed[page].find(state, low, high) >= 0:
                        return True
        return False

    def read(self, start: int, stop: int) -> Array:
        """The state of each byte of the range."""
        first, last = start // PAGE, ceil_div(stop, PAGE)
        with self._lock:
            states = np.repeat(np.frombuffer(self._pages[first:last], np.uint8), PAGE)
            for page in self._mixed_pages(first, last):
                at, known = (page - first) * PAGE, self._mixed[page]
                states[at : at + len(known)] = np.frombuffer(known, np.uint8)
        return states[start - first * PAGE : stop - first * PAGE]

    def _mixed_pages(self, first: int, last: int) -> Iterator[int]:
        while (first := self._pages.find(_MIXED, first, last)) >= 0:
            yield first
            first += 1


def chunks(start: int, stop: int) -> Iterator[tuple[int, int]]:
    """The range in pieces that are small enough to `read`."""
    size = 64 * PAGE
    return ((begin, min(begin + size, stop)) for begin in range(start, stop, size))
