"""Strides and types as users write them."""

import numpy as np
import pytest

import npulayout as nl
from npulayout.formats import horizon


@pytest.mark.parametrize(
    "strides", ["4,0.5", "[4.0, 0.5]", "4，0.5", (4, 0.5), np.array([4, 0.5], np.float32)]
)
def test_half_byte_strides(strides):
    layout = nl.strided((3, 5), "int4", strides)
    assert layout.strides == (4, 0.5) and layout.bit_offset((2, 3)) == 2 * 32 + 3 * 4


def test_a_dynamic_stride_around_half_bytes():
    assert horizon.strided((3, 70), "int4", "-1,0.5", align=32).strides == (64, 0.5)


@pytest.mark.parametrize(
    ("dtype", "strides"),
    [("int8", "4,0.5"), ("int4", "4,0.25"), ("int4", (4, 0.3)), ("int4", (np.inf, 1)), ("int4", (np.nan, 1))],
)
def test_other_fractions_are_refused(dtype, strides):
    with pytest.raises(nl.Error, match="stride"):
        nl.strided((3, 5), dtype, strides)


def test_strides_that_count_elements_get_a_note():
    assert "give (64, 4)" in nl.strided((3, 10), "int32", (16, 1)).notes[0]
    assert not nl.strided((3, 1), "int32", (4, 1)).notes


@pytest.mark.parametrize(
    ("name", "meant"),
    [("int8_t", "int8"), ("std::uint16_t", "uint16"), ("bfloat16_t", "bfloat16"), ("int4b_t", "int4")],
)
def test_the_type_names_of_kernels(name, meant):
    assert nl.layout("ND", (2,), name).dtype.name == meant
