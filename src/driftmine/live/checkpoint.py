"""Committing a stream to a store, together with all that a later run needs to go on from there.

The rows go to the store's model, a history or a window. The rest goes into the store's marks, in
the same transaction: the stream's state, the sources' positions, the rows of the open baskets, and
the recent rows that reports still need but that the model has dropped, rolled up or set aside.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from driftmine.core.clock import LAST_TICK, Interval
from driftmine.core.data import BasketData, EventData, Ties
from driftmine.core.errors import option
from driftmine.frames import check_clock
from driftmine.history import format1
from driftmine.history.fingerprints import fingerprints
from driftmine.history.ledger import ConsumedBytes
from driftmine.history.overlap import Overlap, OverlapError
from driftmine.live.grouping import basket_rows
from driftmine.live.stream import Stream
from driftmine.models.histories import History, warn_of_budget
from driftmine.models.streams import to_remember
from driftmine.models.window import EventWindow, append, events_in, extent_of
from driftmine.read import KEY, LABEL, TIME, BadRows, Reading, Rows, baskets_of, events_of
from driftmine.read.raw import concat_frames
from driftmine.store import Durable

# The names of the marks. There may be several tables of earlier rows, each with a suffix.
NOTES, _OPEN, _EARLIER, _AHEAD = "watch", "watch.open", "watch.earlier", "watch.ahead"
_STAMP, _LEADERS = "watch.total", "watch.leaders"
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


class HistoryCheckpointer(Checkpointer):
    """Keeps a stream in a history, through the same checks and records as any other update.

    The history counts the stream's open baskets as they stand. A run starts in one of three ways:

    - If the last change was a run with the same reading, the stream goes on from its state.
    - If some update with the same reading came last, the stream takes the history's newest rows,
      so that its first reports are whole. It reopens their baskets if it continues their file.
    - Otherwise the stream starts empty.

    Sources *lead* once they have brought the history's newest rows, and none has a backlog of older
    ones. Whatever they bring next is new, so a run that resumes them makes no comparison, unless
    something else came in between.

    `keys` are those of the sources. `files` are their paths, and those of their last rotations.
    """

    def __init__(
        self,
        history: History,
        stream: Stream,
        overlap: Overlap | None,
        keys: Sequence[str | None],
        files: Sequence[Path],
    ) -> None:
        super().__init__(history, stream)
        self._history, self._given_overlap = history, overlap
        notes, rows = self._notes, self._marks.get(_OPEN, pl.DataFrame())
        if not history._state.empty:
            check_clock(history._state.clock, stream.clock, history._state.kind.noun)
        if len(rows) and self._is_same_reading(notes.get("reading")):
            self.mend(files, overlap)
        state = history._state
        self._has_open = False  # whether the history's open baskets are the stream's
        self._too_late = 0  # events that the history has left out
        self._keys, self._leads, self._first_end = list(keys), state.empty, state.extent.end
        if saved := self._marks.get(_STAMP):
            is_untouched = saved == self._stamp[: len(saved)]  # older stores have fewer parts
        else:
            is_untouched = format1.is_left_by_watch(state, self._marks)
        if is_untouched and self._is_same_reading(notes.get("reading")):
            leaders = self.positions.keys() & self._marks.get(_LEADERS, self.positions)
            is_resumed = bool(keys) and leaders.issuperset(keys)
            self._leads |= is_resumed
            self.begin_input(stream.reading, "add" if is_resumed else overlap)
            if stream.open is not None and len(rows):
                stream.open.add(rows)
                self._has_open = True
            self._restore(notes)
            return
        if overlap == "replace":  # so the files are read again
            self.positions = {}
        if len(rows):
            self._close_old_baskets(rows if is_untouched else None)
        self.begin_input(stream.reading, overlap)
        stream.position = self._held.end
        if not state.empty and self._is_same_reading(state.reading):
            self._reopen_baskets(files, keys)
            self._restore({"now": state.time.now, "alerts": notes.get("alerts")})

    def begin_input(self, reading: Reading, overlap: Overlap | None) -> None:
        """From now on, compare new rows with all that the history holds at this moment."""
        learned, self._overlap = reading.learner.templates, overlap
        self._feed = self._history._feed(reading, overlap)
        reading.learner.templates = reading.learner.templates.merged(learned)
        self.reading = self._feed.reading

    def compare_anew(self) -> None:
        """Compare the rows to come with all that is held, since a file starts from its top."""
        with self._lock:
            self._feed.compare_anew(self._given_overlap)

    def recognise(self, path: Path, name: str) -> ConsumedBytes:
        """The bytes of a file that the history has consumed. The reading thread calls this."""
        with self._lock:
            return self._feed.resume(path, name, can_mend=not self._has_open)

    def note(self, consumed: ConsumedBytes, rows: Rows) -> None:
        """Note the rows that a file has given the stream, and its bytes up to their end."""
        self._feed.note(consumed, rows)

    def mend(self, files: Sequence[Path], overlap: Overlap | None) -> bool:
        """Correct the baskets that have a half-written line of these files, if it is now whole.

        Returns whether any did. That is an update, so the stream's open baskets are then stale.
        """
        before = self._history._state
        if self._stream.open is not None and before.ledger.records["mid_line"].any():
            self.begin_input(self._stream.reading, overlap)
            for path in files:
                self._feed.resume(path)
        return self._history._state is not before

    @property
    def _stamp(self) -> list[int]:
        """Return the history's size, its end and a hash of its open baskets.

        They show if it was updated between two runs. An update that adds no basket can still
        complete or close the open ones, which the stream must then not offer again.
        """
        state = self._history._state
        hashes = (fingerprints(state.kind, block.value).sum() for block in state.open)
        return [state.total, state.extent.end, sum(map(int, hashes)) % 2**32]

    @property
    def _held(self) -> Interval:
        """Return the time in which the history holds every row as it came.

        Without times, the open baskets take the last positions, and those are left out.
        """
        state = self._history._state
        is_last = self._has_open and not state.clock.timed
        open_count = sum(len(block.value) for block in state.open) if is_last else 0
        return Interval(self._feed.held_from, self._feed.end - open_count)

    def _held_rows(self, interval: Interval) -> Any:
        state = self._history._state
        return state.rows(interval, state.blocks if self._has_open else None)

    def _add(self, data: Any) -> dict[str, Any]:
        stream, before = self._stream, self._history._state
        baskets = stream.open.baskets if stream.open else None
        if self._has_open and not stream.reading.basket and not stream.clock.timed:
            self._feed.withdraw_open()
        update = self._feed.add(data, baskets)
        self._has_open = baskets is not None
        self._too_late += update.late  # most have been counted, as they came after their report
        stream.counts.late_rows = max(stream.counts.late_rows, self._too_late)
        stream.counts.skipped_rows += update.skipped + update.expired + update.late
        warn_of_budget(before, self._history._state)
        self._leads |= min(self._feed.end, stream.watermark) > self._first_end
        return {
            _OPEN: stream.open.rows if stream.open else pl.DataFrame(),
            _STAMP: self._stamp,
            _LEADERS: self._keys if self._leads else [],
        }

    def _reopen_baskets(self, files: Sequence[Path], keys: Sequence[str | None]) -> None:
        """Where the stream goes on with a file that an update has cut, open its last baskets."""
        stream, state = self._stream, self._history._state
        if stream.open is None:
            return
        # Resuming a file mends a line that was half written, so it must come before the reopening.
        is_continued = any(self._feed.resume(path).length for path in files)
        if not (stream.reading.basket or stream.clock.timed):
            if is_continued and self._overlap is None:
                raise OverlapError(
                    "An update has taken in the start of this input. Without times, a stream "
                    "cannot continue its last bucket or visit. Nothing was changed. Add the rest "
                    f"with another update, or pass {option('overlap', 'add')} to begin a new "
                    "basket there."
                )
        elif is_continued or any(key in self.positions for key in keys):
            now = state.time.now if stream.clock.timed else state.extent.end
            if baskets := self._feed.reopen(now - stream.open.lifetime):
                stream.open.add_baskets(baskets)
                self._has_open = True
            self.begin_input(stream.reading, self._overlap)

    def _close_old_baskets(self, rows: pl.DataFrame | None) -> None:
        """Leave the last run's open baskets to the history, as this run cannot continue them.

        A store of format 1 may hold some of them only as these rows.
        """
        reading = Reading.parse(self._notes["reading"] | {"skip_bad": True})
        feed = self._history._feed(reading, "add")
        with self._history.transaction() as marks:
            if rows is not None and (reading.basket or reading.time):
                feed.add(baskets_of(Rows(rows, self._stream.clock, "ordered", BadRows()), reading))
            elif not (reading.basket or reading.time):
                feed.close_open()
            elif _STAMP not in marks:
                feed.add(format1.open_baskets(self._history._state, marks)[0])
            del marks[_OPEN]


def _as_table(data: BasketData | EventData) -> pl.DataFrame:
    """Baskets or events as the canonical rows that would make them again."""
    columns = {TIME: pl.Series(data.times)}
    if isinstance(data, BasketData):
        return basket_rows(data).with_columns(**columns)
    if data.keys is not None and data.key_codes is not None:
        columns[KEY] = data.keys.gather(data.key_codes)
    return pl.DataFrame(columns | {LABEL: data.labels.gather(data.codes)})
