"""The edges of GE graphs, which name a producer as "operator:output"."""

from collections.abc import Iterable, Mapping

from npulayout.core.errors import FileError
from npulayout.readers.graphs.model import Port

_CONTROL_EDGE = "-1"


def data_sources(
    references: Iterable[str], positions: Mapping[str, int], reader: str
) -> tuple[Port | None, ...]:
    """The producer of each input of the operator `reader`. Control edges carry no data, and are dropped."""
    sources: list[Port | None] = []
    for reference in references:
        name, _, output = reference.rpartition(":")
        if not reference:
            sources.append(None)
        elif output != _CONTROL_EDGE:
            if name not in positions or not output.isdecimal():
                raise FileError(
                    f"The operator {reader!r} reads {reference!r}, which no operator of its graph writes. "
                    "The file was cut or edited: export it again."
                )
            sources.append(Port(positions[name], int(output)))
    return tuple(sources)
