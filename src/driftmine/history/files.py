"""Adds files to a history, without the bytes that it has consumed before.

A file's name usually makes no difference. But where the options name the column `file`, the path
is part of every row, and equal bytes under another path may be a renamed file or other data. The
lower half of a record's `options` then depends on the path too, so that this case can be refused.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from driftmine.core.clock import Interval, hull
from driftmine.core.errors import held_warnings, option, quote
from driftmine.history import format1, line_runs
from driftmine.history.fingerprints import EndRuns, known_runs
from driftmine.history.growth import (
    Batches,
    Growth,
    cached_if_small,
    has_multirow_baskets,
    read_prefix,
    with_row_hashes,
)
from driftmine.history.intake import Intake
from driftmine.history.kind import Data, Kind, row_extent
from driftmine.history.ledger import (
    UNKNOWN,
    Record,
    Records,
    as_array,
    id_of,
    record_ids,
    short_hash,
)
from driftmine.history.overlap import Overlap, OverlapError
from driftmine.history.state import State
from driftmine.read import Reading, tables
from driftmine.read.formats import FORMATS
from driftmine.read.names import FILE, find_column
from driftmine.read.partitions import partition_key

_PATH_BITS = 32
_NOT_DIGESTED = {"where", "skip_bad", "format", "encoding"}


class File(NamedTuple):
    """A file's bytes, and the records of the bytes that it starts with."""

    path: Path
    record: Record  # of all its bytes, with nothing yet about its rows
    heads: list[int]
    consumed: Record | None  # of the longest prefix whose rows are all held
    consumed_ids: list[int]  # of that record, and of those of shorter prefixes
    is_partly_held: bool  # whether more of it was read, but not all of those rows are held
    has_other_path: bool  # whether it was consumed under another, which its rows would show
    runs: EndRuns | None = None  # of its source rows, if `check_line_runs` has found them

    @classmethod
    def scan(cls, path: Path, reading: Reading, state: State, overlap: Overlap | None) -> "File":
        """Hash a file, and look it up in a state's ledger."""
        content, found = state.ledger.scan(path, partition_key(path, reading))
        record = content.record(*digests_of(reading, state))
        older = format1.by_stored_bytes(path, state.ledger, content.length, skip=overlap == "skip")
        found = np.concatenate([found, older])
        has_other_path = False
        if _has_path_in_rows(path, reading):
            plain = record.options  # as `watch` records them, which fits any path
            own = plain ^ short_hash(bytes(path.resolve())) % 2**_PATH_BITS
            record = record._replace(options=own)
            has_same_options = (found["options"] ^ plain) >> _PATH_BITS == 0
            here = ~has_same_options | np.isin(found["options"], [plain, own])
            has_other_path = _longest(found) > _longest(found[here])
            found["options"][has_same_options] = own
            found = found[here] if overlap in ("add", "replace") else found
        usable = found[(found["partial"] == 0) & np.isin(found["where"], [0, record.where])]
        is_alike = (usable["options"] == record.options) & (usable["where"] == record.where)
        best = usable[np.lexsort((usable["rows"], is_alike, usable["length"]))[-1:]].tolist()
        consumed = Record(*best[0]) if best else None
        is_partly_held = _longest(found) > (consumed.length if consumed else 0)
        ids = record_ids(usable).tolist()
        return cls(path, record, content.heads, consumed, ids, is_partly_held, has_other_path)

    @property
    def is_new(self) -> bool:
        """Whether none of its bytes has been read before."""
        return self.consumed is None and not self.is_partly_held

    @property
    def is_consumed(self) -> bool:
        """Whether all of its bytes have been consumed."""
        return self.consumed is not None and self.consumed.length == self.record.length

    @property
    def is_unchanged(self) -> bool:
        """Whether all of it has been consumed, and reading it again could give nothing more."""
        old = self.consumed
        is_counted = self.is_consumed and old is not None and old.rows != UNKNOWN
        return is_counted and not (self.has_other_options and old and old.bad_rows)

    @property
    def has_other_options(self) -> bool:
        """Whether its consumed bytes are known to have been read with other options."""
        old, new = self.consumed, self.record
        return old is not None and (old.options not in (0, new.options) or old.where != new.where)

    def finished_record(self, parts: Iterable[Record], positions: Interval) -> Record:
        """Its record, from those of its batches. Rows without times have these positions."""
        record = reduce(Record.extended, parts, self.record._replace(rows=0))
        record = record if self.runs is None else self.runs.noted_in(record)
        return record if record.start < record.end else record.covering(positions)

    def check(self, intake: Intake, name: str | None = None, *, is_stream: bool = False) -> None:
        """Refuse a file whose bytes do not show which of its rows are held."""
        name, old = name or quote(self.path, 200), self.consumed
        if self.has_other_path:
            intake.ask(f"{name} starts as another file did, and {FILE!r} tells them apart.")
        if self.is_partly_held and not intake.state.clock.timed:
            intake.ask(
                f"{name} has no times, and only some of its rows may be held: they were chosen "
                f"with another {option('where')}, others were deleted or passed over, or release "
                "0.1.0 watched a compressed file that starts alike."
            )
        is_whole = self.is_consumed and old is not None and not old.bad_rows
        if self.has_other_options and (is_stream or not is_whole):
            intake.ask(f"The start of {name} was taken in with other options.")

    def check_line_runs(self, intake: Intake) -> "File":
        """Refuse a file that repeats an end of an earlier one, where only its lines can show that.

        Returns the file with its own `runs`, if it needs them (see `line_runs.py`).
        """
        if not line_runs.are_needed(intake.reading):
            return self
        kind, known = intake.state.kind, known_runs(intake.state.ledger, self.consumed_ids)
        found = line_runs.scan(kind, self.path, intake.reading, self.record.length, known)
        if found and found.has_repeat and intake.overlap != "add":
            raise OverlapError(
                f"{quote(self.path, 200)} has no times, and repeats a stretch of the rows of an "
                "earlier file, which made other baskets there. Nothing was changed. Give only the "
                f"new rows, or pass {option('overlap', 'add')} if these are other rows."
            )
        return self._replace(runs=found.ends) if found else self


def digests_of(reading: Reading, state: State) -> tuple[int, int]:
    """The hash of the options that decide what a row becomes, and that of `where`."""
    options = {**reading.options(), "tz": reading.tz or state.settings.tz}
    decisive = {name: value for name, value in options.items() if name not in _NOT_DIGESTED}
    if any(reading.time == format.defaults.time for format in FORMATS):
        decisive.pop("time", None)  # it may be named or be left to the format
    where = short_hash(reading.where.encode()) if reading.where else 0
    return short_hash(json.dumps(decisive, sort_keys=True).encode()), where


def add_files(intake: Intake, paths: Sequence[Path]) -> None:
    """Add files in order.

    New ones are read as one source if a basket may run from one into the next, or if they are
    known to hold different events, which must be put in order of time before any are rolled up.
    """
    kind, reading, together = intake.state.kind, intake.reading, dict[Path, File]()
    are_other_events = kind.noun == "event" and intake.overlap == "add"
    are_one_source = len(paths) > 1 and (has_multirow_baskets(reading) or are_other_events)
    for path in paths:
        file = File.scan(path, reading, intake.state, intake.overlap)
        is_read_whole = file.is_new or (file.consumed is None and intake.state.clock.timed)
        is_joint = are_one_source and is_read_whole
        if not is_joint or format1.by_baskets(intake.state, _reader(intake, [file])):
            add_file(intake, file)
        else:
            file.check(intake)
            together[path] = file
    files, copies = _without_copies(intake, list(together.values()))
    if files:
        extent = intake.add_input(_reader(intake, files)(), intake.comparison())
        for file in files:
            batches = read_prefix(kind, file.path, reading, file.record.length)
            parts = [record_of_rows(kind, batch) for batch in batches]
            intake.state = with_records(intake.state, [file.finished_record(parts, extent)])
    for path in copies:
        add_file(intake, File.scan(path, reading, intake.state, intake.overlap))


def _without_copies(intake: Intake, files: list[File]) -> tuple[list[File], list[Path]]:
    """Set apart the files that start with all the bytes of an earlier one among them.

    That is needed for events, and where baskets are made by counting rows. Elsewhere, a row that
    comes twice joins the same basket twice, which changes nothing.
    """
    is_of_events = intake.state.kind.noun == "event"
    if not (is_of_events or line_runs.are_needed(intake.reading)):
        return files, []
    seen, others, copies = Intake(intake.state, intake.reading, intake.overlap), [], []
    for path in (file.path for file in files):
        if (file := File.scan(path, seen.reading, seen.state, seen.overlap)).consumed:
            copies.append(path)
            continue
        others.append(file := file.check_line_runs(seen))
        if is_of_events or file.runs is not None:
            seen.state = with_records(seen.state, [(file.runs or EndRuns()).noted_in(file.record)])
    return others, copies


def add_file(intake: Intake, file: File, read: Batches | None = None) -> None:
    """Add the rows of a file beyond its consumed bytes. `read` may give all of its rows."""
    file.check(intake)
    if file.consumed and file.is_unchanged:
        intake.counts["skipped"] += file.consumed.rows
        return
    file = file.check_line_runs(intake)
    kind, read = intake.state.kind, read or _reader(intake, [file])
    if file.consumed is None and format1.has_digests(intake.state.ledger):
        read = cached_if_small(kind, read)
        if found := format1.by_baskets(intake.state, read):
            file = file._replace(consumed=found, consumed_ids=[id_of(found)])
    old, parts = file.consumed, []

    def recorded(batches: Iterable[Data]) -> Iterator[Data]:
        for batch in batches:
            parts.append(record_of_rows(kind, batch))
            yield batch

    if old is None:
        extent = intake.add_input(recorded(read()), intake.comparison())
    else:
        growth = Growth(intake, file.path, old, read, has_other_options=file.has_other_options)
        if comparison := intake.comparison():
            comparison.resumes(old, file.consumed_ids, growth.held_rows)
        new_rows = growth.new_rows(recorded(growth.read()))
        extent = hull(intake.add_input(new_rows, comparison), old.extent)
    record = file.finished_record(parts, extent)
    intake.state = with_records(intake.state, [record], [id_of(record)] if file.is_consumed else [])


def with_records(state: State, records: Sequence[Record], replacing: Collection[int] = ()) -> State:
    """The state with the records of those files that had any rows, and without some ids."""
    if not len(array := as_array([record for record in records if record.rows])):
        return state
    return replace(state, ledger=state.ledger.with_records(array, replacing))


def record_of_rows(kind: Kind, batch: Data) -> Record:
    """What a record says about some rows, and nothing about their bytes."""
    record = Record(0, 0, 0, 0, 0, rows=batch.total, bad_rows=batch.bad_rows)
    if batch.clock.timed:
        return record.covering(row_extent(batch))
    return EndRuns().extended(kind, batch).noted_in(record) if len(batch) else record


def _longest(records: Records) -> int:
    return int(records["length"].max(initial=0))


def _has_path_in_rows(path: Path, reading: Reading) -> bool:
    """Whether the options name the column `file`, and the file has none of its own."""
    if not reading.names(FILE):
        return False
    with held_warnings():
        return find_column(FILE, next(tables([path], reading)).columns) is None


def _reader(intake: Intake, files: Sequence[File]) -> Batches:
    """Reads just the bytes that were hashed, even if a file has grown since."""
    limits = {file.path: file.record.length for file in files}
    reading = replace(with_row_hashes(intake.reading), byte_limits=limits)
    return partial(intake.state.kind.read, list(limits), reading)
