"""The quickest of several NumPy formulations, chosen by trial for each case."""

import numpy as np

from benchmarks.peers.views import Pair, plane_views
from benchmarks.timing import interleaved


def rival(case, threads):
    if case.spec.stored == "int4":
        return _int4_nz(case)
    pairs, padding = plane_views(case)
    ways = [_assignments(case, pairs, padding)]
    if case.quant is None and max(pair.stored.shape[-1] for pair in pairs) <= 16:
        # NumPy is slow over a short inner loop, so one assignment per lane can win.
        lanes = [Pair(a[..., k], b[..., k], None) for a, b, _ in pairs for k in range(b.shape[-1])]
        ways.append(_assignments(case, lanes, padding))
    if case.quant is None and isinstance(case.array, np.ndarray) and case.array.size < 2**20:
        ways.append(_by_index(case))
    times = interleaved(dict(enumerate(ways)), rounds=1)
    return ways[min(times, key=times.get)]


def _assignments(case, pairs, padding):
    scratch = [None if pair.scales is None else np.empty(pair.logical.shape, np.float32) for pair in pairs]

    def pack():
        for view in padding:
            view[...] = 0
        for (values, stored, scales), codes in zip(pairs, scratch, strict=True):
            if scales is not None:
                limits = np.iinfo(stored.dtype)
                np.rint(np.divide(values, scales, out=codes), out=codes)
                values = np.clip(codes, limits.min, limits.max, out=codes)
            stored[...] = values

    def unpack():
        for values, stored, scales in pairs:
            if scales is None:
                values[...] = stored
            else:
                np.multiply(stored, scales, out=values, dtype=np.float32, casting="unsafe")

    return pack if case.packs else unpack


def _by_index(case):
    stored, values = case.buffer.view(case.layout.dtype), case.array
    places = case.layout.offset(tuple(np.indices(values.shape))) // stored.itemsize

    def pack():
        case.buffer.fill(0)
        stored[places] = values

    return pack if case.packs else lambda: np.take(stored, places, out=values, mode="clip")


def _int4_nz(case):
    """Pairs of values as 16-bit words. The shape must need no padding."""
    rows, columns = case.array.shape
    pairs = case.array.view(np.uint16).reshape(rows, columns // 64, 32)
    stored = case.buffer.reshape(columns // 64, rows, 32).transpose(1, 0, 2)
    scratch = np.empty_like(pairs)

    def pack():
        stored[...] = np.bitwise_or(np.right_shift(pairs, 4, out=scratch), pairs, out=scratch)

    def unpack():
        pairs[...] = stored
        np.bitwise_or(np.left_shift(pairs, 4, out=scratch), pairs, out=pairs)
        np.bitwise_and(pairs, 0x0F0F, out=pairs)

    return pack if case.packs else unpack
