"""Recognises a vendor's scheme from its field names, and reads the fields as that scheme's kernel does."""

from collections.abc import Callable

from npulayout.core.shapes import round_up
from npulayout.tiling.errors import TilingError
from npulayout.tiling.findings import error, warning
from npulayout.tiling.kernel import BLOCK_BYTES
from npulayout.tiling.partition import CoreGroup, Partition, looped
from npulayout.tiling.reading import FORMER_LOOP, PLAIN_LOOP, TAIL_LOOP, Reading, check_echoes, read_group

_WITHOUT_LAST_TILE = ("even", "former_tail", "former_tail_legacy")


def read_partition(reading: Reading) -> Partition:
    partition = _reader_for(reading.values)(reading)
    partition.end_padding = reading.values.get("endPadding", 0)
    kernel = reading.kernel
    if "copy-pad" in reading.habits:
        if not kernel.chip.data_copy_pad:
            raise TilingError(f"The {kernel.chip.name} has no DataCopyPad, so no kernel on it is copy-pad.")
        partition.exact_copies = True
    reading.findings += check_echoes(reading)
    partition.assumptions, partition.findings = reading.assumptions, reading.findings
    return partition


def _reader_for(values: dict[str, int]) -> Callable[[Reading], Partition]:
    if "smallCoreDataNum" in values or "bigCoreDataNum" in values:
        return _big_and_small_cores
    if "coreRowNum" in values or "singleLoopCoreRowNum" in values:
        return _rows
    if "isEvenCore" in values or "coef" in values:
        return _broadcast
    if "formerNum" in values or "formerLength" in values or "tailLength" in values:
        # One struct may hold both sets of fields, with the unused one left at zero.
        unused = values.get("blockLength") and not (values.get("formerNum") or values.get("tailNum"))
        return _equal_cores if unused else _former_and_tail_cores
    if any(name in values for name in ("blockLength", "totalLength", *PLAIN_LOOP)):
        return _equal_cores
    found = f"from the fields {', '.join(values)}" if values else "because no known field was found"
    raise TilingError(
        f"No tiling scheme is recognised {found}. Give name=value pairs or JSON, in UTF-8, with totalLength, "
        "blockLength, formerLength, smallCoreDataNum, coreRowNum or baseM and their companions; rename your "
        "fields if they differ. Raw bytes need their declaration as struct= (--struct)."
    )


def _partition(reading: Reading, scheme: str, groups: list[CoreGroup]) -> Partition:
    """Sizes the buffers as the vendor's kernels do: for the longer of a full tile and the last."""
    if scheme == "main_tile_first" and reading.tile_length and "halves-tiles" not in reading.habits:
        return Partition(scheme, groups, reading.tile_length)
    longest = 0
    for group in groups:
        if group.cores:
            longest = max(longest, group.tile_length, group.last_length)
            if scheme in _WITHOUT_LAST_TILE and group.last_length and not group.tile_length:
                reading.assumptions.append("The fields name no tile, so a buffer holds a core's whole share.")
    return Partition(scheme, groups, longest)


def _former_and_tail_cores(reading: Reading) -> Partition:
    values = reading.values
    former, former_share, tail_share = reading.need("formerNum", "formerLength", "tailLength")
    implied = former + values["tailNum"] if "tailNum" in values else None
    cores = reading.launched(implied)
    if implied not in (None, cores) or former > cores:
        total = f"formerNum is {former}" if implied is None else f"formerNum + tailNum is {implied}"
        message = f"{total}, but blockDim is {cores}."
        reading.findings.append(error("block-dim", message, "Launch formerNum + tailNum cores."))
    groups = [
        read_group(reading, "former", min(former, cores), former_share, FORMER_LOOP),
        read_group(reading, "tail", max(cores - former, 0), tail_share, TAIL_LOOP),
    ]
    if "formerTileLength" in values or "tailTileLength" in values or "tileLength" in values:
        scheme = "former_tail_with_tail_tile"
    elif "formerTileNum" in values or "tailTileNum" in values:
        scheme = "main_tile_first"
    else:
        scheme = "former_tail_legacy" if "alignNum" in values else "former_tail"
    return _partition(reading, scheme, groups)


def _equal_cores(reading: Reading) -> Partition:
    values, cores = reading.values, reading.launched()
    share = values.get("blockLength")
    if share is None and "lastTileLength" in values:
        return _double_buffered(reading, cores)
    if share is None:
        share = values.get("totalLength", reading.length) // max(cores, 1)
        reading.assumptions.append(f"With no blockLength, each of {cores} cores takes {share} elements.")
        if (
            values.keys() >= {"totalLength", "tileNum"}
            and not reading.tile_length
            and "tileLength" not in values
        ):
            tiles = values["tileNum"] * reading.kernel.depth
            reading.assumptions.append(f"The kernel cuts that into tileNum * BUFFER_NUM = {tiles} tiles.")
            return _partition(
                reading, "even", [CoreGroup("equal", cores, share, tiles, share // max(tiles, 1), 0)]
            )
    group = read_group(reading, "equal", cores, share, PLAIN_LOOP)
    if "tileLength" not in values and "tileNum" in values:
        return _partition(reading, "main_tile_first", [group])
    if "lastTileLength" in values:
        return _partition(reading, "tail_tile", [group])
    return _partition(reading, "even", [_looping_once_per_buffer(reading, group)])


def _looping_once_per_buffer(reading: Reading, group: CoreGroup) -> CoreGroup:
    """Older samples divide tileLength by BUFFER_NUM too, and loop that many times more."""
    if (
        reading.kernel.depth == 1
        or not group.work
        or group.tile_length != group.share // max(group.full_tiles, 1) // 2
    ):
        return group
    reading.findings.append(
        warning(
            "assumed-loop",
            f"tileNum * tileLength = {group.work} is half of blockLength, so the kernel is taken to loop "
            "tileNum * BUFFER_NUM times, as the vendor's older samples do.",
            "If it loops tileNum times, half of each share is lost: double tileNum.",
        )
    )
    return group._replace(full_tiles=2 * group.full_tiles)


def _double_buffered(reading: Reading, cores: int) -> Partition:
    reading.need("tileNum")
    halves = reading.kernel.depth == 2 or "halves-tiles" in reading.habits
    reading.habits -= {"halves-tiles"}
    group = read_group(reading, "equal", cores, 0, PLAIN_LOOP)
    group = group._replace(share=group.work)
    reading.assumptions.append(f"With no blockLength, a core's share is the sum of its tiles, {group.share}.")
    if halves:
        group = group._replace(full_tiles=2 * group.full_tiles, tile_length=group.tile_length // 2)
        reading.assumptions.append("The kernel halves each full tile, and leaves the last one whole.")
    return _partition(reading, "double_buffer", [group])


def _broadcast(reading: Reading) -> Partition:
    values = reading.values
    reading.habits |= {"counts-last-tile"}
    even = values.get("isEvenCore", not (values.get("formerNum") or values.get("tailNum")))
    if even:
        (share,) = reading.need("blockLength")
        groups = [read_group(reading, "equal", reading.launched(), share, PLAIN_LOOP)]
        partition = _partition(reading, "broadcast_2d", groups)
    else:
        partition = _former_and_tail_cores(reading)
    partition.scheme, partition.exact_copies = "broadcast_2d", reading.kernel.chip.data_copy_pad
    if partition.exact_copies:
        reading.assumptions.append("The broadcast kernel is taken to copy with DataCopyPad.")
    return partition


def _big_and_small_cores(reading: Reading) -> Partition:
    values = reading.values
    big, big_share, small_share = reading.need("tailBlockNum", "bigCoreDataNum", "smallCoreDataNum")
    cores = reading.launched()
    if big > cores:
        message = f"tailBlockNum counts {big} big cores, but blockDim is {cores}."
        reading.findings.append(
            error("block-dim", message, "Launch the number of cores that was divided by.")
        )
    size = values.get("tileDataNum", reading.tile_length)
    if size is None:
        if "finalSmallTileNum" in values or "finalBigTileNum" in values:
            raise TilingError(
                "The fields lack tileDataNum. Give it in elements as tile_length= (--tile-length)."
            )
        size = big_share if big else small_share
        reading.assumptions.append("The fields name no tile, so a buffer holds a core's whole share.")
    groups = []
    for name, number, share, loop in (
        ("big", min(big, cores), big_share, ("finalBigTileNum", "bigTailDataNum")),
        ("small", max(cores - big, 0), small_share, ("finalSmallTileNum", "smallTailDataNum")),
    ):
        if size and not (loop[0] in values or loop[1] in values):
            groups.append(looped(name, number, share, size))
        else:
            count, last = reading.need(*loop)
            groups.append(CoreGroup(name, number, share, max(count - 1, 0), size, last if count else 0))
    return Partition("big_small_core", groups, size)


def _rows(reading: Reading) -> Partition:
    values, columns = reading.values, reading.row_length
    full, rows, step, count, last = reading.need(
        "usedNumBlocks", "coreRowNum", "singleLoopCoreRowNum", "singleCoreLoopCount", "singleCoreLoopTail"
    )
    (tail_rows,) = reading.need("tailCoreRowNum")
    groups = [CoreGroup("full", full, rows * columns, count, step * columns, last * columns)]
    tail_step = values.get("tailCoreSingleLoopCoreRowNum", step)
    if tail_rows:
        count, last = reading.need("tailCoreSingleCoreLoopCount", "tailCoreSingleCoreLoopTail")
        groups.append(CoreGroup("tail", 1, tail_rows * columns, count, tail_step * columns, last * columns))
    # The vendor's kernel is launched on every core, and the spare ones return at once.
    working = full + bool(tail_rows)
    launched = values.get("blockDim", reading.cores or working)
    if launched < working:
        message = f"The fields give rows to {working} cores, but {launched} are launched."
        reading.findings.append(
            error("block-dim", message, "Launch usedNumBlocks cores, and one for the tail.")
        )
        groups = [groups[0]._replace(cores=min(full, launched))]
    elif launched > working:
        reading.assumptions.append(f"The {launched - working} cores with no rows return at once.")
    partition = Partition("softmax_rows", groups, max(step, tail_step if tail_rows else 0) * columns, columns)
    partition.scratch_bytes = round_up(values.get("sharedTmpBufferSize", 0), BLOCK_BYTES)
    if columns % reading.kernel.block and reading.kernel.chip.data_copy_pad:
        partition.exact_copies = True
        reading.assumptions.append(f"Rows of {columns} are taken to be padded in UB by DataCopyPad.")
    return partition
