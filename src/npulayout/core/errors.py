"""Refusals and stated assumptions."""

from collections.abc import Iterable

_LOOKALIKES = str.maketrans("oil", "011")


class Error(Exception):
    """The base of every refusal."""


class LayoutError(Error, ValueError):
    """A shape, format, stride or parameter that describes no layout."""


class DtypeError(Error, ValueError):
    """An element type that is unknown, ambiguous or wrong for the job."""


class QuantError(Error, ValueError):
    """Scales or zero points that do not fit."""


class DataError(Error, ValueError):
    """An array or buffer that does not fit its layout."""


class FileError(Error, ValueError):
    """A file that cannot be read or written as asked."""


class AssumptionWarning(UserWarning):
    """The input left something open, and this is how it was read."""


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the known names closest to `name`, with a leading space, or nothing."""
    import difflib

    spelling = {each.lower(): each for each in known}
    typed = name.lower()[:100]
    close = [each for each in spelling if each.translate(_LOOKALIKES) == typed.translate(_LOOKALIKES)][:3]
    close = close or difflib.get_close_matches(typed, spelling, n=3, cutoff=0.55)
    return f" Did you mean {' or '.join(spelling[each] for each in close)}?" if close else ""
