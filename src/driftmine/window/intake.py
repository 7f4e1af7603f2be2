"""How events get into a window: in batches, or one at a time through a short queue."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftmine.core.clock import LAST_TICK, Clock
from driftmine.core.data import EventData, Ties
from driftmine.core.errors import DriftmineError, option, quote, warn
from driftmine.read import Reading
from driftmine.read.times import latest_tick
from driftmine.window.dictionary import Values
from driftmine.window.recent import Recent, Shape, Size
from driftmine.window.ring import Ring, Rows
from driftmine.window.single import Ticker, column, event_column, label, read_time

_QUEUE_LENGTH = 16_384  # enough single events that a batch's fixed cost does not show
_VISIBLE = "!"  # ASCII text from here on does not start with a blank, and so is not missing
_SEQUENCE = Shape(Clock(), "ordered", key_columns=0)


class Intake:
    """Checks events, and then slides the window over them. What it refuses changes nothing."""

    def __init__(self, size: Size, ties: Ties | None, tz: str | None) -> None:
        self.size, self.ties, self.tz = size, ties, tz
        self.reading = Reading()  # the last options that were given
        self.position = 0  # of the next event, where there are no times
        self.late = self.bad_rows = 0
        self._recent: Recent | None = None
        self._newest = -LAST_TICK
        self._leeway = 0  # an event that is late by fewer ticks is surely in the window
        self._ticker: Ticker | None = None
        self._ceiling = 0  # a day past the wall clock, when it was last looked at
        self._timed, self._key_columns = False, -1  # as the first events settle them
        self._queue: list[Any] = []  # an event, its tick and its key, and so on

    @property
    def recent(self) -> Recent | None:
        """All that the window holds; `None` until it has had an event."""
        if self._queue:
            self._flush()
        return self._recent

    def hold(self, recent: Recent | None) -> None:
        """Go on from these events."""
        self._recent, self._ticker = recent, None
        self._timed = recent is not None and recent.shape.clock.timed
        self._key_columns = recent.shape.key_columns if recent else -1
        self._leeway = recent.duration.ticks if recent and recent.duration else 0
        self._newest = recent.extent.end - 1 if recent else -LAST_TICK

    def add(self, event: Any, time: Any, key: Any) -> None:
        """Queue one event."""
        kind = type(event)
        if not (kind is int or (kind is str and event.isascii() and event >= _VISIBLE)):
            event = label(event, "event")
        kind, key_columns = type(key), 1
        if key is None:
            key_columns = 0
        elif kind is tuple and len(key) > 1:
            key, key_columns = tuple([label(part, "key") for part in key]), len(key)
        elif not (kind is int or (kind is str and key.isascii() and key >= _VISIBLE)):
            key = label(key, "key")
        if key_columns != self._key_columns or (time is None) is self._timed:
            self._add_first(event, time, key, key_columns)
            return
        if time is None:
            tick = self.position
            self.position = tick + 1
        else:
            tick = (self._ticker or self._new_ticker()).tick(time)
            if self._newest <= tick <= self._ceiling:
                self._newest = tick
            elif not (0 < self._newest - tick < self._leeway or self._admits(tick, time)):
                return
        self._queue += event, tick, key
        if len(self._queue) == 3 * _QUEUE_LENGTH:
            self._flush()

    def take_integers(self, events: NDArray[Any]) -> None:
        """Take in events that have no times or keys."""
        most = self.size.last_events or len(events)
        end = self.position + len(events)
        rows = Rows(
            np.arange(max(self.position, end - most), end), Values(pl.Series(events[-most:]))
        )
        self._fitting(_SEQUENCE, rows).take(rows)
        self.position = end

    def take(self, data: EventData, reading: Reading) -> int:
        """Take in a batch, and return how many of its events came too late."""
        late = 0
        if len(data):
            times = data.times if data.clock.timed else data.times + self.position
            keys = None if data.keys is None else Values(data.keys, data.key_codes)
            rows = Rows(times, Values(data.labels, data.codes), keys)
            recent = self._fitting(Shape.of(data), rows, reading.ties)
            if not data.clock.timed:
                self.position = int(times[-1]) + 1
            elif len(recent.ring):
                late = int(times.searchsorted(recent.horizon(self._newest)))
            if late < len(data):
                recent.take(rows.cut(slice(late, None)))
            self.hold(recent)
        if (remembered := replace(reading, skip_bad=False)).options():
            self.reading = remembered
        self.late += late
        self.bad_rows += data.bad_rows
        return late

    def _fitting(self, shape: Shape, rows: Rows, ties: Ties | None = None) -> Recent:
        """The window's events, once it is sure that rows of this shape may join them."""
        recent = self.recent
        if recent is not None:
            recent.shape.check(shape.clock.timed, shape.key_columns)
        settled = recent.shape.ties if recent else self.ties
        if shape.clock.timed and ties and settled and ties != settled:
            raise DriftmineError(
                f"This window has {option('ties', settled)}, not {quote(ties)}; it cannot change."
            )
        if recent is None:
            if shape.clock.timed:
                clock = replace(shape.clock, tz=self.tz or shape.clock.tz)
                shape = replace(shape, clock=clock, ties=self.ties or shape.ties)
            self.hold(recent := Recent(self.size, shape, Ring(rows)))
        return recent

    def _add_first(self, event: Any, time: Any, key: Any, key_columns: int) -> None:
        """Take in the event that settles the window's shape, or refuse one that does not fit."""
        tick, clock = 0, Clock()
        if time is not None:
            tick, clock = read_time(time, replace(self.reading, tz=self.reading.tz or self.tz))
        rows = _rows([event, tick, key])
        shape = Shape(clock, "simultaneous" if clock.timed else "ordered", key_columns)
        recent = self._fitting(shape, rows)
        recent.take(rows)
        self.hold(recent)
        self.position = 1

    def _new_ticker(self) -> Ticker:
        assert self._recent is not None
        self._ticker = Ticker(self._recent.shape.clock, self.reading)
        return self._ticker

    def _admits(self, tick: int, time: Any) -> bool:
        """Whether an event is in time. One that is far in the future is refused."""
        if tick >= self._newest:
            self._ceiling = latest_tick()
            if tick > self._ceiling:
                raise DriftmineError(f"The time {quote(time)} is over a day in the future.")
            self._newest = tick
            return True
        assert self._recent is not None
        if tick < self._recent.horizon(self._newest, len(self._queue) // 3):
            if self.size.last_events and self._queue:
                self._flush()
                return self._admits(tick, time)
            self.late += 1
            warn("An event that is older than the window was left out. `late` counts these.")
            return False
        return True

    def _flush(self) -> None:
        assert self._recent is not None
        self._recent.take(_rows(self._queue))
        self._queue = []


def _rows(queue: list[Any]) -> Rows:
    times = np.array(queue[1::3], np.int64)
    order = times.argsort(kind="stable")
    keys = None if queue[2] is None else Values(column(queue[2::3], "key"), order)
    return Rows(times[order], Values(event_column(queue[::3]), order), keys)
