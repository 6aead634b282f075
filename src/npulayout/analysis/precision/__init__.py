"""What a tensor would lose in a narrower type."""

from npulayout.analysis.precision.result import Precision
from npulayout.analysis.precision.survey import precision

__all__ = ["Precision", "precision"]
