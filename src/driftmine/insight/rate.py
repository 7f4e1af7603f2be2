"""The change in the overall rate: baskets or steps per unit of time."""

from typing import NamedTuple

import numpy as np

from driftmine.core.clock import DAY, SECOND, TICKS, Duration, Interval
from driftmine.core.query import Query
from driftmine.core.timeline import Timeline, View
from driftmine.insight.stats import log_tail, rate_score
from driftmine.insight.variation import Variation


class Flow(NamedTuple):
    """So many baskets or steps in so many ticks."""

    total: int
    ticks: int

    @classmethod
    def of(cls, timeline: Timeline, interval: Interval, total: int, query: Query) -> "Flow":
        """Data that is stamped by the day fills its last day, not just that day's first tick."""
        grain = _grain(timeline, query)
        offset = timeline.extent.start % grain
        start, end = (-((offset - tick) // grain) for tick in interval)
        return cls(total, max(end - start, 1) * grain)


def rate_p_value(now: Flow, then: Flow, slices: list[View], query: Query) -> float:
    """The chance of so large a change in either direction, given how the baseline's rate varies."""
    totals = np.array([[view.total(query)] for view in slices], np.float64).reshape(-1, 1)
    lengths = np.array([view.interval.end - view.interval.start for view in slices], np.float64)
    variation = Variation(totals, totals, lengths)
    score = np.abs(
        rate_score(np.array([now.total]), float(now.ticks), then.total, float(then.ticks))
    )
    return float(
        2 * np.exp(log_tail(variation.judged(score, variation.dispersion(shares=False))))[0]
    )


def _grain(timeline: Timeline, query: Query) -> int:
    """The unit that the times are rounded to, as far as the oldest and the newest few tell."""
    oldest, newest = timeline.extent.start, timeline.extent.end - 1
    for unit in (DAY, TICKS["h"], TICKS["m"], SECOND):
        ends = np.array([oldest, newest])
        if (timeline.clock.floor(ends, Duration(unit)) == ends).all():
            before = timeline.view(Interval(newest - unit + 1, newest), snap=True)
            if not before.total(query):
                return unit
    return 1
