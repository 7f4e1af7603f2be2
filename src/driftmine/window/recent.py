"""Which events a window holds: the last so many, or those of the last so long."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from driftmine.core.arrays import Codes, Ints
from driftmine.core.clock import LAST_TICK, Clock, Duration, Interval, Length
from driftmine.core.data import EventData, Ties, extent
from driftmine.core.errors import DriftmineError, option
from driftmine.core.jit import lean_kernel
from driftmine.core.query import is_number, whole_number
from driftmine.window.ring import Ring, Rows


@dataclass(frozen=True)
class Size:
    """How much a window holds. `last` is a number, or a duration in its shortest spelling."""

    last_events: int | None
    last: str | float | None

    @classmethod
    def parse(cls, last_events: Any, last: Length | None) -> "Size":
        """Check the two options, of which exactly one must be given."""
        if (last_events is None) == (last is None):
            raise DriftmineError(
                f"A window needs one size: {option('last_events')}, a number of events, or "
                f"{option('last')}, a duration such as '15m'."
            )
        if last is None:
            return cls(whole_number(last_events, "last_events"), None)
        duration = Clock(timed=True).duration(last, "last")
        if isinstance(last, timedelta) or not (is_number(last) or str(last).isdecimal()):
            return cls(None, str(duration))
        return cls(None, int(last) if float(last).is_integer() else float(last))

    def duration(self, clock: Clock) -> Duration | None:
        """`last` in the ticks of a clock."""
        return None if self.last is None else clock.duration(self.last, "last")


@dataclass(frozen=True)
class Shape:
    """What a window's first events settle for all that follow."""

    clock: Clock
    ties: Ties
    key_columns: int

    @classmethod
    def of(cls, data: EventData) -> "Shape":
        """The shape of some events. Without times there are no ties."""
        keys = data.keys
        columns = 0 if keys is None else len(keys.struct.fields) if keys.dtype == pl.Struct else 1
        return cls(data.clock, data.ties if data.clock.timed else "ordered", columns)

    def check(self, timed: bool, key_columns: int) -> None:
        """Refuse events that would not fit in."""
        if timed != self.clock.timed:
            held, given = ("no times", "do") if timed else ("times", "do not")
            raise DriftmineError(
                f"This window's events have {held}, and the new ones {given}. "
                f"Give {option('time')} with all events or with none."
            )
        if key_columns != self.key_columns:
            raise DriftmineError(
                f"This window's events have {_keys(self.key_columns)}, and the new ones have "
                f"{_keys(key_columns)}. Give the same {option('by')} or key with all events."
            )


class Recent:
    """The events of a window that has taken in at least one."""

    def __init__(self, size: Size, shape: Shape, ring: Ring) -> None:
        self.shape, self.ring = shape, ring
        self.start = -LAST_TICK  # times before this one have left a window of time
        self.tied_at = -LAST_TICK - 1  # the last time that two rows shared, where ties are steps
        self._most = size.last_events
        self.duration = size.duration(shape.clock)

    @property
    def extent(self) -> Interval:
        """From the oldest time held to one tick past the newest."""
        return extent(self.ring.times[self.ring.held])

    @property
    def is_sequence(self) -> bool:
        """Whether it is one sequence of single events, as in the paper."""
        return self.ring.keys is None and self.tied_at < self.extent.start

    @property
    def steps(self) -> int:
        """How many steps the rows form."""
        ring = self.ring
        if self.tied_at < self.extent.start:
            return len(ring)
        times, _, keys = ring.coded(ring.held)
        return _count_steps(times, keys, np.full(keys.max() + 1, times[0] - 1))

    def data(self) -> EventData:
        """A copy of the rows held. The dictionaries may also have labels that have left."""
        ring, keys = self.ring, self.ring.keys
        return EventData(
            ring.events.codes[ring.held].copy(),
            ring.events.dictionary.labels(),
            ring.times[ring.held].copy(),
            self.shape.clock,
            self.shape.ties,
            None if keys is None else keys.codes[ring.held].copy(),
            None if keys is None else keys.dictionary.labels(),
        )

    def horizon(self, newest: int, pending: int = 0) -> int:
        """An event at this tick or later is not too late, even after `pending` more up to `newest`.

        With none pending, any earlier event is too late.
        """
        if self.duration is not None and not self.duration.months:
            return newest - self.duration.ticks + 1
        if self.duration is not None:  # a month back from a later time may be an earlier one
            return max(self.start, self.shape.clock.before(newest, self.duration) + 1)
        assert self._most is not None
        leaving = len(self.ring) + pending - self._most
        if leaving >= len(self.ring):
            return newest
        return -LAST_TICK if leaving < 0 else int(self.ring.times[self.ring.first + leaving])

    def take(self, rows: Rows) -> None:
        """Slide over some rows. Those that would leave again at once are not taken in."""
        ring = self.ring
        if self._most is None:
            newest = max(int(rows.times[-1]), self.extent.end - 1 if len(ring) else -LAST_TICK)
            self.start = max(self.horizon(newest), -LAST_TICK)
            rows = rows.cut(slice(rows.times.searchsorted(self.start), None))
            ring.slide(ring.place(self.start - 1), rows)
        else:
            if len(rows.times) > self._most:
                rows = rows.cut(slice(-self._most, None))
            excess = len(ring) + len(rows.times) - self._most
            ring.slide(min(max(excess, 0), ring.place(rows.times[0])), rows)
            if len(ring) > self._most:
                ring.expire(len(ring) - self._most)
        if self.shape.ties == "simultaneous" and len(rows.times):
            times = ring.times[ring.first + ring.place(rows.times[0] - 1) : ring.end]
            self.tied_at = int(times[1:][times[1:] == times[:-1]].max(initial=self.tied_at))


@lean_kernel
def _count_steps(times: Ints, keys: Codes, latest: Ints) -> int:
    steps = 0
    for row in range(len(times)):
        steps += latest[keys[row]] != times[row]
        latest[keys[row]] = times[row]
    return steps


def _keys(columns: int) -> str:
    return {0: "no keys", 1: "keys"}.get(columns, f"keys of {columns} columns")
