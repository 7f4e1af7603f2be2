"""Committing a stream to a store, together with all that a later run needs to go on from there.

The rows go to the store's model, a history or a window. The rest goes into the store's marks, in
the same transaction: the stream's state, the sources' positions, the rows of the open baskets, and
the recent rows that reports still need but that the model has dropped, rolled up or set aside.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from driftmine.core.clock import LAST_TICK, Interval
from driftmine.core.data import BasketData, EventData, Ties
from driftmine.live.grouping import basket_rows
from driftmine.live.stream import Stream
from driftmine.models.streams import to_remember
from driftmine.models.window import EventWindow, append, events_in, extent_of
from driftmine.read import KEY, LABEL, TIME, BadRows, Reading, Rows, baskets_of, events_of
from driftmine.read.raw import concat_frames
from driftmine.store import Durable

# The names of the marks. There may be several tables of earlier rows, each with a suffix.
NOTES, _EARLIER, _AHEAD = "watch", "watch.earlier", "watch.ahead"
_SMALL_TABLE = 20_000  # rows; a smaller table of earlier rows is merged with the next one


class Checkpointer(ABC):
    """The one writer of a store, from the moment that it is made."""

    def __init__(self, model: Durable, stream: Stream) -> None:
        self._model, self._stream = model, stream
        self._lock = threading.Lock()  # against the reading thread, which may look into the store
        self.is_durable = model.revision is not None
        with model.transaction() as marks:
            self._marks = dict(marks)
        self._notes: dict[str, Any] = self._marks.get(NOTES, {})
        self.positions: dict[str, Any] = dict(self._notes.get("sources", {}))
        self.reading = stream.reading  # with which the sources are to be parsed
        self._earlier: list[pl.DataFrame] = []
        self._earlier_until = -LAST_TICK  # those tables have all needed rows before this tick
        self._recent = stream.recent  # whose rows they are
        stream.unsaved = []

    @property
    @abstractmethod
    def _held(self) -> Interval:
        """The time in which the model holds every row as it came."""

    @abstractmethod
    def _held_rows(self, interval: Interval) -> Any:
        """The model's rows in a part of that time, without the stream's open baskets."""

    @abstractmethod
    def _add(self, data: Any) -> dict[str, Any]:
        """Add the stream's new rows, if any, to the model. Return the marks that go with them."""

    def commit(self, positions: Mapping[str, Any]) -> None:
        """Store the stream's new rows and its state: both, or on any error neither."""
        stream = self._stream
        stream.close_baskets()
        data = stream.take_unsaved()
        self.positions |= positions
        with self._lock, self._model.transaction() as marks:
            marks |= self._add(data)
            reading = to_remember(stream.reading)
            marks[NOTES] = stream.state | {"sources": self.positions, "reading": reading}
            if self.is_durable:
                for name in [name for name in marks if name.startswith(_EARLIER)]:
                    del marks[name]
                marks |= self._tables_of_rows(data)

    def _is_same_reading(self, options: Mapping[str, Any] | None) -> bool:
        """Whether stored options read as the stream's do. A store supplies a missing zone."""
        own = to_remember(self._stream.reading)
        if options is not None and not self._stream.clock.timed:  # then no zone changes a row
            options = {**options, "tz": own.get("tz")}
        return options is not None and {"tz": own.get("tz"), **options} == {"tz": None, **own}

    def _restore(self, state: Mapping[str, Any]) -> None:
        """Give the stream a state, and the recent rows that it needs from there on."""
        stream, held = self._stream, self._held
        stream.position = max(held.end, 0)
        stream.resume(state)
        stream.start_over_before = stream.horizon(with_alerts=False)
        tables = (table for name, table in self._marks.items() if name.startswith(_EARLIER))
        self._earlier, self._earlier_until = list(filter(len, tables)), held.start
        start = min(max(stream.horizon(), held.start), held.end - 1)
        newest = self._held_rows(Interval(max(start, held.start), max(held)))
        ties = newest.ties if isinstance(newest, EventData) else "ordered"
        batches = [*(self._from_table(table, ties) for table in self._earlier), newest]
        if len(ahead := self._marks.get(_AHEAD, ())):
            batches.append(self._from_table(ahead, ties).during(Interval(held.end, LAST_TICK)))
        for batch in filter(None, batches):
            stream.recent.append(batch)

    def _tables_of_rows(self, new: Any) -> dict[str, pl.DataFrame]:
        """The recent rows that the model lacks. Most tables are those of the last commit."""
        stream, held = self._stream, self._held
        if self._recent is not stream.recent:  # the stream has started over
            self._recent, self._earlier, self._earlier_until = stream.recent, [], -LAST_TICK
        horizon = stream.horizon(with_alerts=isinstance(self._model, EventWindow))
        start = max(horizon, self._earlier_until)
        parts = [stream.recent.data(Interval(start, max(start, held.start)))]
        if new:  # some may have come late
            parts.append(new.during(Interval(horizon, start)))
        tables = [table for table in self._earlier if table.select(pl.max(TIME)).item() >= horizon]
        for table in (_as_table(part) for part in parts if part):
            is_small = tables and len(tables[-1]) + len(table) < _SMALL_TABLE
            tables.append(concat_frames([tables.pop(), table]).rechunk() if is_small else table)
        self._earlier, self._earlier_until = tables, max(start, held.start)
        ahead = stream.recent.data(Interval(max(held.end, self._earlier_until), LAST_TICK))
        named = {f"{_EARLIER}.{number}": table for number, table in enumerate(tables)}
        return named | {_AHEAD: _as_table(ahead) if ahead else pl.DataFrame()}

    def _from_table(self, table: pl.DataFrame, ties: Ties) -> BasketData | EventData:
        clock = self._stream.clock
        rows = Rows(table, replace(clock, timed=True), ties, BadRows())
        if self._stream.events:
            return replace(events_of(rows, Reading(by=self._stream.reading.by)), clock=clock)
        return replace(baskets_of(rows, Reading()), clock=clock)


class WindowCheckpointer(Checkpointer):
    """Keeps a stream of events in an `EventWindow`."""

    def __init__(self, window: EventWindow, stream: Stream) -> None:
        super().__init__(window, stream)
        self._window = window
        stream.position = max(self._held.end, 0)
        if self._is_same_reading(self._notes.get("reading")):
            self._restore(self._notes)

    @property
    def _held(self) -> Interval:
        return extent_of(self._window)

    def _held_rows(self, interval: Interval) -> EventData:
        return events_in(self._window).during(interval)

    def _add(self, data: Any) -> dict[str, Any]:
        if data:
            append(self._window, data)
        self._window._templates = self._stream.reading.learner.templates
        return {}


def _as_table(data: BasketData | EventData) -> pl.DataFrame:
    """Baskets or events as the canonical rows that would make them again."""
    columns = {TIME: pl.Series(data.times)}
    if isinstance(data, BasketData):
        return basket_rows(data).with_columns(**columns)
    if data.keys is not None and data.key_codes is not None:
        columns[KEY] = data.keys.gather(data.key_codes)
    return pl.DataFrame(columns | {LABEL: data.labels.gather(data.codes)})
