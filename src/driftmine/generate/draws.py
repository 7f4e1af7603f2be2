"""The random draws that the generators share."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

from driftmine.core.arrays import Ints, plain

START = datetime(2025, 1, 1)  # of every generated stream that has times


def zipf(random: Generator, kinds: int, size: int) -> Ints:
    """Ranks below `kinds`, where the chance of rank `r` falls about as `1 / (r + 1)`."""
    return plain(np.exp(random.random(size) * np.log(kinds + 1)), np.int64) - 1


def zipf_labels(random: Generator, labels: Sequence[Any], size: int) -> pl.Series:
    """Some of `labels`, the first being the most common."""
    return pl.Series(labels).gather(zipf(random, len(labels), size))


def after_start(seconds: NDArray[Any]) -> pl.Series:
    """The times that are so many seconds after `START`, to the millisecond."""
    elapsed = pl.Series("time", np.round(seconds * 1000).astype(np.int64)).cast(pl.Duration("ms"))
    return (elapsed + START).cast(pl.Datetime("us"))
