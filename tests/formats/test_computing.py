"""Packed operands multiply tile by tile, as the cube unit would, into the plain result."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import npulayout as nl


def _whole_numbers(*shape):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(np.float32)


# The last number is how many groups one block-diagonal weight holds.
@pytest.mark.parametrize(
    ("inputs", "outputs", "groups", "merged"), [(20, 35, 1, 1), (32, 32, 32, 16), (18, 15, 3, 3)]
)
def test_convolution_on_nc1hwc0_and_fractal_z(inputs, outputs, groups, merged):
    image, weight = _whole_numbers(2, inputs, 6, 7), _whole_numbers(outputs, inputs // groups, 3, 2)
    windows = sliding_window_view(image, (3, 2), (2, 3)).reshape(2, groups, -1, 4, 6, 3, 2)
    plain = np.einsum("ngcyxhw,gochw->ngoyx", windows, weight.reshape(groups, -1, inputs // groups, 3, 2))

    weights = groups // merged
    blocks = sliding_window_view(nl.pack(image, "NC1HWC0", c0=16), (3, 2), (2, 3))
    tiles = nl.pack(weight, "FRACTAL_Z", c0=16, groups=groups)
    blocks = blocks.reshape(2, weights, -1, 4, 6, 16, 3, 2)
    tiles = tiles.reshape(weights, -1, 3, 2, *tiles.shape[1:])
    result = np.einsum("ngcyxlhw,gchwoml->ngoyxm", blocks, tiles).copy()

    output = nl.layout("NC1HWC0", (2, outputs, 4, 6), "float32", c0=16)
    assert np.array_equal(nl.unpack(result, output), plain.reshape(output.shape))


def test_matrix_product_on_nz_tiles():
    left, right = _whole_numbers(3, 21, 40), _whole_numbers(40, 35)
    tiles = np.einsum("bkmij,nkjl->bnmil", nl.pack(left, "NZ", c0=16), nl.pack(right, "NZ", c0=16)).copy()
    assert np.array_equal(nl.unpack(tiles, nl.layout("NZ", (3, 21, 35), "float32", c0=16)), left @ right)
