"""Explain, pack, unpack and debug the padded, blocked and quantised tensors of NPUs.

The names in `__all__` are the public interface, with those of `tiling`, `graph`, `sail` and `pypto`.
"""

from npulayout.api import convert, layout, pack, strided, unpack
from npulayout.core.errors import AssumptionWarning, Error
from npulayout.core.layout import Layout
from npulayout.core.quant import Quant

__version__ = "0.1.0"
__all__ = ["AssumptionWarning", "Error", "Layout", "Quant", "convert", "layout", "pack", "strided", "unpack"]
