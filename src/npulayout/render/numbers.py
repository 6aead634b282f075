"""Numbers as reports show them."""

import math


def figure(value: float, digits: int = 4) -> str:
    """A whole number in full, and any other to `digits` significant digits."""
    if isinstance(value, int) or (math.isfinite(value) and value == round(value) and abs(value) < 1e7):
        return str(int(value))
    return f"{value:.{digits}g}"


def metric(value: float, pattern: str | None = None) -> str:
    """A figure, or the word for one that does not exist."""
    return "undefined" if math.isnan(value) else format(value, pattern) if pattern else figure(value)


def apart(left: float, right: float) -> tuple[str, str]:
    """Two values with enough digits to tell them apart."""
    shown = ((figure(left, digits), figure(right, digits)) for digits in (6, 9, 17))
    return next((pair for pair in shown if pair[0] != pair[1]), (str(left), str(right)))
