"""The patterns that rose or fell between a baseline and an interval."""

import math
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np
import polars as pl

from driftmine.core.arrays import Flags, Floats
from driftmine.core.clock import Interval, Moment
from driftmine.core.errors import DriftmineError, option, warn
from driftmine.core.labels import union
from driftmine.core.patterns import Counted, Patterns
from driftmine.core.query import FilterOptions, Query
from driftmine.core.timeline import Timeline, View
from driftmine.insight import shapes
from driftmine.insight.contrast import Contrast, Sides
from driftmine.insight.rate import Flow, rate_p_value
from driftmine.insight.redundancy import unexplained, weakest_label
from driftmine.insight.search import most_frequent, search, without_constants
from driftmine.insight.stats import LEVEL, log_tail, ratio, share_score, step_up
from driftmine.insight.variation import Variation, slices, typical

_TOP = 20
_MOST_CHANGES = 3_000  # the strongest, which are tested against the baseline's slices
_SAMPLE = 600  # about so many patterns show how much patterns typically vary
_ADDS_SOMETHING = 2.5  # the score that each label of a change must reach
_RATE_LEVEL = 0.2  # the overall rate's part of `LEVEL`
_NOTABLE_RATE = 1.25  # the least factor by which it must move


class BaselineOptions(TypedDict, total=False):
    """What to compare against."""

    baseline: Any
    baseline_start: Moment | None
    baseline_end: Moment | None


class CompareOptions(FilterOptions, BaselineOptions, total=False):
    """The options of `compare`."""


@dataclass(frozen=True)
class Baseline:
    """Another timeline or the same one, and the ends that the caller gave."""

    other: Timeline | None
    start: Moment | None
    end: Moment | None

    def interval(self, timeline: Timeline, compared: Interval) -> Interval:
        """By default all of another source, or all that came before the compared interval."""
        clock, extent = timeline.clock, timeline.extent
        start = extent.start if self.start is None else clock.tick(self.start, "baseline_start")
        if self.end is None:
            earlier = self.other is None and (self.start is None or start < compared.start)
            end = compared.start if earlier else extent.end
        else:
            end = clock.tick(self.end, "baseline_end")
            if self.start is not None and start > end:
                raise DriftmineError(
                    f"{option('baseline_start', self.start)} is after "
                    f"{option('baseline_end', self.end)}."
                )
        start = max(start, extent.start)
        return Interval(start, max(start, min(end, extent.end)))


def compare(timeline: Timeline, baseline: Baseline, query: Query) -> pl.DataFrame:
    """The answer to `compare`."""
    source = baseline.other or timeline
    now = timeline.view(query.interval(timeline.clock, timeline.extent), query.snap)
    then = source.view(baseline.interval(source, now.interval), query.snap)
    nothing = now.count(most_frequent(now, replace(query, min_len=1, max_len=1), 1), query)
    table = _table(Contrast(nothing, nothing).take(np.arange(0)), np.zeros(0), None)
    if not then.total(query):
        warn(
            "The baseline is empty, so nothing can be compared. Choose a later interval with "
            f"{option('start')} or {option('last')}, or another {option('baseline')}."
        )
        return table
    length = now.interval.end - max(now.interval.start, timeline.extent.start)
    parts = slices(source, then.interval, length)
    growth, p_value = _overall(timeline, now, source, then, parts, query)
    if now.total(query):
        table = _table(*_changes(Sides(now, then, query), parts, growth or 1), growth)
    if growth is not None and p_value <= LEVEL and not 1 / _NOTABLE_RATE < growth < _NOTABLE_RATE:
        row = list[Any](), now.total(query), 1.0, then.total(query), 1.0, growth, growth, p_value
        table = pl.concat([pl.DataFrame([row], table.schema, orient="row"), table])
    table = table.head(query.top or _TOP)
    if len(table) > query.max_patterns:
        raise query.too_many_patterns()
    return table


def _overall(
    timeline: Timeline, now: View, source: Timeline, then: View, parts: list[View], query: Query
) -> tuple[float | None, float]:
    """The ratio of the overall rates, where there are times, and its adjusted p-value.

    It is not tested between two groups of rows from one time, nor long after the data's end.
    """
    start, end = max(now.interval.start, timeline.extent.start), now.interval.end
    if not (timeline.clock.timed and source.clock.timed) or start >= end:
        return None, 1.0
    steps = replace(query, measure="head")
    flow = Flow.of(timeline, Interval(start, end), now.total(steps), steps)
    usual = Flow.of(source, then.interval, then.total(steps), steps)
    growth = flow.total * usual.ticks / (usual.total * flow.ticks)
    overlapping = start < then.interval.end and then.interval.start < end
    if overlapping or start - timeline.extent.end > min(end - start, usual.ticks):
        return growth, 1.0
    return growth, rate_p_value(flow, usual, parts, steps) / _RATE_LEVEL


def _changes(sides: Sides, parts: list[View], growth: float) -> tuple[Contrast, Floats]:
    """The changes to report, most important first, and their adjusted p-values."""
    views, query = [sides.now, sides.then], sides.query
    searched = replace(without_constants(views, query), min_support=None, min_count=None)
    patterns, strength = search(views, searched, lambda some: sides.count(some).strength())
    log_tests = _log_tests(sides, patterns)
    rows = np.lexsort((-patterns.lengths, -strength))
    rows = rows[(log_tail(strength) + log_tests <= math.log(LEVEL))[rows]]
    changes = sides.count(patterns.take(rows))
    weakest = weakest_label(sides, changes)
    needed = _ADDS_SOMETHING if query.min_len == 1 and not query.containing else -np.inf
    kept = np.flatnonzero((weakest >= needed) & _frequent(changes, query))[
        : max(_MOST_CHANGES, query.top or 0)
    ]
    changes, weakest, log_tests = changes.take(kept), weakest[kept], log_tests[rows[kept]]
    if not len(changes):
        return changes, np.zeros(0)

    dispersion, own_p_values = _against_slices(sides, changes, patterns, parts)

    def adjusted(explained: Floats | float) -> Floats:
        return np.exp(
            np.minimum(log_tail(changes.strength(explained) / np.sqrt(dispersion)) + log_tests, 0)
        )

    p_values = adjusted(0)
    kept = np.flatnonzero((p_values <= LEVEL) & (weakest / np.sqrt(dispersion) >= needed))
    p_values = np.maximum(p_values[kept], step_up(own_p_values[kept], len(changes)))
    kept, p_values = kept[p_values <= LEVEL], p_values[p_values <= LEVEL]
    changes, dispersion, log_tests = changes.take(kept), dispersion[kept], log_tests[kept]
    rows = unexplained(sides, changes, lambda by: adjusted(by) <= LEVEL, growth, query.top or _TOP)
    return changes.take(rows), p_values[rows]


def _against_slices(
    sides: Sides, changes: Contrast, searched: Patterns, parts: list[View]
) -> tuple[Floats, Floats]:
    """The dispersion that is typical of each change's frequency, and a p-value under its own."""
    sample = searched.take(np.unique(np.geomspace(1, len(searched), _SAMPLE).astype(np.int64) - 1))
    variation = Variation.of(parts, shapes.concat([changes.patterns, sample]), sides.query)
    own, sampled = np.split(variation.dispersion(), [len(changes)])
    counts = sides.then.count(sample, sides.query).count
    dispersion = typical(sampled, counts, np.maximum(changes.count, changes.baseline_count))
    if not variation.measurable:
        return dispersion, np.zeros(len(changes))
    low, high = (
        bounds[:, : len(changes)].sum(axis=0) for bounds in (variation.low, variation.high)
    )
    size = variation.sizes.sum()
    scores = share_score(
        changes.count, changes.now.total, np.where(changes.rose, high.clip(max=size), low), size
    )
    scores = variation.judged(changes.sign * scores, own)
    return dispersion, np.where(
        own > 2 * dispersion, 2 * np.exp(log_tail(scores)), np.exp(log_tail(changes.sign * scores))
    )


def _log_tests(sides: Sides, patterns: Patterns) -> Floats:
    """The logarithm of the factor that adjusts each pattern's one-sided p-value.

    This is Bonferroni's correction with weights. They add up to 1 over all conceivable patterns,
    so it holds however the search chose. Short patterns of common labels weigh most.
    """
    episodes = patterns.opens is not None
    views = sides.now, sides.then
    labels, (codes, *_) = union([patterns.labels, *(view.labels for view in views)])
    alone = shapes.singles(labels, episodes)
    counts = sum(view.count(alone, sides.query).count_max for view in views) + np.zeros(len(labels))
    weights = (counts / max(counts.sum(), 1) + 1 / max(int(np.count_nonzero(counts)), 1)) / 2
    logs = np.log(weights[codes][patterns.codes])
    logs += np.log(
        np.where(shapes.places(patterns), 0.5, 1) if episodes else shapes.places(patterns) + 1
    )
    lengths = patterns.lengths
    layers = np.log(2 * lengths * (lengths + 1) / (1 - _RATE_LEVEL))
    return np.asarray(layers - np.add.reduceat(logs, patterns.offsets[:-1]))


def _frequent(changes: Contrast, query: Query) -> Flags:
    """Whether each pattern passes the threshold on either side."""
    now, then = (
        side.count_max >= query.threshold(side.total) for side in (changes.now, changes.then)
    )
    return now | then


def _table(changes: Contrast, p_values: Floats, growth: float | None) -> pl.DataFrame:
    def shares(side: Counted) -> Floats:
        return side.count / max(side.total, 1)

    now, then = changes.now, changes.then
    ratios = pl.Series(ratio(shares(now), shares(then)))
    return pl.DataFrame(changes.patterns.column()).with_columns(
        count=now.count,
        support=shares(now),
        baseline_count=then.count,
        baseline_support=shares(then),
        ratio=ratios,
        rate_ratio=ratios * pl.lit(growth, pl.Float64),
        p_value=p_values,
    )
