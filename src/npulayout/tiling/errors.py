"""The refusal that this package raises."""

from npulayout.core.errors import Error


class TilingError(Error, ValueError):
    """An unknown chip, a request that no tiling can meet, or fields that describe no tiling."""
