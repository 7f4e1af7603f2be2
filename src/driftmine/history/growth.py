"""Finds which rows of a file are held already, where the history has consumed its first bytes.

If each row is a basket, those are simply the first so many. But the new bytes can also change what
the old ones gave: a basket gets more rows, or a last line that was half written is finished.

    consumed    7,bread  8,milk
    now         7,bread  8,milk  7,jam  9,tea      7 has changed, 8 is held, and 9 is new

So each basket or event gets a *number* that stays the same as the file grows, and the file's
baskets are compared with the earlier ones of the same numbers.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from driftmine.core.arrays import Flags, Ints
from driftmine.core.data import EventData
from driftmine.core.errors import held_warnings, quote
from driftmine.core.hashing import word_hashes
from driftmine.history import removal
from driftmine.history.cuts import arrivals
from driftmine.history.fingerprints import earlier_copies, fingerprints
from driftmine.history.intake import Intake
from driftmine.history.kind import Data, Kind
from driftmine.history.ledger import UNKNOWN, Record
from driftmine.read import Reading, Rows
from driftmine.read.sources import source_rows

Batches = Callable[[], Iterable[Data]]  # reads an input from its start

_MAX_KEPT = 2**27  # bytes of rows above which a file is read again, and not kept in memory


class Growth:
    """A file beside `old`, the record of its consumed bytes. `read` gives all of its rows.

    Making one brings the baskets that have changed up to date in the `intake`.
    """

    def __init__(
        self, intake: Intake, path: Path, old: Record, read: Batches, *, has_other_options: bool
    ) -> None:
        self._intake, self._kind, self._path, self.read = intake, intake.state.kind, path, read
        self._is_held: Callable[[Ints], Flags]  # says so of baskets or events, by their numbers
        reading = intake.reading
        # Whether the record's count of rows is that of the baskets in the file's first bytes.
        is_counted = self._kind.noun == "basket" and old.rows != UNKNOWN and not reading.weight
        is_counted = is_counted and not (old.bad_rows or old.mid_line or has_other_options)
        if not old.length:  # format 1 has recognised it by its baskets
            self._is_held = partial(np.greater_equal, old.old_last_row)
        elif is_counted and not has_multirow_baskets(reading):
            self._is_held = partial(np.greater, old.rows)
        else:
            self.read = cached_if_small(self._kind, read)
            held = self._unchanged_start(old) if is_counted else None
            held = self._revise(old) if held is None else held
            self._is_held = partial(np.isin, test_elements=held)

    def new_rows(self, batches: Iterable[Data]) -> Iterator[Data]:
        """The file's batches without the rows that are held, which are counted as skipped."""
        for batch, numbers in self._numbered(batches):
            new = batch.take(~self._is_held(numbers))
            self._intake.counts["skipped"] += batch.total - new.total
            yield new

    def held_rows(self) -> Iterator[Data]:
        """The other rows."""
        return (batch.take(self._is_held(numbers)) for batch, numbers in self._read_again())

    def _numbered(self, batches: Iterable[Data]) -> Iterator[tuple[Data, Ints]]:
        """Each batch, with the number of each basket or event: the row at which it starts.

        Events with times have no such row across batches, and are known by their content and by
        how many equal ones came before.
        """
        seen, tied = 0, np.zeros(0, np.uint64)  # the events at the last time, which may go on
        for batch in batches:
            if isinstance(batch, EventData) and batch.clock.timed:
                hashes = fingerprints(self._kind, batch)
                copies = earlier_copies(np.append(tied, hashes))[len(tied) :]
                yield batch, (hashes + copies.view(np.uint64)).view(np.int64)
                is_last = batch.times == batch.times[-1:]
                tied = np.append(tied, hashes) if is_last.all() else hashes[is_last]
            else:
                yield batch, arrivals(batch) + (seen if batch.arrival is None else 0)
            seen += len(batch)

    def _read_again(self) -> Iterator[tuple[Data, Ints]]:
        return self._numbered(_quietly(self.read))

    def _unchanged_start(self, old: Record) -> Ints | None:
        """The numbers of the baskets that are held and closed, if only open ones have changed.

        That shows without reading the consumed bytes again, provided that their baskets are all
        held and are the only ones in their time. The open ones are continued as by any input.
        """
        state = self._intake.state
        if self._intake.overlap not in (None, "skip") or state.windows.spans.overlaps(old.extent):
            return None
        closed, held = state.rows(old.extent, state.blocks), state.held(old.extent)
        if not closed or sum(map(len, held)) != old.rows:
            return None
        columns = [(fingerprints(self._kind, b), b.times, own) for b, own in self._read_again()]
        if len(columns) > 1 and self._intake.reading.gap is not None:
            return None  # the first batch would close the open visits that a later one continues
        hashes, times, numbers = map(np.concatenate, zip(*columns, strict=True))
        held_times = np.sort(np.concatenate([part.times for part in held]), kind="stable")
        if state.clock.timed and not np.array_equal(times[: old.rows], held_times):
            return None
        ours, theirs = np.sort(fingerprints(self._kind, closed)), np.sort(hashes[: len(closed)])
        return numbers[: len(closed)] if np.array_equal(ours, theirs) else None

    def _revise(self, old: Record) -> Ints:
        """Replace the baskets that have changed, and return the numbers of all that are held.

        Reading the consumed bytes again shows what was added then.
        """
        kind, reading, held = self._kind, self._intake.reading, []

        def versions(batch: Data, numbers: Ints) -> Ints:
            hashes = fingerprints(kind, batch)
            if reading.gap is not None and batch.clock.timed:  # a visit can grow in time alone
                hashes = word_hashes(hashes + batch.last_times.view(np.uint64))
            return word_hashes(hashes + numbers.view(np.uint64)).view(np.int64)

        prefix = cached_if_small(kind, partial(read_prefix, kind, self._path, reading, old.length))
        now = np.concatenate([versions(*each) for each in self._read_again()])
        for batch, numbers in self._numbered(prefix()):
            held.append(numbers)
            if (is_changed := ~np.isin(versions(batch, numbers), now)).any():
                self._replace(batch.take(is_changed), numbers[is_changed])
        return np.concatenate(held)

    def _replace(self, old: Data, old_numbers: Ints) -> None:
        """Put the baskets that now have some numbers in the place of those that had them."""
        intake, lost = self._intake, 0
        intake.state, found, times = removal.take_out(intake.state, old)
        order = old_numbers[found].argsort()
        found_numbers, times = old_numbers[found][order], times[found][order]
        for batch, numbers in self._read_again():
            batch = replace(batch, arrival=numbers)
            lost += intake.complete(batch.take(np.isin(numbers, old_numbers[~found])))
            new = batch.take(np.isin(numbers, found_numbers))
            if not new.clock.timed:
                new = replace(new, times=times[found_numbers.searchsorted(new.arrival)])
            intake.counts.update(completed=new.total, skipped=-new.total)
            intake.place(new, batch)
        if isinstance(old, EventData) and old.clock.timed:  # a changed one has another number
            lost = int((~found & intake.state.windows.spans.holds(old.times)).sum())
        if lost:
            intake.ask(
                f"{quote(self._path, 200)} has more rows for {self._kind.amount(lost)} that can no "
                "longer be changed, such as those that are rolled up."
            )


def has_multirow_baskets(reading: Reading) -> bool:
    """Whether a basket may have several rows."""
    return bool(reading.basket or reading.groups_by_time)


def with_row_hashes(reading: Reading) -> Reading:
    """The reading for a file. Rows that have no key of their own are known by their hash."""
    return replace(reading, hash_rows=not has_multirow_baskets(reading))


def read_prefix(kind: Kind, path: Path, reading: Reading, length: int) -> Iterator[Data]:
    """The rows that a file's first bytes gave when they were consumed."""
    return _quietly(partial(kind.read, [path], _of_prefix(path, with_row_hashes(reading), length)))


def rows_of_prefix(kind: Kind, path: Path, reading: Reading, length: int) -> Iterator[Rows]:
    """The canonical rows of a file's first bytes, in the order of the file."""
    again, events = _of_prefix(path, reading, length), kind.noun == "event"
    return _quietly(partial(source_rows, [path], again, events=events, stream=True))


def cached_if_small(kind: Kind, read: Batches) -> Batches:
    """The same input, read only once if it is small enough to keep."""
    batches, size = [], 0
    for batch in read():
        if (size := size + kind.memory(batch)) > _MAX_KEPT:
            return read
        batches.append(batch)
    return lambda: batches


def _of_prefix(path: Path, reading: Reading, length: int) -> Reading:
    return replace(reading, byte_limits={path: length}, skip_bad=True)


def _quietly(read: Batches) -> Iterator[Data]:
    """Read an input again, without the warnings that it has already drawn."""
    with held_warnings():
        batch = next(batches := iter(read()), None)
    while batch is not None:
        yield batch
        with held_warnings():
            batch = next(batches, None)
