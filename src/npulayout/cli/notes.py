"""Assumptions travel as warnings, which the program prints as notes unless a caller collects them."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from npulayout.core.errors import AssumptionWarning

_ONE_LISTENER = threading.Lock()


def assume(*messages: str | None) -> None:
    # Python shows a warning once for each place that it comes from, so all come from here.
    for message in filter(None, messages):
        warnings.warn(message, AssumptionWarning, stacklevel=1)


@contextmanager
def collected() -> Iterator[list[str]]:
    """A list that holds the block's assumptions after it. Filters are global, so threads take turns."""
    notes: list[str] = []
    with _ONE_LISTENER, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", AssumptionWarning)
        yield notes
    notes += dict.fromkeys(str(each.message) for each in caught if each.category is AssumptionWarning)
