"""What a device refuses, and what the checker reports."""

import inspect
import warnings

from npulayout.core.errors import Error


class DeviceError(Error, RuntimeError):
    """A device that cannot be opened, has run out of memory or reports a failure."""


class SyncWarning(UserWarning):
    """Memory was read that is out of date or was never written."""


class SyncError(Error, RuntimeError):
    """A SyncWarning in strict mode. The call that raises it has changed nothing."""


def warn_caller(message: str, category: type[Warning]) -> None:
    """Warn at the nearest line outside this package, however deep the call that found the fault."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("npulayout."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
