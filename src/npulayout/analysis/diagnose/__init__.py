"""Finds the reading of a headerless buffer that reproduces a golden tensor."""

from npulayout.analysis.diagnose.entry import diagnose
from npulayout.analysis.diagnose.result import Candidate, Diagnosis

__all__ = ["Candidate", "Diagnosis", "diagnose"]
