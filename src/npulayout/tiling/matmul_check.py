"""Checks on the fields of a TCubeTiling."""

from collections.abc import Iterator

from npulayout.core.shapes import Shape, ceil_div
from npulayout.tiling.errors import TilingError
from npulayout.tiling.findings import Finding, error, warning
from npulayout.tiling.kernel import Kernel
from npulayout.tiling.matmul import FRACTAL, cube_bits, memory_uses

_REQUIRED = ("singleCoreM", "singleCoreN", "baseM", "baseN", "baseK", "depthA1", "depthB1", "blockDim")


def check_matmul(values: dict[str, int], shape: Shape, kernel: Kernel) -> tuple[int, int, list[Finding]]:
    """The elements of C that no core computes, the cores launched, and the findings."""
    # Three lengths might be a batch and (M, N), so the fields must confirm them.
    if shape == (values.get("M"), values.get("Ka"), values.get("N")):
        shape = shape[::2]
    if len(shape) != 2:
        raise TilingError(
            f"For a matmul's fields the shape is the result's (M, N), or their own (M, Ka, N), not {shape}."
        )
    if missing := [name for name in _REQUIRED if not values.get(name)]:
        listed = ", ".join(missing).replace("blockDim", "usedCoreNum")
        raise TilingError(f"A matmul's fields must give {listed}, each at least 1.")
    findings = [
        error("shape-mismatch", f"{name} is {values[name]}, but the shape gives {length}.", "Give C's shape.")
        for name, length in zip("MN", shape, strict=True)
        if values.get(name, length) != length
    ]
    findings += [
        error(
            "cube-overflow",
            f"The blocks need {use.arithmetic} = {use.nbytes} bytes of {use.memory}, "
            f"which has {use.capacity}.",
            "Use smaller base blocks, or hold fewer of them at once.",
        )
        for use in memory_uses(values, cube_bits(kernel.dtype), kernel.chip)
        if use.nbytes > use.capacity
    ]
    missed = _missed(values, shape)
    findings += [*_check_cores(values, shape, kernel, missed), *_check_blocks(values, kernel)]
    return missed, values["blockDim"], findings


def _missed(values: dict[str, int], shape: Shape) -> int:
    """Cores take the parts of C column by column."""
    (m, n), height, width = shape, values["singleCoreM"], values["singleCoreN"]
    columns, extra = divmod(values["blockDim"], ceil_div(m, height))
    done = min(columns * width, n)
    return m * (n - done) - extra * height * min(width, n - done)


def _check_cores(values: dict[str, int], shape: Shape, kernel: Kernel, missed: int) -> Iterator[Finding]:
    cores, chip = values["blockDim"], kernel.chip
    down, across = ceil_div(shape[0], values["singleCoreM"]), ceil_div(shape[1], values["singleCoreN"])
    parts = f"C falls into {down} x {across} = {down * across} parts, and usedCoreNum is {cores}"
    if missed:
        yield error(
            "gap", f"{parts}, so {missed} elements are never computed.", "Make each core's part larger."
        )
    elif cores > down * across:
        yield warning("empty-core", f"{parts}.", f"Launch {down * across} cores.")
    if cores > chip.cube_cores:
        message = f"usedCoreNum is {cores}, but the {chip.name} has {chip.cube_cores} cube cores."
        yield error("block-dim", message, "Make each core's part larger.")
    depth = values.get("Ka", 0)
    if values.get("singleCoreK", depth) < depth:
        message = f"singleCoreK is {values['singleCoreK']}, but Ka is {depth}."
        yield error("gap", message, "Give each core all of K.")


def _check_blocks(values: dict[str, int], kernel: Kernel) -> Iterator[Finding]:
    for name, unit in (("baseM", FRACTAL), ("baseN", FRACTAL), ("baseK", min(FRACTAL, kernel.block))):
        if values[name] % unit:
            yield error("misaligned", f"{name} is {values[name]}.", f"Make it a multiple of {unit}.")
    safe = max(FRACTAL, kernel.block)
    if values["baseK"] % safe and not values["baseK"] % min(FRACTAL, kernel.block):
        yield warning(
            "misaligned",
            f"baseK is {values['baseK']}. It must be a multiple of {kernel.block} when only B is transposed, "
            f"and of {FRACTAL} otherwise.",
            f"A multiple of {safe} suits both.",
        )
    for name in ("dbL0A", "dbL0B", "dbL0C"):
        if values.get(name, 1) not in (1, 2):
            yield error("cube-depth", f"{name} is {values[name]}.", "Use 1, or 2 for double buffering.")
    for depth, outer, inner in (("depthA1", "stepM", "stepKa"), ("depthB1", "stepN", "stepKb")):
        if outer in values and inner in values:
            held = values[outer] * values[inner]
            if values[depth] not in (held, 2 * held):
                message = f"{depth} is {values[depth]}, but {outer} * {inner} is {held}."
                yield error("cube-depth", message, f"Use {held}, or {2 * held} for double buffering.")
