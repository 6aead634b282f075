"""Huawei Ascend's formats."""

from npulayout.formats.ascend import activations, matrices, recurrent, weights

FORMATS = (*activations.FORMATS, *weights.FORMATS, *matrices.FORMATS, *recurrent.FORMATS)
