"""The record of what a history has consumed, which `ingest` and `watch` share.

A file is known by its content: the length and SHA-256 hash of its decompressed bytes. So its
name and compression make no difference, and a file that has grown starts with a known prefix.
"""

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from driftmine.core.clock import LAST_TICK, Interval, hull
from driftmine.frames import Spans
from driftmine.history.pieces import SMALL, Piece, join_tail
from driftmine.read.files import open_decompressed

UNKNOWN = -1  # a number of rows that was not counted

_HEAD_BYTES = 4096
_MAX_SPANS = 64
_FEWEST_RECORDS = 16  # that are kept however small the budget is


class Record(NamedTuple):
    """The first `length` bytes of one file, and what they gave. Hashes are cut to 64 bits."""

    length: int
    digest: int  # the hash of those bytes
    head: int  # the hash of the first few, by which likely records are found; 0 if unknown
    options: int  # the hash of the reading options but `where` (see `files`); 0 if unknown
    where: int  # the hash of `where`; 0 if there was none
    start: int = 0  # the interval of the rows: their times, or their positions in the history
    end: int = 0
    rows: int = UNKNOWN
    bad_rows: int = 0
    mid_line: int = False  # whether the bytes end inside a line
    partial: int = False  # whether some of the rows were passed over, or have been deleted
    first_run: int = 0  # without times, the hashes of the first and last rows; see `fingerprints`
    last_run: int = 0
    old_last_row: int = 0  # three fields by which format 1 knew a file; see `format1`
    old_digest: int = 0
    old_tail: int = 0

    @property
    def extent(self) -> Interval:
        """The interval of the rows."""
        return Interval(self.start, self.end)

    def covering(self, interval: Interval) -> "Record":
        """The same record with an interval that holds this one too."""
        return self._replace(**hull(self.extent, interval)._asdict())

    def extended(self, later: "Record") -> "Record":
        """The record with the later rows of its file too."""
        return self.covering(later.extent)._replace(
            rows=self.rows + later.rows,
            bad_rows=self.bad_rows + later.bad_rows,
            first_run=self.first_run if self.rows else later.first_run,
            last_run=later.last_run if later.rows else self.last_run,
        )


RECORD = np.dtype([(name, "<i8") for name in Record._fields])
Records = NDArray[Any]
Page = Piece[Records]

_heads_of_page: WeakKeyDictionary[Page, frozenset[int]] = WeakKeyDictionary()  # a cache


def short_hash(data: bytes) -> int:
    """The first 64 bits of the SHA-256 hash."""
    return _first_word(sha256(data))


def record_ids(records: Records) -> NDArray[np.int64]:
    """Return an id for each record, from its bytes and the `where` that they were read with."""
    return np.asarray(records["digest"] ^ records["where"] ^ records["old_tail"])


def id_of(record: Record) -> int:
    """As `record_ids`, for one record."""
    return int(record_ids(as_array([record]))[0])


def as_array(records: Sequence[Record]) -> Records:
    """Records in the form in which the ledger holds them."""
    return np.array(list(records), RECORD)


class FileIdentity:
    """Stands for one file while it is read, whatever it is renamed to."""


class ConsumedBytes:
    """A running hash of a file's content, from its start."""

    def __init__(self, salt: bytes = b"") -> None:
        self.length, self.mid_line, self.partial = 0, False, False
        self.identity = FileIdentity()  # shared by copies
        self._hasher, self._top = sha256(salt), b""

    def copy(self) -> "ConsumedBytes":
        """A snapshot, which later bytes do not change."""
        snapshot = copy(self)
        snapshot._hasher = self._hasher.copy()
        return snapshot

    @property
    def digest(self) -> int:
        """The hash of the bytes so far."""
        return _first_word(self._hasher)

    @property
    def heads(self) -> list[int]:
        """The hashes of the first 1, 2, 4... bytes. The record of any prefix has one of them."""
        return _heads(self._top)

    def extend(self, data: bytes) -> None:
        """Consume the next bytes."""
        self._top += data[: _HEAD_BYTES - len(self._top)]
        self._hasher.update(data)
        self.length += len(data)
        self.mid_line = data[-1:] not in b"\r\n" if data else self.mid_line

    def read_to(self, file: Any, length: int = LAST_TICK) -> None:
        """Consume a stream's next bytes, until there are `length` in all or it ends."""
        while data := file.read(min(length - self.length, 2**20)):
            self.extend(data)

    def record(self, options: int, where: int) -> Record:
        """The record of these bytes, which says nothing yet about their rows."""
        head = self.heads[-1] if self.length else 0
        flags = {"mid_line": self.mid_line, "partial": self.partial}
        return Record(self.length, self.digest, head, options, where, **flags)


@dataclass(frozen=True, eq=False)
class Ledger:
    """The records of files, and the time that any other input has covered."""

    pages: tuple[Page, ...] = ()  # oldest first
    unrecorded: tuple[Interval, ...] = ()  # covered by input that has no record, or no longer has
    identified: bool = False  # whether any input was a file or had keys, and so could come again

    @property
    def records(self) -> Records:
        """All the records, oldest first."""
        return _concat([page.value for page in self.pages])

    @property
    def size(self) -> int:
        """The bytes of the records."""
        return sum(page.size for page in self.pages)

    def newest(self, count: int, ignoring: Collection[int] = ()) -> Records:
        """The last records, of which there are at most `count`, but for those of some ids."""
        totals = np.cumsum([page.total for page in reversed(self.pages)])
        pages = self.pages[-1 - int(totals.searchsorted(count)) :]
        records = _concat([page.value for page in pages])[-count:]
        return records[~np.isin(record_ids(records), list(ignoring))]

    def scan(self, path: Path, salt: bytes = b"") -> tuple[ConsumedBytes, Records]:
        """Hash a whole file, and find the records of the bytes that it starts with.

        `salt` is anything else that its rows depend on. Records with another salt are not found.
        """
        content, digests = ConsumedBytes(salt), []
        with open_decompressed(path) as file:
            top = file.read(_HEAD_BYTES)
            heads = [0, *_heads(top)]
            likely = _concat([page.value for page in self.pages if _has_any(page, heads)])
            likely = likely[np.isin(likely["head"], heads)]
            lengths, of_record = np.unique(likely["length"], return_inverse=True)
            for length in [*lengths.tolist(), LAST_TICK]:
                content.extend(top[content.length : length])
                content.read_to(file, max(length, content.length))
                digests.append(content.digest)
        return content, likely[np.array(digests)[of_record] == likely["digest"]]

    def inputs(self, interval: Interval, ignoring: Collection[int] = ()) -> list[tuple[int, int]]:
        """The start and end of each input near an interval, but for the records of some ids."""
        start, end = interval
        found: list[Any] = [one for one in self.unrecorded if one.start < end and start < one.end]
        for records in (page.value for page in self.pages if page.overlaps(interval)):
            near = records[_overlapping(records, interval)]
            near = near[~np.isin(record_ids(near), list(ignoring))] if ignoring else near
            found += near[["start", "end"]].tolist()
        return found

    def coverage(self, interval: Interval, ignoring: Collection[int] = ()) -> Spans:
        """The time that those `inputs` have covered."""
        return Spans.of(self.inputs(interval, ignoring))

    def with_records(self, records: Records, replacing: Collection[int] = ()) -> "Ledger":
        """The ledger with more records, and without those of some ids."""
        pages = list(self.pages)
        for position, page in enumerate(pages if replacing else ()):
            if (goes := np.isin(record_ids(page.value), list(replacing))).any():
                pages[position] = page_of(page.value[~goes])
        joined = tuple(page for page in pages if page.total)
        for first in range(0, len(records), step := SMALL // RECORD.itemsize):
            joined = join_tail([*joined, page_of(records[first : first + step])], _join, SMALL)
        return replace(self, pages=joined, identified=True)

    def covering(self, intervals: Sequence[Interval]) -> "Ledger":
        """The ledger with more time covered. Of too many gaps, the shortest count as covered."""
        old = self.unrecorded
        if len(intervals) == 1 and 0 < len(old) < _MAX_SPANS and old[-1].start <= intervals[0][0]:
            last, (start, end) = old[-1], intervals[0]  # a stream in order of time needs no sorting
            if last.end <= start:
                return replace(self, unrecorded=(*old, Interval(start, end)))
            return replace(self, unrecorded=(*old[:-1], Interval(last.start, max(last.end, end))))
        spans = Spans.of([*old, *intervals]).coarsened(_MAX_SPANS - _MAX_SPANS // 4)
        return replace(self, unrecorded=tuple(spans.intervals()))

    def without(self, interval: Interval) -> "Ledger":
        """The ledger once the rows of an interval are deleted, so that they can be added again."""
        records = self.records
        touched = _overlapping(records, interval)
        inside = (interval.start <= records["start"]) & (records["end"] <= interval.end)
        covered = Spans.of([*self.unrecorded, *records[touched][["start", "end"]].tolist()])
        records["partial"] |= touched
        records["start"][touched] = records["end"][touched] = 0
        ledger = Ledger().with_records(records[~(touched & inside)]) if touched.any() else self
        ledger = replace(ledger, unrecorded=(), identified=self.identified)
        return ledger.covering(covered.without(Spans.of([interval])).intervals())

    def partly_held(self, interval: Interval) -> "Ledger":
        """The ledger once some rows of an interval are gone, so that its files are read again."""
        records = self.records
        records["partial"] |= _overlapping(records, interval)
        return replace(self, pages=()).with_records(records) if len(records) else self

    def within(self, size: int) -> "Ledger":
        """Drop the oldest records if they take over `size` bytes. Their time stays covered."""
        if self.size <= max(size, _FEWEST_RECORDS * RECORD.itemsize):
            return self
        records, kept = self.records, max(size * 3 // 4 // RECORD.itemsize, _FEWEST_RECORDS)
        old, new = records[:-kept], records[-kept:]
        remaining = Spans.of(new[["start", "end"]].tolist())
        first, last = remaining.locate(old["start"]), remaining.locate(old["end"] - 1)
        lost = old[((first < 0) | (first != last)) & (old["start"] < old["end"])]
        return replace(self, pages=()).with_records(new).covering(lost[["start", "end"]].tolist())


def page_of(records: Records) -> Page:
    """A page with a copy of some records."""
    starts, ends = records["start"], records["end"]
    extent = Interval(int(starts.min(initial=LAST_TICK)), int(ends.max(initial=-LAST_TICK)))
    return Piece.of(records.copy(), records.nbytes, extent, len(records))


def _overlapping(records: Records, interval: Interval) -> NDArray[np.bool_]:
    """Which records have some time in an interval."""
    return np.asarray((records["start"] < interval.end) & (interval.start < records["end"]))


def _join(pages: Sequence[Page]) -> Page:
    return page_of(_concat([page.value for page in pages]))


def _concat(arrays: Sequence[Records]) -> Records:
    """Join arrays of records. They are viewed as integers, which NumPy joins much faster."""
    return np.concatenate([np.zeros(0, "<i8"), *(each.view("<i8") for each in arrays)]).view(RECORD)


def _heads(top: bytes) -> list[int]:
    return [short_hash(top[: 1 << bit]) for bit in range(len(top).bit_length())]


def _has_any(page: Page, heads: list[int]) -> bool:
    """Whether some record of a page has one of these heads."""
    if (own := _heads_of_page.get(page)) is None:
        own = _heads_of_page[page] = frozenset(page.value["head"].tolist())
    return not own.isdisjoint(heads)


def _first_word(hasher: Any) -> int:
    return int.from_bytes(hasher.digest()[:8], signed=True)
