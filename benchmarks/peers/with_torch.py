"""PyTorch's copy_ between strided views."""

import importlib.util

from benchmarks.peers.views import plane_views


def rival(case, threads):
    if case.spec.stored == "int4" or importlib.util.find_spec("torch") is None:
        return None
    import torch

    torch.set_num_threads(threads)
    views, gaps = plane_views(case)
    pairs = [[None if view is None else torch.from_numpy(view) for view in pair] for pair in views]
    padding = [torch.from_numpy(view) for view in gaps]
    scratch = [None if scales is None else torch.empty(values.shape) for values, _, scales in pairs]

    def pack():
        for view in padding:
            view.zero_()
        for (values, stored, scales), codes in zip(pairs, scratch, strict=True):
            if scales is not None:
                limits = torch.iinfo(stored.dtype)
                values = torch.div(values, scales, out=codes).round_().clamp_(limits.min, limits.max)
            stored.copy_(values)

    def unpack():
        for values, stored, scales in pairs:
            values.copy_(stored)
            if scales is not None:
                values.mul_(scales)

    return pack if case.packs else unpack
