"""Compares folders, archives and dumps tensor by tensor."""

from npulayout.batch.compare.result import Comparisons
from npulayout.batch.compare.run import compare_many

__all__ = ["Comparisons", "compare_many"]
