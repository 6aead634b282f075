"""What `diagnose` returns."""

from dataclasses import dataclass, field
from typing import Literal

from npulayout.analysis.diagnose import fixes
from npulayout.core.dtypes import Array
from npulayout.core.layout import Layout
from npulayout.core.quant import Quant

Verdict = Literal["match", "layout", "values", "unknown"]


@dataclass(frozen=True)
class Candidate:
    """One reading: `unpack(buffer, layout, quant=quant, out_dtype="float32")` gives `Diagnosis.decoded`."""

    layout: Layout
    quant: Quant | None

    @property
    def fix(self) -> str:
        """The shell command that decodes the buffer, once it is saved as buffer.bin, into decoded.npy."""
        return fixes.script("buffer.bin", self.layout, self.quant)

    @property
    def python(self) -> str:
        """The same as a Python expression in `nl` and `buffer`."""
        return fixes.call(self.layout, self.quant)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """How a buffer relates to the tensor that it should hold."""

    verdict: Verdict
    """"match": dense bytes of the golden type agree. "layout": another reading agrees. "values": the
    arrangement was found, but the values differ. "unknown": nothing fits, or the data cannot tell."""
    summary: str
    decoded: Array | None = field(default=None, repr=False)
    """What the buffer holds, damage included, as float32 in the golden shape; None for "unknown"."""
    candidates: tuple[Candidate, ...] = ()
    """The readings that give `decoded`, simplest first. The data cannot tell them apart."""
    notes: tuple[str, ...] = ()
    """What differs, what was assumed, and what the data leaves open."""
    factor: float | None = None
    """Where floats are off by a constant factor: the buffer's values over the golden ones."""
