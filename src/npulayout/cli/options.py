"""The options that describe a layout, declared once for every command.

    @with_layout_options
    def command(file: Path, options: LayoutOptions) -> None:
        layout, quant = options.resolve()

A parameter named `to` gets the same options as --to-format, --to-dtype and so on.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from npulayout.core.layout import Layout
    from npulayout.core.quant import Quant

QUANT_OPTIONS = (
    *("scale", "shift", "zero_point", "quant_axis", "group_size"),
    *("rounding", "zero_point_first", "multiply"),
)
FORMAT_PARAMETERS = (
    *("c0", "c1", "groups", "w_stride", "h_stride"),
    *("input_size", "hidden_size", "chip", "pitches"),
)
# Each of these may be typed several times; the values are joined by commas.
_REPEATABLE = ("axes", "flip")


def _option(metavar: str | None, text: str, default: Any = None) -> Any:
    return field(default=default, metadata={"metavar": metavar, "help": text})


@dataclass(frozen=True)
class LayoutOptions:
    """The options as they were typed."""

    format: str | None = _option("NAME", "A format's name, tag or number; see `npulayout formats`.")
    shape: str | None = _option("SHAPE", "The logical shape: 1,3,224,224 or 1x3x224x224.")
    dtype: str | None = _option("TYPE", "The stored element type, in NumPy's or a vendor's spelling.")
    axes: str | None = _option(
        "LETTERS", "The order of the shape's axes, such as NHWC; input.1=HWCN in a dump."
    )
    strides: str | None = _option("BYTES,...", "Byte strides, as the runtime reports them.")
    aligned_shape: str | None = _option("SHAPE", "The padded shape, as Horizon's older runtimes report it.")
    align: int | None = _option("BYTES", "Round each dynamic stride (-1) up to this: 32 or 64.")
    start: int | None = _option("BYTES", "Bytes before the first element.")
    flip: str | None = _option("AXES", "Axes stored in reverse, by letter or number: C for BGR.")
    size: int | None = _option("BYTES", "The size of the whole buffer, if it has a tail.")
    c0: int | None = _option("N", "Channels in a block (Rockchip's C2).")
    c1: int | None = _option("N", "Channel blocks, if more are stored than needed.")
    groups: int | None = _option("N", "Groups of a convolution.")
    w_stride: int | None = _option("N", "The stored width, in pixels.")
    h_stride: int | None = _option("N", "The stored height, in rows.")
    input_size: int | None = _option("N", "The input size of an RNN.")
    hidden_size: int | None = _option("N", "The hidden size of an RNN.")
    chip: str | None = _option("NAME", "The chip, where it decides a default.")
    pitches: str | None = _option("BYTES,...", "One byte stride per letter of a tag.")
    param: tuple[str, ...] | None = _option(
        "NAME=VALUE", "Any other parameter of the format; may be repeated."
    )
    scale: str | None = _option("VALUES|FILE", "One scale, a list, or an array file of them.")
    shift: str | None = _option("VALUES|FILE", "Shifts instead of scales: real = code / 2**shift.")
    zero_point: str | None = _option("VALUES|FILE", "One zero point, or one per scale.")
    quant_axis: str | None = _option("AXIS", "The axis along which the scales run, by number or letter.")
    group_size: int | None = _option("N", "Elements along that axis that share a scale.")
    rounding: str | None = _option("even|away|horizon", "Where ties go when quantising.")
    zero_point_first: bool = _option(None, "Add the zero point before rounding.", False)
    multiply: bool = _option(None, "Quantise by multiplying with 1/scale instead of dividing.", False)
    log: str | None = _option("FILE", "Take the layout from a tool's log; other options override it.")
    tensor: str | None = _option("NAME_OR_INDEX", "Which tensor of a log, a dump or an archive.")

    prefix: str = "--"
    token: object = field(default_factory=object, compare=False, repr=False)
    """Stands for this one command line, so that what it read from a pipe can be remembered."""

    @property
    def typed(self) -> tuple[str, ...]:
        """The names of the fields that were given."""
        return tuple(each.name for each in _FIELDS if getattr(self, each.name) is not each.default)

    @property
    def given(self) -> bool:
        """Whether anything describes a layout. --tensor alone only picks from a file."""
        return bool(set(self.typed) - {"tensor"})

    @property
    def has_scales(self) -> bool:
        return self.shift is not None or (self.scale or "none").lower() != "none"

    @property
    def files(self) -> list[str | Path]:
        """Texts that may name files, which no output may replace."""
        texts = [each for each in (self.log, self.scale, self.shift, self.zero_point) if each]
        return [*texts, *(each.partition(":")[0] for each in texts if ":" in each)]

    def flag(self, name: str) -> str:
        """How a field is typed, for messages."""
        return self.prefix + name.replace("_", "-")

    def resolve(self, shape: Any = None, dtype: Any = None) -> "tuple[Layout, Quant | None]":
        """What the options describe. `shape` and `dtype` stand in where neither they nor a log give one."""
        from npulayout.cli.resolve import resolve_one_plane

        return resolve_one_plane(self, shape, dtype)


_FIELDS = [each for each in fields(LayoutOptions) if each.metadata]

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
# Text, since a Path forgets a final slash.
Output = Annotated[str, typer.Option("--output", "-o", metavar="OUT", help="The file or folder to write.")]
Threads = Annotated[int | None, typer.Option(min=1, metavar="N", help="At most this many threads.")]
Pad = Annotated[
    str,
    typer.Option(metavar="VALUE", help="What padding holds: a number, zero_point, or keep (that of OUT)."),
]
Saturate = Annotated[
    bool, typer.Option("--saturate", help="Stop float casts at the largest finite value, not at infinity.")
]
Select = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERN", help="Only a checkpoint's tensors that match, as in '*.weight'."),
]
Exclude = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERN", help="Leave a checkpoint's tensors that match as they are."),
]


def _parameters(name: str) -> list[inspect.Parameter]:
    prefix = "--to-" if name == "to" else "--"
    parameters = []
    for each in _FIELDS:
        flag = each.name.replace("_", "-")
        text = f"As --{flag}, for the target." if name == "to" else each.metadata["help"]
        option = typer.Option(prefix + flag, metavar=each.metadata["metavar"], help=text, show_default=False)
        kind = list[str] | None if each.name in (*_REPEATABLE, "param") else each.type
        parameters.append(
            inspect.Parameter(
                f"{name}_{each.name}",
                inspect.Parameter.KEYWORD_ONLY,
                default=each.default,
                annotation=Annotated[kind, option],
            )
        )
    return parameters


def with_layout_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter of type LayoutOptions by the options themselves, after the command's own."""
    own = inspect.signature(command, eval_str=True).parameters.values()
    groups = [each.name for each in own if each.annotation is LayoutOptions]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in own if each.name not in groups]
    parameters += [each for name in groups for each in _parameters(name)]

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        for name in groups:
            typed = {each.name: arguments.pop(f"{name}_{each.name}") for each in _FIELDS}
            typed.update({each: ",".join(typed[each] or ()) or None for each in _REPEATABLE})
            typed["param"] = tuple(typed["param"] or ()) or None
            arguments[name] = LayoutOptions(**typed, prefix="--to-" if name == "to" else "--")
        command(**arguments)

    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options
