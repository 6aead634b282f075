"""Whether two tensors agree and, if not, where and how they differ."""

from npulayout.analysis.compare.result import Comparison
from npulayout.analysis.compare.tensors import compare

__all__ = ["Comparison", "compare"]
