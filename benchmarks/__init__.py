"""Benchmarks. Each prints ratios measured within one run: `python -m benchmarks.NAME`."""

import sys
from pathlib import Path

# The benchmarks share the oracle and the case generators of the tests.
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
