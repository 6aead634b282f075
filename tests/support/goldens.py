"""Seeded tensors that look like a network's, and the ways in which a device stores their values."""

import math
from typing import NamedTuple

import numpy as np

from support.oracle import element_type

LENGTHS = (2, 3, 4, 5, 7, 8, 10, 13, 14, 16, 17, 20, 24, 28, 32, 40, 48, 56, 64, 80, 100, 112, 128, 255)


def pick(random, choices):
    return choices[random.integers(len(choices))]


def shape_of(random, rank, elements):
    """A shape of about this many elements. Ranks above 2 often lead with a batch of 1."""
    if rank == 1:
        return (int(elements),)
    batch = (pick(random, (1, 1, 1, 2, 3, 4)),) if rank > 3 or (rank == 3 and random.random() < 0.3) else ()
    lengths = np.array([pick(random, LENGTHS) for _ in range(rank - len(batch))], float)
    for _ in range(3):
        lengths = np.maximum(
            lengths * (elements / math.prod(batch) / lengths.prod()) ** (1 / len(lengths)), 2
        )
    rounded = [round(n / 8) * 8 if n > 8 and random.random() < 0.4 else round(n) for n in lengths]
    return (*batch, *rounded)


def _along(random, shape, axis, low, high):
    return random.uniform(low, high, [n if each == axis else 1 for each, n in enumerate(shape)])


def _normal(random, shape):
    return random.standard_normal(shape, np.float32)


def relu(random, shape, axis):
    """Mostly zeros, with loud, quiet and dead channels."""
    shifted = _normal(random, shape) + _along(random, shape, axis, -1, 0.5) - random.uniform(0, 1)
    alive = _along(random, shape, axis, 0, 1) > (0.1 if shape[axis] >= 8 else 0)
    return np.maximum(shifted, 0) * np.exp(_along(random, shape, axis, -1, 1)) * alive


def sigmoid(random, shape, axis):
    """Nearly constant: its cosine with any shuffle of itself is above 0.99."""
    return 1 / (1 + np.exp(-random.uniform(-1, 2) - random.uniform(0.03, 0.2) * _normal(random, shape)))


def weights(random, shape, axis):
    return 0.05 * _normal(random, shape) * np.exp(_along(random, shape, axis, -1, 1))


def scores(random, shape, axis):
    """A detector's confidences: a faint background and a few peaks."""
    return 1 / (1 + np.exp(5 - 2 * _normal(random, shape)))


def smooth(random, shape, axis):
    """Like a photograph: neighbours are alike, and so are channels."""
    grids = np.indices(shape, sparse=True)
    total = 0.03 * _normal(random, shape) + _along(random, shape, axis, 0, 0.5)
    for _ in range(4):
        phase = sum(grid * random.uniform(-7, 7) / max(n, 8) for grid, n in zip(grids, shape, strict=True))
        total += np.sin(phase + random.uniform(0, 6)).astype(np.float32)
    return total


SOURCES = {each.__name__: each for each in (relu, sigmoid, weights, scores, smooth)}


class Storage(NamedTuple):
    """`real = (code - zero) * scale`; floats have a scale of 1."""

    dtype: np.dtype
    scale: np.ndarray | float = 1.0
    zero: np.ndarray | float = 0.0

    @property
    def is_float(self):
        return "float" in self.dtype.name

    def encode(self, values):
        if self.is_float:
            return np.asarray(values).astype(self.dtype)
        low, high = _limits(self.dtype)
        return (
            np.clip(np.rint(values / self.scale) + self.zero, low, high).astype(np.int64).astype(self.dtype)
        )

    def decode(self, codes):
        return ((codes.astype(np.float64) - self.zero) * self.scale).astype(np.float32)


def _limits(dtype):
    bits = 4 if dtype.name.endswith("int4") else 8 * dtype.itemsize
    return (0, 2**bits - 1) if dtype.name[0] == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def calibrated(random, values, dtype, axis=None, asymmetric=False):
    """Scales that cover `values` with some headroom, as a quantiser would choose them."""
    dtype = element_type(dtype)
    if "float" in dtype.name:
        return Storage(dtype)
    others = tuple(each for each in range(values.ndim) if each != axis)
    least, most = (f(values, axis=others, keepdims=True).astype(np.float64) for f in (np.min, np.max))
    low, high = _limits(dtype)
    if dtype.itemsize == 4:
        high = int(10 ** random.uniform(3.5, 6))
        low = -high
    headroom = random.uniform(1.02, 1.2, least.shape)
    if asymmetric or dtype.name[0] == "u":
        if values.std() > 0.2 * abs(values.mean()):
            least, most = np.minimum(least, 0), np.maximum(most, 0)
        scale = np.where(most > least, most - least, np.abs(values).max()) * headroom / (high - low - 1)
        return Storage(dtype, scale, np.ceil(low - least / scale))
    peak = np.maximum(-least, most)
    return Storage(dtype, np.where(peak > 0, peak, np.abs(values).max()) * headroom / high)
