"""Tensor names as tables show them."""

_HEAD, _TAIL = 30, 67


def shortened(name: str) -> str:
    """`name` without its middle if it is very long, since one such name would widen every row."""
    return name if len(name) <= _HEAD + 3 + _TAIL else f"{name[:_HEAD]}...{name[-_TAIL:]}"
