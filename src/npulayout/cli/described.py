"""The layout options as `compare` and `precision` use them, with a shape that may come from elsewhere."""

from dataclasses import dataclass

from npulayout.analysis.operands import Describe, Hints
from npulayout.cli.options import LayoutOptions
from npulayout.core.dtypes import bits, resolve_dtype
from npulayout.core.errors import LayoutError
from npulayout.core.layout import Layout
from npulayout.core.quant import Quant


@dataclass(frozen=True)
class _Described:
    options: LayoutOptions

    def __call__(self, hints: Hints) -> tuple[Layout, Quant | None]:
        options, shape = self.options, hints.shape
        if shape is None and options.dtype and not (options.format or options.strides or options.log):
            # A dense file of a known type can be taken as a vector.
            shape = (max(hints.nbytes - (options.start or 0), 0) * 8 // bits(resolve_dtype(options.dtype)),)
        layout, quant = options.resolve(shape, hints.dtype)
        if not isinstance(layout, Layout):
            raise LayoutError("This format has several planes. Unpack it, and then take one plane at a time.")
        return layout, quant


def described(options: LayoutOptions) -> Describe | None:
    return _Described(options) if options.given else None


def chosen_part(options: LayoutOptions) -> str | None:
    """The tensor of a dump or an archive that --tensor picks. With --log, it picks from the log instead."""
    return None if options.log else options.tensor
