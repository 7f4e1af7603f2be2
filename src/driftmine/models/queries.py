"""The queries that the public classes share, written once over a `Timeline`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, ClassVar, NamedTuple, Unpack

import polars as pl

from driftmine.core.data import EventData, extent
from driftmine.core.labels import from_values, lookup_or_warn
from driftmine.core.patterns import Column, Patterns
from driftmine.core.query import EPISODE_OPTIONS, CountOptions, MiningOptions, Query, whole_number
from driftmine.core.timeline import Timeline, View
from driftmine.window.base import BaseOptions, base


class Overview(NamedTuple):
    """The interval that a query covers, its total, and whether counts in it are exact."""

    start: datetime | int
    end: datetime | int
    total: int
    exact: bool


class Queries(ABC):
    """What can be asked of baskets and of events alike."""

    _column: ClassVar[Column]

    @property
    @abstractmethod
    def _timeline(self) -> Timeline:
        """The data as it is now."""

    def overview(self, **options: Unpack[CountOptions]) -> Overview:
        """The interval that these options choose, its total, and whether its counts are exact."""
        query = self._query(options, CountOptions.__annotations__)
        timeline = self._timeline
        view = _view(timeline, query)
        start, end = view.interval
        moment = timeline.clock.moment
        return Overview(moment(start), moment(end, end=True), view.total(query), view.exact)

    def count(self, patterns: Any, **options: Unpack[CountOptions]) -> pl.DataFrame:
        """The counts of the given patterns, in their order."""
        query = self._query(options, CountOptions.__annotations__)
        timeline = self._timeline
        return _view(timeline, query).count(self._given(timeline, patterns), query).table()

    def _mine(self, options: Mapping[str, Any]) -> pl.DataFrame:
        query = self._query(options, MiningOptions.__annotations__)
        timeline = self._timeline
        named = (*query.containing, *query.excluding, *query.starts_with, *query.ends_with)
        if named:
            lookup_or_warn(timeline.labels, from_values(named))
        if not query.has_threshold and query.top is None:
            query = replace(query, top=20, min_len=max(2, query.min_len))
        return _view(timeline, query).mine(query).table()

    def _query(self, options: Mapping[str, Any], allowed: Iterable[str]) -> Query:
        foreign = EPISODE_OPTIONS if self._column == "items" else frozenset()
        return Query.parse(options, set(allowed) - foreign)

    def _given(self, timeline: Timeline, patterns: Any) -> Patterns:
        given = Patterns.given(patterns, self._column)
        lookup_or_warn(timeline.labels, given.labels)
        return given


class BasketQueries(Queries):
    """What happens together."""

    _column = "items"

    def itemsets(self, **options: Unpack[MiningOptions]) -> pl.DataFrame:
        """The frequent itemsets: `items`, `count`, `count_max` and `support`, highest first."""
        return self._mine(options)


class EventQueries(Queries):
    """What follows what."""

    _column = "episode"
    _data: EventData

    def episodes(self, **options: Unpack[MiningOptions]) -> pl.DataFrame:
        """The frequent episodes: `episode`, `count` and `support`, highest first."""
        return self._mine(options)

    def base(self, **options: Unpack[BaseOptions]) -> pl.DataFrame:
        """Each level's one maximal episode under T-freq: `events` and `count`, highest first.

        Levels are `tolerance + 1` apart. An episode's T-freq is at least the highest level whose
        events contain it, and at most `tolerance` more. Ties are taken in input order.
        """
        given: dict[str, Any] = dict(options)
        tolerance = whole_number(given.pop("tolerance", None) or 0, "tolerance", least=0)
        query = self._query(given, BaseOptions.__annotations__)
        data = self._data
        return base(data.during(query.interval(data.clock, extent(data.times))), query, tolerance)


def _view(timeline: Timeline, query: Query) -> View:
    return timeline.view(query.interval(timeline.clock, timeline.extent), query.snap)
