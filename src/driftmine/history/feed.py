"""Adds a stream to a history piece by piece, as `watch` does, by the same rules as an update."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from driftmine.core.clock import LAST_TICK, NO_TIME, Interval, hull
from driftmine.core.errors import DriftmineError
from driftmine.history import files, format1, growth, line_runs, removal
from driftmine.history.intake import Intake, Update
from driftmine.history.kind import Data, row_extent
from driftmine.history.ledger import ConsumedBytes, FileIdentity, id_of
from driftmine.history.overlap import InputComparison, Overlap
from driftmine.history.progress import FileProgress
from driftmine.history.state import State
from driftmine.read import Reading, Rows
from driftmine.read.files import open_decompressed


class History(Protocol):
    """What a feed needs of the history that it fills."""

    @property
    def _state(self) -> State: ...

    def _changing_state(self, reading: Reading, overlap: Overlap | None) -> Any:
        """A context in which an `Intake` builds the next state, which is kept if all goes well."""


class Feed:
    """One run over a stream. Its rows are compared with what the history held when it began."""

    def __init__(self, history: History, reading: Reading, overlap: Overlap | None) -> None:
        self.reading = growth.with_row_hashes(reading)  # with which the caller parses the stream
        if line_runs.are_needed(reading):
            self.reading = replace(reading, hash_rows=True)
        self._history, self._overlap = history, overlap
        self._comparison = self._new_comparison()
        self._progress = WeakKeyDictionary[FileIdentity, FileProgress]()
        self._unrecorded: dict[FileIdentity, ConsumedBytes] = {}  # noted since the last `add`
        self._replaced = self._resumed = NO_TIME
        reading.learner.templates = history._state.templates

    @property
    def end(self) -> int:
        """The position of the next row, in a history without times."""
        return self._history._state.extent.end

    @property
    def held_from(self) -> int:
        """The tick from which the history holds every row as it came."""
        state = self._history._state
        ends = [window.end for window in state.windows[-1:]]
        return max([*ends, -LAST_TICK if state.forgotten is None else state.forgotten])

    def resume(
        self, path: Path, name: str | None = None, *, can_mend: bool = True
    ) -> ConsumedBytes:
        """Find how much of a file has been consumed, under any name, by `ingest` or by `watch`.

        If an update took a half-written line that is now whole, its row is mended in the history.
        A caller that has a copy of the open baskets must forbid that, as the copy would be wrong.
        """
        state, content = self._history._state, ConsumedBytes()
        file = files.File.scan(path, self.reading, state, self._overlap)
        if self._overlap == "replace" and file.has_other_options:
            return content
        file.check(intake := Intake(state, self.reading, self._overlap), name, is_stream=True)
        if intake.comparison() and not file.is_consumed:
            file.check_line_runs(intake)
        if (old := file.consumed) is None:
            return self._catch_up(file, name) if self._starts_as_in_format_1(file) else content
        with open_decompressed(path) as stream:
            content.read_to(stream, old.length)
            rest = stream.readline() if content.mid_line else b""
        is_line = rest.endswith(b"\n") and b"\0" not in rest  # and not a part of one in UTF-16
        if is_line and rest.strip():  # an update took a line that was half written
            if not can_mend:
                raise DriftmineError(
                    f"An update took in half of a line of {name}, which is now whole. Start again "
                    "with the same options, to correct its basket and go on."
                )
            content.extend(rest)
            record = content.record(file.record.options, file.record.where)
            return self._catch_up(file._replace(record=record), name)
        again = partial(growth.rows_of_prefix, state.kind, path, self.reading, old.length)
        self._progress[content.identity] = FileProgress(old.extent, earlier=old, read_earlier=again)
        self._replaced = hull(self._replaced, old.extent)
        self._resumed = hull(self._resumed, old.extent)
        if self._comparison:
            own = partial(growth.read_prefix, state.kind, path, self.reading, old.length)
            self._comparison.resumes(old, file.consumed_ids, own)
        return content

    def note(self, content: ConsumedBytes, rows: Rows) -> None:
        """Note that a file has given these rows, and has now been consumed as far as `content`."""
        if not len(rows.frame) and content.identity not in self._progress:
            return  # a file that has had no rows gets no record
        self._unrecorded[content.identity] = content
        progress = self._progress.setdefault(content.identity, FileProgress())
        if not rows.clock.timed:
            progress.note(rows, self._history._state.kind, self.reading)

    def add(self, closed: Data | None, open: Data | None = None) -> Update:
        """Add the next rows, and record the bytes of the files that were noted for them.

        A basket that has the key of an open one is united with it. Those in `open` stay open:
        queries count them, but they are not rolled up.
        """
        consumed, self._unrecorded = list(self._unrecorded.values()), {}
        with self._history._changing_state(self.reading, self._overlap) as intake:
            intake.drops_late, intake.resumed = True, self._resumed
            extent, first = NO_TIME, intake.state.extent.end
            for batch, is_open in ((closed, False), (open, True)):
                if batch:
                    extent = hull(extent, row_extent(batch))
                    if self._overlap == "replace" and batch.clock.timed:
                        self._replace(intake, extent)
                    is_compared = consumed or self._overlap or intake.grouping
                    comparison = self._comparison if is_compared else None
                    intake.add_batch(batch, comparison, is_open=is_open)
            if self._comparison:
                self._comparison.check(goes_on=True)
            if not intake.state.clock.timed:
                extent = Interval(first, intake.state.extent.end)
            for content in consumed:
                self._record(intake, content, extent)
            if not consumed:
                intake.cover(extent)
        return intake.update  # type: ignore[no-any-return]

    def compare_anew(self, overlap: Overlap | None) -> None:
        """Treat the rows to come as a new input, which is compared with all that is held by now."""
        self._overlap, self._replaced = overlap, NO_TIME
        self._comparison = self._new_comparison()

    def reopen(self, since: int) -> Data | None:
        """Open the held baskets that have a row at this tick or later. Return all that are open."""
        with self._history._changing_state(self.reading, self._overlap) as intake:
            state = intake.state
            for part in state.held(Interval(since - state.longest_basket, LAST_TICK), state.blocks):
                part = part.take(part.last_times >= since)
                intake.state, *_ = removal.take_out(intake.state, part)
                intake.hold(part, np.ones(len(part), np.bool_))
        state = self._history._state
        return state.rows(state.extent, state.open)

    def withdraw_open(self) -> None:
        """Take out the open baskets, which have the last positions, so that they can come again.

        This is for periods without times, where nothing else identifies a basket.
        """
        with self._history._changing_state(self.reading, self._overlap) as intake:
            start, end = intake.state.extent
            end -= sum(len(block.value) for block in intake.state.open)
            intake.state = replace(intake.state, open=(), extent=Interval(start, end))

    def close_open(self) -> None:
        """Keep the open baskets as they stand, and let them be rolled up like any others."""
        with self._history._changing_state(Reading(), self._overlap) as intake:
            blocks, intake.state = intake.state.open, replace(intake.state, open=())
            for block in blocks:
                intake.hold(block.value)

    def _starts_as_in_format_1(self, file: files.File) -> bool:
        """Whether a file without times starts with baskets that a store of format 1 took in.

        That is known only by their hash, and not by a number of bytes from which to go on.
        """
        state = self._history._state
        if state.clock.timed or not file.record.length:
            return False
        read = partial(growth.read_prefix, state.kind, file.path, self.reading, file.record.length)
        return format1.by_baskets(state, read) is not None

    def _catch_up(self, file: files.File, name: str | None) -> ConsumedBytes:
        """Add the bytes of a file's record as an update would, and resume after them."""
        lenient = replace(self.reading, skip_bad=True)
        with self._history._changing_state(lenient, self._overlap) as intake:
            files.add_file(intake, file)
        self._comparison = self._new_comparison()
        return self.resume(file.path, name)

    def _new_comparison(self) -> InputComparison | None:
        return Intake(self._history._state, self.reading, self._overlap).comparison()

    def _replace(self, intake: Intake, extent: Interval) -> None:
        """Delete what is held in the time that the stream has newly reached."""
        old, new = self._replaced, hull(self._replaced, extent)
        sides = [(new.start, old.start), (old.end, new.end)] if old.start < old.end else [new]
        for side in map(Interval._make, sides):
            if side.start < side.end and len(intake.state.ledger.coverage(side).starts):
                intake.delete(side)
        self._replaced = new

    def _record(self, intake: Intake, content: ConsumedBytes, extent: Interval) -> None:
        """Replace the record of a file by one of all that has been consumed of it by now."""
        progress, state = self._progress[content.identity], intake.state
        progress.extent = hull(progress.extent, extent)
        if progress.extent != NO_TIME:
            record = content.record(*files.digests_of(self.reading, state))
            record = progress.ends.runs(state.kind, self.reading).noted_in(record)
            record = record.covering(progress.extent)
            intake.state = files.with_records(state, [record], progress.record_ids)
            progress.record_ids = [id_of(record)]
