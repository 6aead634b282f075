"""Named formats: the registry, tag notation, and one module of recipes per vendor."""

from npulayout.formats.building import build, variants
from npulayout.formats.format import Format, Parameter
from npulayout.formats.registry import all_formats, is_plain, lookup, register_format
from npulayout.formats.request import Request

__all__ = [
    "Format",
    "Parameter",
    "Request",
    "all_formats",
    "build",
    "is_plain",
    "lookup",
    "register_format",
    "variants",
]
