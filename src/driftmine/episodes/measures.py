"""The six measures, all read off an episode's entries.

An episode has an entry for each place where an occurrence that fits the span can end. The entry
also holds its anchor: the latest place where such an occurrence starts. Entries are in order of
place, so anchors never fall. With time mirrored, the entries are the heads and their earliest
ends; `minimal`, `disjoint`, `windows` and `keys` count the same in either direction.
"""

from typing import NamedTuple

import numpy as np

from driftmine.core.arrays import Ints
from driftmine.core.errors import DriftmineError, option
from driftmine.core.jit import inline
from driftmine.core.query import Measure
from driftmine.episodes.steps import Layout, Span, Steps

ENTRIES, MINIMAL, DISJOINT, RANGES, HEADS = range(5)  # the rules by which entries count
NOTHING = -1  # what was last counted, before the first entry
JOINED = 1 << 31  # marks an entry whose event joins a step
MOST_WINDOWS = 2**42


class Gauge(NamedTuple):
    """How to count entries.

    Under `RANGES` and `HEADS`, an entry shows the episode in the windows, keys or heads numbered
    above `lows[place]` and up to `highs[anchor]`, and the count is the size of their union.
    """

    rule: int
    lows: Ints
    highs: Ints

    @classmethod
    def of(cls, measure: Measure, steps: Steps, span: Span) -> "Gauge":
        """For mirrored steps under `total`, and for steps in order of time under `head`."""
        if measure == "keys":
            return cls(RANGES, steps.track_at - 1, steps.track_at)
        if measure == "windows":
            total(measure, steps, span)
            starts = steps.step_at + (steps.track_at + 1) * (span.width - 1)
            return cls(RANGES, starts - span.width, starts)
        rule = {"total": ENTRIES, "minimal": MINIMAL, "disjoint": DISJOINT, "head": HEADS}[measure]
        size = len(steps.events) if rule == HEADS else 0  # the search numbers the heads
        return cls(rule, np.empty(size, np.int64), np.empty(size, np.int64))


def total(measure: Measure, steps: Steps, span: Span) -> int:
    """What `support` is a share of."""
    if measure != "windows":
        return steps.tracks if measure == "keys" else len(steps)
    windows = len(steps) + steps.tracks * (span.width - 1)
    if windows > MOST_WINDOWS:
        raise DriftmineError(
            f"{option('width', span.width)} makes over {MOST_WINDOWS:,} windows; lower it."
        )
    return windows


@inline
def entry_of(anchor: int, place: int) -> int:
    """An anchor and a place in one word."""
    return anchor << 32 | place


@inline
def place_of(entry: int) -> int:
    """Where the occurrence ends."""
    return entry & (JOINED - 1)


@inline
def anchor_of(entry: int) -> int:
    """Where the occurrence starts."""
    return entry >> 32 & (JOINED - 1)


@inline
def gain(rule: int, gauge: Gauge, layout: Layout, entry: int, last: int) -> tuple[int, int]:
    """What the next entry adds to a count, given what was `last` counted; and the new `last`."""
    anchor, place = anchor_of(entry), place_of(entry)
    if rule == ENTRIES:
        return 1, last
    if rule == MINIMAL:
        return int(anchor > last), anchor
    if rule == DISJOINT:
        end = layout.step_end[place] - 1
        return int(anchor > last), end if anchor > last else last
    high = gauge.highs[anchor]
    return high - max(last, gauge.lows[place]), high
