"""Committing a stream to a history, by the same rules as any other update."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from driftmine.core.clock import LAST_TICK, Interval
from driftmine.core.errors import listing, option, warn
from driftmine.core.recoding import key_text
from driftmine.frames import check_clock
from driftmine.history import format1, line_runs
from driftmine.history.files import File
from driftmine.history.fingerprints import fingerprints
from driftmine.history.growth import rows_of_prefix
from driftmine.history.ledger import ConsumedBytes
from driftmine.history.overlap import Overlap, OverlapError
from driftmine.history.pending import Input, RepeatCheck
from driftmine.live.checkpoint import Checkpointer
from driftmine.live.source import LineSource
from driftmine.live.stream import Stream
from driftmine.models.histories import History, warn_of_budget
from driftmine.read import KEY, BadRows, Reading, Rows, baskets_of

# The names of its own marks.
_OPEN, _STAMP, _LEADERS = "watch.open", "watch.total", "watch.leaders"


class HistoryCheckpointer(Checkpointer):
    """Keeps a stream in a history, through the same checks and records as any other update.

    The history counts the stream's open baskets as they stand. A run starts in one of three ways:

    - If the last change was a run with the same reading, the stream goes on from its state,
      unless its files cannot continue that run's open baskets (see `_may_continue`).
    - If some update with the same reading came last, the stream takes the history's newest rows,
      so that its first reports are whole. It reopens their baskets if it continues their file.
    - Otherwise the stream starts empty.

    Sources *lead* once they have brought the history's newest rows, and none has a backlog of older
    ones. Whatever they bring next is new, so a run that resumes them makes no comparison, unless
    something else came in between.

    `keys` are those of the sources, without rotated files that are named beside their logs. `files`
    are their paths, and those of their last rotations.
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
        self._history, self._given_overlap, self._keys = history, overlap, list(keys)
        self._has_open = False  # whether the history's open baskets are the stream's
        self._too_late = 0  # events that the history has left out
        self._leaders = self.positions.keys() & self._marks.get(_LEADERS, self.positions)
        if not history._state.empty:
            check_clock(history._state.clock, stream.clock, history._state.kind.noun)
        open_rows = self._marks.get(_OPEN, pl.DataFrame())
        has_same_reading = self._is_same_reading(self._notes.get("reading"))
        if len(open_rows) and has_same_reading:
            self.mend(files, overlap)
        self._leads, self._first_end = history._state.empty, history._state.extent.end
        if self._is_untouched() and has_same_reading and self._may_continue(open_rows, files):
            self._go_on_from_last_run(open_rows)
        else:
            self._start_afresh(open_rows, files)

    def begin_input(self, reading: Reading, overlap: Overlap | None) -> None:
        """From now on, compare new rows with all that the history holds at this moment."""
        learned, self._overlap = reading.learner.templates, overlap
        self._feed = self._history._feed(reading, overlap)
        reading.learner.templates = reading.learner.templates.merged(learned)
        self.reading = self._feed.reading

    def commit(self, positions: Mapping[str, Any]) -> None:
        """Commit as usual. After a refusal no source leads, so that the next run asks again."""
        try:
            super().commit(positions)
        except OverlapError:
            with self._lock, self._history.transaction() as marks:
                marks[_LEADERS] = []
            raise

    def compare_anew(self, positions: Mapping[str, Any] | None = None) -> None:
        """Compare the rows to come with all that is held, since a file starts from its top.

        The rows so far are committed first, if their `positions` are given.
        """
        self._leads, self._first_end = False, LAST_TICK  # so that this commit names no leaders
        if positions is not None:
            self.commit(positions)
        with self._lock:
            self._feed.compare_anew(self._given_overlap)
            self._first_end = self._feed.end

    def attach(self, sources: Sequence[LineSource]) -> None:
        """Take these as the sources of the run, with any rotated files that are named."""
        self._keys = [source.key for source in sources]
        for source in sources:
            source.recognise = self.recognise
        skips_comparison = self._overlap != self._given_overlap  # as a resumed run does
        if any(source.replacements for source in sources):
            self.compare_anew()
        elif skips_comparison and not self._leaders.issuperset(self._keys):
            self._feed.compare_anew(self._given_overlap)

    def inputs(self, sources: Sequence[LineSource], logs: Mapping[Path, Path]) -> list[Input]:
        """The files that the sources have yet to read. `logs` is as `opening.logs_of` gives it."""
        return [
            Input(path, logs[source.path], source.key in self._leaders and not source.replacements)
            for source in sources
            if source.path is not None
            for path in source.pending_files
        ]

    def has_shared_rows(self, inputs: Sequence[Input]) -> bool:
        """Whether files that the stream is about to read may have the same rows."""
        state, overlap = self._history._state, self._given_overlap
        return RepeatCheck(state, inputs, self.reading, overlap).has_shared_rows()

    def ingest_if_repeating(
        self, inputs: Sequence[Input], reading: Reading, overlap: Overlap | None
    ) -> bool:
        """Add files by an update if they repeat each other or held rows. Return whether they did.

        The stream is then stale, and must be started again.
        """
        check = RepeatCheck(self._history._state, inputs, reading, overlap)
        if not (check.has_shared_rows() or check.has_held_rows()):
            return False
        if overlap is None and line_runs.are_needed(reading):
            raise OverlapError(
                "Some rows of these files are repeats. A stream of buckets or visits without times "
                "cannot leave those out. Nothing was changed. Add them with ingest, or pass "
                f"{option('overlap', 'add')} to skip only whole copies."
            )
        paths = [each.path for each in inputs]
        self._history._update(paths, overlap, {"where": ""} | reading.options())
        names = listing([path.name for path in paths], 5)
        warn(f"Added {names} as by an update, since some rows repeat. Reports begin after that.")
        return True

    def recognise(self, path: Path, name: str, offset: int = 0) -> ConsumedBytes:
        """A `Recogniser`, which the reading thread calls."""
        with self._lock:
            content = self._feed.resume(path, name, can_mend=not self._has_open)
            if content.length < offset:  # a header alone gets no record, and is no loss
                start = rows_of_prefix(self._history._state.kind, path, self.reading, offset)
                content.partial = content.length > 0 or any(len(rows.frame) for rows in start)
            return content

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

    def _is_untouched(self) -> bool:
        """Whether the last change to the history was made by a stream."""
        if saved := self._marks.get(_STAMP):
            return bool(saved == self._stamp[: len(saved)])  # older stores have fewer parts
        return format1.is_left_by_watch(self._history._state, self._marks)

    def _may_continue(self, open_rows: pl.DataFrame, files: Sequence[Path]) -> bool:
        """Whether these files can have more rows for the last run's open baskets.

        Without times, another file may number its baskets anew. As in an update, it continues the
        last input only if it has its bytes, or starts with the key that it ended with.
        """
        stream, state = self._stream, self._history._state
        if stream.clock.timed or not (stream.reading.basket and len(open_rows) and files):
            return True
        if self.positions.keys() & self._keys:
            return True
        last_key = key_text(open_rows[KEY][-1:]).to_list()
        for path in files:
            file = File.scan(path, stream.reading, state, self._given_overlap)
            parts = rows_of_prefix(state.kind, path, stream.reading, file.record.length)
            first_key = next((rows.frame[KEY][:1] for rows in parts if len(rows.frame)), None)
            if not file.is_new or first_key is None or key_text(first_key).to_list() == last_key:
                return True
        return False

    def _go_on_from_last_run(self, open_rows: pl.DataFrame) -> None:
        """Give the stream the state and the open baskets that the last run committed."""
        stream = self._stream
        is_resumed = bool(self._keys) and self._leaders.issuperset(self._keys)
        self._leads |= is_resumed
        self.begin_input(stream.reading, "add" if is_resumed else self._given_overlap)
        if stream.open is not None and len(open_rows):
            stream.open.add(open_rows)
            self._has_open = True
        self._restore(self._notes)

    def _start_afresh(self, open_rows: pl.DataFrame, files: Sequence[Path]) -> None:
        """Start the stream at the history's end, with its newest rows if they were read alike."""
        stream, state = self._stream, self._history._state
        if self._given_overlap == "replace":  # so the files are read again
            self.positions, self._leaders = {}, set()
        if len(open_rows):
            self._close_old_baskets(open_rows if self._is_untouched() else None)
        self.begin_input(stream.reading, self._given_overlap)
        stream.position = self._held.end
        if not state.empty and self._is_same_reading(state.reading):
            self._reopen_baskets(files)
            self._restore({"now": state.time.now, "alerts": self._notes.get("alerts")})

    def _reopen_baskets(self, files: Sequence[Path]) -> None:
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
        elif is_continued or any(key in self.positions for key in self._keys):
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


def stored_history(checkpointer: Checkpointer | None) -> HistoryCheckpointer | None:
    """The checkpointer, if it keeps a history in a store, which records the bytes of files."""
    is_stored = checkpointer is not None and checkpointer.is_durable
    return checkpointer if is_stored and isinstance(checkpointer, HistoryCheckpointer) else None
