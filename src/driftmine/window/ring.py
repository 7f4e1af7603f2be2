"""The rows of a window, in order of time, with a queue of rows for each event and each key.

Rows are appended to buffers with room to spare, and expire by moving `first`. When the room runs
out the rows are packed at the start again, and labels that no row holds are forgotten. So the rows
are always one slice, the work per event is constant on average, and memory follows the window.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakSet

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftmine.core.arrays import Codes, Flags, Ints, Scalar
from driftmine.window.dictionary import Dictionary, Values
from driftmine.window.queues import Queues

_SPARE = 1024  # rows and labels that are not worth a repacking
_MOST_SPARE = 16_384  # more rows, so that a small window is not repacked for every batch


class Rows(NamedTuple):
    """Events on their way into or out of a ring, in order of time."""

    times: Ints
    events: Values
    keys: Values | None = None

    def cut(self, rows: slice) -> "Rows":
        """Some of the rows."""
        keys = None if self.keys is None else self.keys[rows]
        return Rows(self.times[rows], self.events[rows], keys)


class Coded(NamedTuple):
    """Rows in a ring's own codes, each key's in order of time. Without keys, all have key 0."""

    times: Ints
    events: Codes
    keys: Codes

    @classmethod
    def concat(cls, parts: Sequence["Coded"]) -> "Coded":
        """The rows of one part after another."""
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def where(self, flags: Flags) -> "Coded":
        """The rows that are flagged."""
        return Coded._make(column[flags] for column in self)


@dataclass(eq=False)
class Mark:
    """What a ring held once: its rows from `first` to `stop`, then some that have since moved."""

    first: int
    stop: int
    moved: list[Coded] = field(default_factory=list)  # the newest first


class Column:
    """The events of the rows, or their keys."""

    def __init__(self, labels: pl.Series) -> None:
        self.dictionary = Dictionary(labels.clear())
        self.codes = np.empty(0, np.int32)
        self.queues = Queues(0)

    def put(self, row: int, codes: Codes) -> None:
        """Hold these codes from `row` on, after all that is held."""
        self.codes[row : row + len(codes)] = codes
        self.queues.push(codes, row, len(self.dictionary))

    def repack(self, rows: slice, capacity: int) -> None:
        """Move the rows held to the start of the buffer."""
        codes, kept = self.codes[rows], np.arange(len(self.dictionary))
        if len(kept) > _SPARE:
            is_held = self.queues.lengths(slice(len(kept))) > 0
            if 2 * np.count_nonzero(is_held) < len(kept):
                kept, codes = kept[is_held], (np.cumsum(is_held, dtype=np.int32) - 1)[codes]
                self.dictionary = Dictionary(self.dictionary.labels(kept))
        self.queues = self.queues.repacked(kept, rows.start, capacity)
        self.codes = _at_start(self.codes, codes, capacity)

    def values(self, rows: slice) -> Values:
        """A copy of these rows, with a dictionary of their own."""
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Values(self.dictionary.labels(used), codes.astype(np.int32))


class Ring:
    """Holds rows `first` to `end` of its buffers. Row 0 is row `origin` of the whole stream."""

    def __init__(self, like: Rows, origin: int = 0) -> None:
        self.events = Column(like.events.labels)
        self.keys = None if like.keys is None else Column(like.keys.labels)
        self.times = np.empty(0, np.int64)
        self.origin, self.first, self.end = origin, 0, 0
        self.settled = origin  # no row of the stream before this one has changed since it was set
        self._marks: WeakSet[Mark] = WeakSet()
        self.columns = [column for column in (self.events, self.keys) if column is not None]

    def __len__(self) -> int:
        return self.end - self.first

    @property
    def held(self) -> slice:
        """The rows of the buffers that are in the window."""
        return slice(self.first, self.end)

    def rows(self, rows: slice) -> Rows:
        """A copy of some rows."""
        return Rows(self.times[rows].copy(), *(column.values(rows) for column in self.columns))

    def coded(self, rows: slice | Ints) -> Coded:
        """Some rows. Those that have expired can be read until the next repacking."""
        events = self.events.codes[rows]
        keys = np.zeros_like(events) if self.keys is None else self.keys.codes[rows]
        return Coded(self.times[rows], events, keys)

    def mark(self) -> Mark:
        """Note what is held now. The mark lasts until the next repacking."""
        self._marks.add(mark := Mark(self.first, self.end))
        return mark

    def make_room_for_marks(self) -> None:
        """Repack now if it is due soon."""
        if len(self.times) - self.end < len(self) // 2:
            self._repack(2 * len(self) + _SPARE)

    def changes(self, mark: Mark) -> float:
        """How many rows have left, come or moved since a mark; infinite if it has lapsed."""
        if mark not in self._marks or mark.stop < self.first:
            return math.inf
        return self.first - mark.first + self.end - mark.stop

    def place(self, tick: int) -> int:
        """How many of the rows held come before a new one with this time."""
        if not len(self) or self.times[self.end - 1] <= tick:
            return len(self)
        return int(self.times[self.held].searchsorted(tick, "right"))

    def slide(self, leaving: int, new: Rows) -> None:
        """Drop the `leaving` oldest rows, and merge in new ones, each after those of its time."""
        count = len(new.times)
        self.expire(leaving)
        self._make_room(count)
        start = self.first + self.place(new.times[0]) if count else self.end
        columns = [
            column.dictionary.encode(values)
            for column, values in zip(self.columns, new[1:], strict=False)
            if values is not None
        ]
        times = new.times
        if start < self.end:
            displaced = slice(start, self.end)
            times = np.concatenate([self.times[displaced], times])
            order = times.argsort(kind="stable")
            times = times[order]
            columns = [
                np.concatenate([column.codes[displaced], codes])[order]
                for column, codes in zip(self.columns, columns, strict=True)
            ]
            self.take_back(start)
        self.end = start + len(times)
        self.times[start : self.end] = times
        for column, codes in zip(self.columns, columns, strict=True):
            column.put(start, codes)

    def expire(self, count: int) -> None:
        """Drop the oldest rows."""
        for column in self.columns:
            column.queues.pop_oldest(column.codes[self.first : self.first + count])
        self.first += count

    def take_back(self, start: int) -> None:
        """Drop the rows from `start` on."""
        for mark in self._marks:
            if start < mark.stop:
                mark.moved.append(self.coded(np.arange(start, mark.stop)))
                mark.stop = start
        for column in self.columns:
            column.queues.pop_newest(column.codes[start : self.end])
        self.end = start
        self.settled = min(self.settled, self.origin + start)

    def _make_room(self, arriving: int) -> None:
        """Leave room for two such batches, so that large ones do the repacking, not small ones."""
        capacity = 2 * (len(self) + arriving) + _SPARE + min(4 * arriving, _MOST_SPARE)
        if not self.end + 2 * arriving <= len(self.times) <= 4 * capacity:
            self._repack(capacity)

    def _repack(self, capacity: int) -> None:
        self._marks.clear()
        if capacity <= len(self.times) <= 2 * capacity:
            capacity = len(self.times)
        rows, staying = self.held, len(self)
        for column in self.columns:
            column.repack(rows, capacity)
        self.times = _at_start(self.times, self.times[rows], capacity)
        self.origin, self.first, self.end = self.origin + rows.start, 0, staying


def _at_start(buffer: NDArray[Scalar], values: NDArray[Scalar], size: int) -> NDArray[Scalar]:
    """A buffer of this size that starts with some values; the same one if it can be."""
    if len(buffer) != size:
        buffer = np.empty(size, buffer.dtype)
    buffer[: len(values)] = values
    return buffer
