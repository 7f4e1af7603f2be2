"""How much a baseline varies between its own time slices.

A dispersion is a variance over the variance that independent rows would have. It is taken from the
differences between neighbouring slices, so that bursts raise it and a slow drift does not.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from driftmine.core.arrays import Floats, Ints
from driftmine.core.clock import Interval
from driftmine.core.patterns import Counted, Patterns
from driftmine.core.query import Query
from driftmine.core.timeline import Timeline, View
from driftmine.insight.stats import from_student

_FEWEST, _MOST = 12, 32  # slices
_FINEST = 4096  # the most slices to choose them from
_GROUP = 30  # the fewest patterns that show what is typical of their frequency
_MOST_GROUPS = 12
_GOLDEN = (5**0.5 - 1) / 2


def slices(timeline: Timeline, baseline: Interval, length: int) -> list[View]:
    """Stretches of the baseline, oldest first, of about this length where there are enough.

    Of too many, some are taken at uneven distances, so that they fall in step with no cycle.
    """
    start, end = baseline
    number = min(max((end - start) // max(length, 1), _FEWEST), _FINEST)
    ticks = np.array([start + (end - start) * part // number for part in range(number + 1)])
    spans = list(pairwise(np.unique(timeline.cuts(ticks)).tolist()))
    if len(spans) > _MOST:
        chosen = np.unique((np.arange(_MOST) * _GOLDEN % 1 * len(spans)).astype(np.int64))
        spans = [spans[place] for place in chosen]
    return [timeline.view(Interval(*span)) for span in spans]


@dataclass(frozen=True, eq=False)
class Variation:
    """The counts of some patterns in each slice that is not empty, and the slices' sizes."""

    low: Floats  # a row for each slice
    high: Floats
    sizes: Floats

    @classmethod
    def of(cls, views: list[View], patterns: Patterns, query: Query) -> "Variation":
        """Count in each slice."""
        found: list[Counted] = [view.count(patterns, query) for view in views if view.total(query)]
        shape = len(found), len(patterns)
        low = np.array([each.count for each in found], np.float64).reshape(shape)
        high = np.array([each.count_max for each in found], np.float64).reshape(shape)
        return cls(low, high, np.array([each.total for each in found], np.float64))

    @property
    def measurable(self) -> bool:
        """Whether there are enough slices to tell anything."""
        return len(self.sizes) >= 4

    def dispersion(self, shares: bool = True) -> Floats:
        """Of each pattern's share of a slice; or else of its count per unit of size."""
        if not self.measurable:
            return np.ones(self.low.shape[1])
        rates = self.low / self.sizes[:, None]
        mean = self.low.sum(axis=0) / self.sizes.sum()
        weights = 1 / (1 / self.sizes[1:] + 1 / self.sizes[:-1])
        squares = weights[:, None] * np.diff(rates, axis=0) ** 2
        variance = mean * (1 - mean) if shares else mean
        return np.asarray(squares.mean(axis=0) / np.maximum(variance, 1e-300))

    def judged(self, scores: Floats, dispersion: Floats) -> Floats:
        """Scores over a dispersion that was measured in these few slices."""
        if not self.measurable:
            return scores
        freedom = 2 * (len(self.sizes) - 1) / 3  # neighbouring differences share a slice
        return from_student(scores / np.sqrt(np.maximum(dispersion, 1)), freedom)


def typical(dispersions: Floats, counts: Ints, wanted: Ints) -> Floats:
    """The dispersion to expect at each wanted count, from patterns with these; at least 1."""
    order = np.argsort(counts, kind="stable")[np.count_nonzero(counts < 5) :]
    if not len(order):
        return np.ones(len(wanted))
    groups = np.array_split(order, min(max(len(order) // _GROUP, 1), _MOST_GROUPS))
    centres = [np.log(counts[group]).mean() for group in groups]
    levels = [np.median(dispersions[group]) for group in groups]
    return np.maximum(np.interp(np.log(np.maximum(wanted, 1)), centres, levels), 1)
