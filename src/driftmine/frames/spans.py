"""Stretches of time that do not overlap."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from driftmine.core.arrays import Flags, Ints
from driftmine.core.clock import Clock, Duration, Interval


class Spans(NamedTuple):
    """Half-open intervals of ticks, oldest first, with gaps allowed between them."""

    starts: Ints
    ends: Ints

    @classmethod
    def of(cls, intervals: Iterable[tuple[int, int]]) -> "Spans":
        """From intervals in any order; those that overlap become one."""
        starts, ends = np.array(sorted(intervals), np.int64).reshape(-1, 2).T
        reach = np.maximum.accumulate(ends)
        opens = np.ones(len(starts), np.bool_)
        opens[1:] = starts[1:] >= reach[:-1]
        return cls(starts[opens], reach[np.roll(opens, -1)])

    def intervals(self) -> list[Interval]:
        return list(map(Interval, self.starts.tolist(), self.ends.tolist()))

    def locate(self, ticks: Ints) -> Ints:
        """The place of the span that holds each tick, or -1."""
        places = np.searchsorted(self.ends, ticks, "right")
        return np.where(np.append(self.starts, np.iinfo(np.int64).max)[places] <= ticks, places, -1)

    def holds(self, ticks: Ints) -> Flags:
        return self.locate(ticks) >= 0


def periods(clock: Clock, ticks: Ints, lengths: Sequence[Duration]) -> Spans:
    """The periods of the first length that hold ascending ticks, cut where a longer one starts."""
    starts = distinct(np.maximum.reduce([clock.floor(ticks, length) for length in lengths]))
    return Spans(starts, np.minimum.reduce([clock.ceiling(starts, length) for length in lengths]))


def distinct(ascending: Ints) -> Ints:
    """Without repeats."""
    first = np.ones(len(ascending), np.bool_)
    first[1:] = ascending[1:] != ascending[:-1]
    return ascending[first]
