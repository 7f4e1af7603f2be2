"""The itemsets of one interval."""

from dataclasses import dataclass

import polars as pl

from driftmine.core.clock import Interval
from driftmine.core.data import BasketData
from driftmine.itemsets.rows import Rows


@dataclass(frozen=True, eq=False)
class BasketView:
    """A `View` over weighted rows."""

    interval: Interval
    rows: Rows
    labels: pl.Series
    baskets: int
    slack: int = 0
    error: float = 0.0  # where there is slack, thresholds must be above `error * baskets`
    held: BasketData | None = None  # the baskets themselves, unless they were rolled up
