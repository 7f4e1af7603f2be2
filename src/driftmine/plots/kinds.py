"""Which chart a result gets."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from driftmine.core.errors import DriftmineError, listing
from driftmine.plots import periods, rows, rules
from driftmine.plots.chart import Drawing


class Kind(NamedTuple):
    """A chart, the columns that it needs, and how many patterns it usually and at most draws."""

    title: str
    columns: str
    draw: Callable[[pl.DataFrame, int], Drawing]
    usual: int = 25
    most: int = 250


_CHANGE = "support baseline_support ratio"
_KINDS = (
    Kind("Rules", "antecedent consequent confidence lift", rules.graph),
    Kind("What changed", f"items {_CHANGE}", rows.changes),
    Kind("What changed", f"episode {_CHANGE}", rows.changes),
    Kind("Trend", "items start end count", periods.trend, 8, 20),
    Kind("Trend", "episode start end count", periods.trend, 8, 20),
    Kind("Itemsets", "items count", rows.counts),
    Kind("Episodes", "episode count", rows.counts),
    Kind("The base", "events count", rows.counts),
    Kind("Volume", "start end total", periods.volume),
    Kind("Windows", "start end baskets", periods.volume),
    Kind("The window", "start end events", periods.volume),
    Kind("Occurrences", "start end", periods.occurrences),
    Kind("Occurrences", "time", periods.occurrences),
)


def kind_of(result: pl.DataFrame) -> Kind:
    """The first kind whose columns the result has."""
    for kind in _KINDS:
        needed = kind.columns.split()
        if all(name in result.columns and result[name].dtype != pl.String for name in needed):
            return kind
    raise DriftmineError(
        f"There is no plot for a table with the columns {listing(result.columns) or '(none)'}. "
        "Give the result of a query, with its columns as they came."
    )
