"""Tiled matrices. The last two axes are R rows and K columns, and any others are batch axes."""

from functools import partial

from npulayout.core.layout import Layout
from npulayout.formats.ascend.cube import C0, FIXED_C0, TILE_ROWS, ascend_format, block_size, fixed_block_size
from npulayout.formats.format import Example, Parameter
from npulayout.formats.request import Request

ROWS, COLUMNS = -2, -1
_TILE_ROWS = Parameter("tile_rows", int, "Rows in an NZ tile: 16, but 1 on Ascend035.")


def _batch(tensor: Request) -> range:
    if len(tensor.shape) == 1:
        tensor.note(
            f"The shape {tensor.shape} is read as one row, as CANN's converters do. Its shape inference "
            f"reads one column; for that, give the shape ({tensor.shape[0]}, 1)."
        )
    return range(len(tensor.shape) - 2)


def _fractal_nz(tensor: Request, fixed: int | None = None) -> Layout:
    c0 = fixed_block_size(tensor, fixed) if fixed else block_size(tensor)
    height = tensor.params.get("tile_rows", TILE_ROWS)
    return tensor.blocked(*_batch(tensor), COLUMNS, ROWS, (ROWS, height), (COLUMNS, c0))


def _fractal_zz(tensor: Request) -> Layout:
    c0 = block_size(tensor)
    return tensor.blocked(*_batch(tensor), ROWS, COLUMNS, (ROWS, c0), (COLUMNS, c0))


def fractal_zn(tensor: Request) -> Layout:
    if len(tensor.shape) == 4 and all(tensor.position(letter) is not None for letter in "NCHW"):
        tensor.note(f"The axes {tensor.axes} make this a convolution weight, with the bytes of FRACTAL_Z.")
        return tensor.blocked("C", "H", "W", "N", ("N", TILE_ROWS), ("C", block_size(tensor)))
    return tensor.blocked(*_batch(tensor), ROWS, COLUMNS, (COLUMNS, TILE_ROWS), (ROWS, block_size(tensor)))


FORMATS = (
    ascend_format(
        "FRACTAL_NZ",
        _fractal_nz,
        axes="ND",
        parameters=(C0, _TILE_ROWS),
        aliases=("NZ",),
        summary="Matrices: tiles of 16 rows by C0 columns, one column of tiles after another.",
        storage="B..., ceil(K/C0), ceil(R/16), 16, C0",
        example=Example((3, 20)),
    ),
    *(
        ascend_format(
            f"FRACTAL_NZ_C0_{size}",
            partial(_fractal_nz, fixed=size),
            axes="ND",
            parameters=(FIXED_C0,),
            summary=f"FRACTAL_NZ with C0 = {size} for every type.",
            storage=f"B..., ceil(K/{size}), ceil(R/16), 16, {size}",
            example=Example((2, size + 1), "int32" if size < 16 else "int8"),
        )
        for size in (2, 4, 8, 16, 32)
    ),
    ascend_format(
        "FRACTAL_ZZ",
        _fractal_zz,
        axes="ND",
        parameters=(C0,),
        aliases=("ZZ",),
        summary="Left matrices: square tiles, one row of tiles after another.",
        storage="B..., ceil(R/C0), ceil(K/C0), C0, C0",
        example=Example((3, 20)),
    ),
    ascend_format(
        "FRACTAL_ZN",
        fractal_zn,
        axes="ND",
        parameters=(C0,),
        aliases=("ZN",),
        summary="Right matrices: transposed tiles, one row of tiles after another.",
        storage="B..., ceil(R/C0), ceil(K/16), 16, C0",
        example=Example((20, 3)),
    ),
)
