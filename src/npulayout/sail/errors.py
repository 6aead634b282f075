"""SAIL's exceptions, each also an `npulayout.Error`."""

import builtins

from npulayout.core.errors import Error


class SailTensorError(Error):
    """A shape, range or array that does not fit the tensor."""


class SailDeviceError(Error):
    """A device or back end that cannot be opened."""


class DataTypeError(Error):
    """Two element types that must be the same and are not."""


class NotSupport(Error):
    """Never raised by Tensor or Handle; here so that existing `except` clauses keep working."""


class MemoryError(Error):
    """Memory that is missing, or too small for a copy. As in SAIL, not the built-in MemoryError."""


class TypeError(Error, builtins.TypeError):
    """Arguments that SAIL's bindings refuse."""


class IndexError(Error, builtins.IndexError):
    """An index past the last element."""
