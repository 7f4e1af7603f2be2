"""Beyond one machine: the same answers from the workers of a Dask cluster.

Each function runs on the current Dask client, or without one on this machine's threads. Its
source is a Dask DataFrame, or files that every worker can read under the same path.
"""

from typing import Any

import polars as pl

from driftmine.core.errors import needs_extra
from driftmine.core.query import EPISODE_OPTIONS, MiningOptions, Query, check_names
from driftmine.episodes.view import check_span
from driftmine.history.settings import Settings
from driftmine.models.history import BasketHistory
from driftmine.read import ReadOptions

with needs_extra("dask"):
    from driftmine.dask.cluster import connected
    from driftmine.dask.histories import update
    from driftmine.dask.models import ClusterBaskets, ClusterEvents

__all__ = [
    "ClusterBaskets",
    "ClusterEvents",
    "connected",
    "episodes",
    "history",
    "itemsets",
    "update",
]


def itemsets(source: Any, **options: Any) -> pl.DataFrame:
    """The table of `Baskets(source, **reading).itemsets(**choosing)`, given both sets."""
    reading, choosing = _parted(options, MiningOptions.__annotations__.keys() - EPISODE_OPTIONS)
    Query.parse(choosing)
    return ClusterBaskets(source, **reading).itemsets(**choosing)


def episodes(source: Any, **options: Any) -> pl.DataFrame:
    """The table of `Events(source, **reading).episodes(**choosing)`, given both sets."""
    reading, choosing = _parted(options, set(MiningOptions.__annotations__))
    check_span(Query.parse(choosing))
    return ClusterEvents(source, **reading).episodes(**choosing)


def history(source: Any, **options: Any) -> BasketHistory:
    """A new `BasketHistory` of a source, given its settings and the reading options."""
    reading, settings = _parted(options, set(Settings.__annotations__))
    made = BasketHistory(**settings)
    update(made, source, **reading)
    return made


def _parted(options: dict[str, Any], others: set[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The reading options that are given, and the `others`. An option may be among both."""
    given = {name: value for name, value in options.items() if value is not None}
    check_names(given, {*ReadOptions.__annotations__, *others})
    reading = {name: given[name] for name in given if name in ReadOptions.__annotations__}
    return reading, {name: given[name] for name in given if name in others}
