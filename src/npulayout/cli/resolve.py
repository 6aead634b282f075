"""The Layout that the options describe."""

import re
from typing import Any

from npulayout import api
from npulayout.cli.options import FORMAT_PARAMETERS, LayoutOptions
from npulayout.cli.scales import axis_from_text, resolve_quant
from npulayout.core.builders import strided
from npulayout.core.errors import LayoutError
from npulayout.core.layout import Layout
from npulayout.core.quant import Quant


def resolve(options: LayoutOptions, shape: Any, dtype: Any) -> tuple[Layout, Quant | None]:
    shape, dtype = options.shape or shape, options.dtype or dtype
    if shape is None or dtype is None:
        raise LayoutError("A layout needs --shape and --dtype.")
    flip = [axis_from_text(each) for each in re.findall(r"-?\d+|\w", options.flip or "")]
    place: dict[str, Any] = {
        "axes": options.axes,
        "start": options.start or 0,
        "flip": flip,
        "nbytes": options.size,
    }
    params = {name: getattr(options, name) for name in options.typed if name in FORMAT_PARAMETERS}
    params.update({n: axis_from_text(v) for n, _, v in (each.partition("=") for each in options.param or ())})
    if options.strides is not None:
        layout = strided(shape, dtype, options.strides, **place)
    else:
        layout = api.layout(options.format or "ND", shape, dtype, **place, **params)
    return layout, resolve_quant(options, layout)
