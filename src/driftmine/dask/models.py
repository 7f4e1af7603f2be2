"""A source on a cluster, behind the queries of `Baskets` and `Events`."""

from typing import Any, NoReturn, Unpack

from driftmine.dask.baskets import ShardTimeline
from driftmine.dask.events import StretchTimeline
from driftmine.dask.graph import needs_rows
from driftmine.dask.parts import read_parts
from driftmine.dask.shards import Shards
from driftmine.models.queries import BasketQueries, EventQueries
from driftmine.read import Reading, ReadOptions


class ClusterBaskets(BasketQueries):
    """Baskets that stay on the workers for as long as this object lives."""

    def __init__(self, source: Any, **options: Unpack[ReadOptions]) -> None:
        parts = read_parts(source, Reading.parse(options), events=False)
        self._baskets = ShardTimeline(Shards.of(parts), parts.labels)
        self._baskets.shards.report()

    @property
    def _timeline(self) -> ShardTimeline:
        return self._baskets


class ClusterEvents(EventQueries):
    """Events that stay on the workers for as long as this object lives."""

    def __init__(self, source: Any, **options: Unpack[ReadOptions]) -> None:
        self._events = StretchTimeline.of(read_parts(source, Reading.parse(options), events=True))

    @property
    def _timeline(self) -> StretchTimeline:
        return self._events

    def base(self, **options: Any) -> NoReturn:
        """Refused, for the base is as long as the data."""
        raise needs_rows("The base")
