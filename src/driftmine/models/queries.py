"""The queries that the public classes share, written once over a `Timeline`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, ClassVar, NamedTuple, Unpack

import polars as pl

from driftmine.core.clock import Length
from driftmine.core.data import EventData, extent
from driftmine.core.errors import DriftmineError, option, quote
from driftmine.core.labels import from_values, lookup_or_warn, union
from driftmine.core.patterns import Column, Patterns
from driftmine.core.query import (
    EPISODE_OPTIONS,
    CountOptions,
    MiningOptions,
    Query,
    is_collection,
    whole_number,
)
from driftmine.core.timeline import Timeline, View
from driftmine.insight.compare import Baseline, BaselineOptions, CompareOptions, compare
from driftmine.insight.demands import Demands
from driftmine.insight.ranking import choose
from driftmine.insight.rules import RuleOptions, rules
from driftmine.insight.trend import trend, volume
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

    @property
    def _lasting_timeline(self) -> Timeline:
        """The same, for use outside of its own queries: no later update disturbs it."""
        return self._timeline

    def overview(self, **options: Unpack[CountOptions]) -> Overview:
        """The interval that these options choose, its total, and whether its counts are exact."""
        query = self._query(options, CountOptions.__annotations__)
        timeline = self._timeline
        return _overview(timeline, _view(timeline, query), query)

    def baseline_overview(self, **options: Unpack[CompareOptions]) -> Overview:
        """The same for the baseline that `compare` takes under these options."""
        baseline, query = self._comparison(options)
        timeline = self._timeline
        view = baseline.view(timeline, _view(timeline, query).interval, query.snap)
        return _overview(baseline.other or timeline, view, query)

    def count(self, patterns: Any, **options: Unpack[CountOptions]) -> pl.DataFrame:
        """The counts of the given patterns, in their order, with the columns of a mining result.

        Args:
            patterns: A list of patterns, or a result, or its first column. An itemset is a list
                of items. An episode is a list of steps, and a step of one event may be bare.
                A rule stands for the pattern that it splits.
            start, end, last, snap, threads: As in `itemsets` and `episodes`.
            within, width, measure: As in `episodes`, but the span is optional.
        """
        query = self._query(options, CountOptions.__annotations__)
        timeline = self._timeline
        return _view(timeline, query).count(self._given(timeline, patterns), query).table()

    def rules(self, **options: Unpack[RuleOptions]) -> pl.DataFrame:
        """If this, then probably that: the ways to split a frequent pattern in two.

        An episode splits into its first steps and the rest, and is counted by its heads. Rows come
        in the order of their patterns; then shorter consequents first, and by confidence. With no
        threshold and no `top`, the answer is a first look at up to 20 informative rules.

        Args:
            min_confidence, min_lift: The lowest of each to keep; both are 0 by default.
            antecedent, consequent: Labels that this side must hold, all of them.
            max_consequent: The most labels in a consequent.
            top, max_patterns: These count rules.
            **options: The others of `itemsets` or `episodes`; they choose the patterns to split.

        Returns:
            `antecedent`, `consequent`; their pattern's `count`, `count_max` (for itemsets) and
            `support`; `confidence`, the share of the antecedent's occurrences that have the
            consequent; `lift`, that share over the one by chance; `leverage`; `conviction`;
            `p_value`, one-sided and not adjusted; and for episodes the median `delay` from the
            antecedent's last step to the consequent's.
        """
        given: dict[str, Any] = dict(options)
        demands = Demands.take(given)
        query = self._query(given, RuleOptions.__annotations__)
        if given.get("measure") not in (None, "head"):
            raise DriftmineError(
                f"Rules count heads, so {option('measure', query.measure)} cannot apply."
            )
        timeline = self._timeline
        _warn_of_unseen([timeline], query, *demands.antecedent, *demands.consequent)
        return rules(_view(timeline, query), timeline.clock, query, demands)

    def compare(self, **options: Unpack[CompareOptions]) -> pl.DataFrame:
        """What changed: the patterns whose share rose or fell, most important first.

        A change must be significant against the baseline's own variation. It is left out if a
        label of it adds nothing, or if a change before it explains it. Where the overall rate
        moved by a quarter or more, a first row with an empty pattern says so.

        Args:
            start, end, last, snap: The interval.
            baseline_start, baseline_end: The baseline; by default all before the interval.
            baseline: Other data to compare against, by default all of it. `Baskets` and `Events`
                also take a source, and read it as they read their own.
            top: The most rows; 20 by default.
            min_support, min_count: What a pattern must reach on either side; by default 10.
            **options: The filters and the span of `itemsets` or `episodes`.

        Returns:
            `items` or `episode`; `count` and `support`; `baseline_count` and `baseline_support`;
            `ratio`, of the supports, and in the overall row of the rates; `rate_ratio`, of the
            counts per unit of time; and `p_value`, adjusted for the number of patterns.
        """
        baseline, query = self._comparison(options)
        timeline = self._timeline
        sides = [timeline] if baseline.other is None else [timeline, baseline.other]
        _warn_of_unseen(sides, query)
        return compare(timeline, baseline, query)

    def trend(
        self, patterns: Any, every: Length | None = None, **options: Unpack[CountOptions]
    ) -> pl.DataFrame:
        """The counts of the given patterns in each period, pattern by pattern.

        Each is what `count` gives for that period: an episode that crosses an edge is in neither.

        Args:
            patterns: As in `count`.
            every: The length of a period; by default a round one that makes at most about 60.
                Periods follow the calendar, and are longer where a history has rolled them up.
            **options: As in `count`.

        Returns:
            `items` or `episode`, `start`, `end`, `count`, `count_max` (for itemsets) and `support`.
        """
        query = self._query(options, CountOptions.__annotations__)
        timeline = self._timeline
        return trend(timeline, self._given(timeline, patterns), every, query)

    def volume(self, every: Length | None = None, **options: Unpack[CountOptions]) -> pl.DataFrame:
        """The `start`, `end` and `total` of each period of `trend`: its baskets or steps."""
        return volume(self._timeline, every, self._query(options, CountOptions.__annotations__))

    def occurrences(self, pattern: Any, **options: Unpack[CountOptions]) -> pl.DataFrame:
        """Where one pattern happened, oldest first. The options are those of `count`.

        Returns:
            For an itemset, the `basket` where baskets have keys, and its `time`. For an episode,
            the `key` where events have keys, and the `start` and earliest `end` of each head.
        """
        query = self._query(options, CountOptions.__annotations__)
        timeline = self._timeline
        given = self._given(timeline, [pattern if is_collection(pattern) else [pattern]])
        return _view(timeline, query).occurrences(given, query)

    def _mine(self, options: Mapping[str, Any]) -> pl.DataFrame:
        query = self._query(options, MiningOptions.__annotations__)
        timeline = self._timeline
        _warn_of_unseen([timeline], query)
        return choose(_view(timeline, query), query).table()

    def _comparison(self, options: Mapping[str, Any]) -> tuple[Baseline, Query]:
        given = dict(options)
        other, start, end = (given.pop(name, None) for name in BaselineOptions.__annotations__)
        query = self._query(given, CompareOptions.__annotations__)
        if all(choice is None for choice in (query.start, query.last, other, start, end)):
            raise DriftmineError(
                f"Say what to compare: give {option('start')} or {option('last')} to hold an "
                f"interval against the time before it, or name a baseline with "
                f"{option('baseline_start')} or {option('baseline')}."
            )
        return Baseline(None if other is None else self._other(other), start, end), query

    def _other(self, source: Any) -> Timeline:
        other = source if isinstance(source, Queries) else self._alike(source)
        if other is None or other._column != self._column:
            kind = "Baskets" if self._column == "items" else "Events"
            raise DriftmineError(
                f"{option('baseline')} must be dm.{kind} or a stream of them, not {quote(source)}."
            )
        return other._lasting_timeline

    def _alike(self, source: Any) -> "Queries | None":
        """Another source, read as this one was; `None` where there is no one way it was read."""
        return None

    def _query(self, options: Mapping[str, Any], allowed: Iterable[str]) -> Query:
        foreign = EPISODE_OPTIONS if self._column == "items" else frozenset()
        for name, value in options.items():
            if name in foreign and value is not None:
                raise DriftmineError(f"{option(name)} is for episodes, and these are baskets.")
        return Query.parse(options, set(allowed) - foreign)

    def _given(self, timeline: Timeline, patterns: Any) -> Patterns:
        labels = timeline.labels
        given = Patterns.given(patterns, self._column, labels.dtype if len(labels) else None)
        lookup_or_warn(labels, given.labels)
        return given


class BasketQueries(Queries):
    """What happens together."""

    _column = "items"

    def itemsets(self, **options: Unpack[MiningOptions]) -> pl.DataFrame:
        """The frequent itemsets, highest count first.

        With no threshold and no `top`, the answer is a first look: up to 20 informative itemsets
        of two or more items.

        Args:
            start, end: The half-open interval; or `last`, a duration up to the newest time.
            snap: Widen an interval that cuts through a rolled-up window.
            min_support, min_count: The threshold, as a share of the baskets or as a count.
            top: So many rows. It needs no threshold, except with `kind="maximal"`.
            kind: `"all"`, `"closed"` (no larger itemset has the same count) or `"maximal"`.
            min_len, max_len: In items.
            containing: Items that an itemset must hold, all of them.
            excluding: Items to ignore.
            sort: `"count"`, or `"surprise"`: how far a count exceeds what its parts predict.
            max_patterns: A larger answer is refused; 5,000,000 by default.
            threads: By default one for each core.

        Returns:
            `items`; `count` and `count_max`, between which the true count lies; and `support`.
        """
        return self._mine(options)


class EventQueries(Queries):
    """What follows what."""

    _column = "episode"
    _data: EventData

    def episodes(self, **options: Unpack[MiningOptions]) -> pl.DataFrame:
        """The frequent episodes, highest count first. They need `within`, `width` or both.

        With no threshold and no `top`, the answer is a first look: up to 20 informative episodes
        of two or more events.

        Args:
            within: The longest time from the first step to the last, inclusive.
            width: How many consecutive steps of a key an episode must fit in.
            measure: What to count: `"total"` (T-freq), `"head"`, `"minimal"`, `"disjoint"`,
                `"windows"` or `"keys"`.
            start, end: The half-open interval; or `last`, a duration up to the newest time.
            min_support, min_count: The threshold, as a share of the total or as a count.
            top: So many rows. It needs no threshold, except with `kind="maximal"`.
            kind: `"all"`, `"closed"` (no larger episode has the same count) or `"maximal"`.
            min_len, max_len: In events, over all steps.
            containing: Events that an episode must hold, all of them.
            excluding: Events to ignore.
            starts_with, ends_with: Events, one of which the first or last step must hold.
            sort: `"count"`, or `"surprise"`: how far an episode beats chance and other orders.
            max_patterns: A larger answer is refused; 5,000,000 by default.
            threads: By default one for each core.

        Returns:
            `episode`, a list of steps that are lists of events; `count`; and `support`.
        """
        return self._mine(options)

    def base(self, **options: Unpack[BaseOptions]) -> pl.DataFrame:
        """Each level's one maximal episode under T-freq: `events` and `count`, highest first.

        Levels are `tolerance + 1` apart. An episode's T-freq is at least the highest level whose
        events contain it, and at most `tolerance` more. Ties are taken in input order.
        """
        given: dict[str, Any] = dict(options)
        tolerance = given.pop("tolerance", None)
        tolerance = 0 if tolerance is None else whole_number(tolerance, "tolerance", least=0)
        query = self._query(given, BaseOptions.__annotations__)
        data = self._data
        return base(data.during(query.interval(data.clock, extent(data.times))), query, tolerance)


def _view(timeline: Timeline, query: Query) -> View:
    return timeline.view(query.interval(timeline.clock, timeline.extent), query.snap)


def _overview(timeline: Timeline, view: View, query: Query) -> Overview:
    """The moment that `last` reaches back to is not in the interval, so the start is rounded up."""
    start = timeline.clock.moment(view.interval.start, end=query.last is not None)
    end = timeline.clock.moment(view.interval.end, end=True)
    return Overview(start, end, view.total(query), view.exact)


def _warn_of_unseen(timelines: list[Timeline], query: Query, *others: Any) -> None:
    named = (*query.containing, *query.excluding, *query.starts_with, *query.ends_with, *others)
    if named:
        lookup_or_warn(union([each.labels for each in timelines])[0], from_values(named))
