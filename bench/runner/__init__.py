"""The parts of bench/run."""

import sys
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent


class BenchError(Exception):
    """A reason to stop that the user can act on."""


def note(text):
    """Progress and warnings go to standard error, so that standard output holds only the tables."""
    print(text, file=sys.stderr, flush=True)
