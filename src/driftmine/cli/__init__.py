"""The `driftmine` command.

So that `--help` is quick, nothing in this package imports NumPy, Polars or Numba until a
command runs.
"""

from driftmine.cli.process import main

__all__ = ["main"]
