"""Counts and totals, period by period."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from driftmine.core.arrays import Ints
from driftmine.core.clock import Clock, Interval, Length
from driftmine.core.errors import DriftmineError, option
from driftmine.core.patterns import Counted, Patterns
from driftmine.core.query import Query
from driftmine.core.timeline import Timeline, View
from driftmine.core.work import progress

_MOST_PERIODS = 100_000
_MOST_BY_DEFAULT = 60


def trend(
    timeline: Timeline, patterns: Patterns, every: Length | None, query: Query
) -> pl.DataFrame:
    """A row for each pattern and period, pattern by pattern."""
    edges = _edges(timeline, every, query)
    periods = len(edges[1:])
    if len(patterns) * periods > query.max_patterns:
        raise DriftmineError(
            f"{len(patterns):,} patterns over {periods:,} periods make over {query.max_patterns:,} "
            f"rows. Give fewer patterns, or a longer {option('every')}."
        )
    low, high, totals = np.zeros((3, len(patterns), periods), np.int64)
    for period, view in enumerate(_views(timeline, edges)):
        if view.total(query):
            found = view.count(patterns, query)
            low[:, period], high[:, period], totals[:, period] = (
                found.count,
                found.count_max,
                found.total,
            )
    repeated = patterns.take(np.repeat(np.arange(len(patterns)), periods))
    table = Counted(repeated, low.ravel(), high.ravel(), 1).table()
    when = _periods(timeline.clock, edges)[np.tile(np.arange(periods), len(patterns))]
    table = table.with_columns(support=(low / totals.clip(1)).ravel())
    return pl.DataFrame([table.to_series(), *when, *table[:, 1:]])


def volume(timeline: Timeline, every: Length | None, query: Query) -> pl.DataFrame:
    """A row for each period, with its total."""
    edges = _edges(timeline, every, query)
    totals = pl.Series([view.total(query) for view in _views(timeline, edges)], dtype=pl.Int64)
    return _periods(timeline.clock, edges).with_columns(total=totals)


def _views(timeline: Timeline, edges: Ints) -> Iterator[View]:
    for done, (start, end) in enumerate(pairwise(edges.tolist())):
        progress("Counting", done, len(edges) - 1)
        yield timeline.view(Interval(start, end))


def _periods(clock: Clock, edges: Ints) -> pl.DataFrame:
    moments = clock.moments(edges, ends=True)
    return pl.DataFrame({"start": moments[:-1], "end": moments[1:]})


def _edges(timeline: Timeline, every: Length | None, query: Query) -> Ints:
    """Periods follow the calendar, but end where the query says and never cut a window."""
    clock = timeline.clock
    start, end = timeline.view(query.interval(clock, timeline.extent), query.snap).interval
    period = clock.round_length(end - start, _MOST_BY_DEFAULT) if every is None else every
    length = clock.duration(period, "every")
    if start == end:
        return np.zeros(0, np.int64)
    if end - start > _MOST_PERIODS * length.longest:
        raise DriftmineError(
            f"{option('every', every)} makes over {_MOST_PERIODS:,} periods. "
            "Choose longer ones, or a shorter interval."
        )
    stride = max(1, length.longest // 2)  # some months and days are shorter than others
    inside = np.array([*range(start, end, stride), end - 1], np.int64)
    edges = np.append(np.unique(clock.floor(inside, length)), clock.ceiling(inside[-1:], length))
    if query.start is not None or query.last is not None or not _answers(timeline, edges[0], start):
        edges[0] = start
    if query.end is not None:
        edges[-1] = end
    return np.unique(timeline.cuts(edges))


def _answers(timeline: Timeline, early: int, start: int) -> bool:
    """Whether the time just before the data is known to be empty, and was not forgotten."""
    return timeline.view(Interval(int(early), start), snap=True).interval.start <= early
