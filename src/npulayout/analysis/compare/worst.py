"""The few elements with the largest errors."""

import numpy as np

from npulayout.analysis.compare.pairs import Pairs
from npulayout.analysis.compare.result import Element
from npulayout.analysis.slabs import index_at, number_at
from npulayout.core.dtypes import Array


class Worst:
    """Keeps the largest errors, the earliest among equals. The first mismatch displaces all that agree."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._kept: list[tuple[float, int]] = []
        self._failing = False

    def add(self, pairs: Pairs, any_failed: bool) -> None:
        if any_failed and not self._failing:
            self._failing, self._kept = True, []
        if not self._count or (self._failing and not any_failed):
            return
        worse = pairs.error > (-self._kept[-1][0] if len(self._kept) == self._count else 0.0)
        at = np.flatnonzero(worse & pairs.failed if self._failing else worse)
        if len(at) > self._count:
            errors = pairs.error[at]
            cut = np.partition(errors, -self._count)[-self._count]
            at = np.append(at[errors > cut], at[errors == cut][: self._count])
        if len(at):
            found = zip((-pairs.error[at]).tolist(), (pairs.slab.start + at).tolist(), strict=True)
            self._kept = sorted([*self._kept, *found])[: self._count]

    def elements(self, actual: Array, golden: Array) -> tuple[Element, ...]:
        elements = []
        for negated_error, position in self._kept:
            index = index_at(position, actual.shape)
            x, y = number_at(actual, index), number_at(golden, index)
            whole = isinstance(x, int) and isinstance(y, int)
            elements.append(Element(index, x, y, abs(x - y) if whole else -negated_error))
        return tuple(elements)
