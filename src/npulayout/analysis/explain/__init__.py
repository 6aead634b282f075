"""What is in a buffer, and why it has its size."""

from npulayout.analysis.explain.explanation import Explanation, explain

__all__ = ["Explanation", "explain"]
