"""Compares an input with the rows that a history holds, so that no row counts twice.

Users add the same file again, or exports whose times overlap. In the time that the input shares
with earlier inputs, two cases are clear. If the rows are equal, the input is a repeat, and they are
skipped. If no row and no basket key is in common, it is other data, such as another server's log,
and it is added. Anything else is refused, unless the option `overlap` says what is meant:

    held     input      result
    a b c    b c d      `b c` is a repeat, and `d` is added
    a b c    x y z      all are added, even at the same times
    a b c    a x c      refused: it may be a correction, or other data

Only exact evidence decides what is counted. Rows that merely look alike can cause a refusal, but
are never skipped for it. With `overlap="add"` or `"replace"`, `intake.py` makes no comparison.

A row is *held* if the history still has it as it came, and *rolled up* if only a summary is left,
with which nothing can be compared. *Twins* are a held basket and a new one that may be two parts of
the same basket (see `cuts.py`). Time is *covered* if it lies between the first and the last row of
an earlier input, as the history's ledger records.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal, NamedTuple, get_args
from weakref import WeakKeyDictionary

import numpy as np

from driftmine.core.arrays import Flags, Ints, Masks
from driftmine.core.clock import DAY, LAST_TICK, NO_TIME, SECOND, TICKS, Interval, hull
from driftmine.core.data import index_range
from driftmine.core.errors import DriftmineError, listing, option, quote
from driftmine.core.hashing import word_hashes
from driftmine.frames import NO_SPANS, Spans
from driftmine.history.cuts import Grouping, Twins
from driftmine.history.fingerprints import (
    FEW,
    count_runs,
    equal_rows,
    fingerprints,
    has_row_hash,
    is_excerpt,
    is_same_table,
    known_runs,
    match,
)
from driftmine.history.kind import Block, Data, Kind, row_extent
from driftmine.history.ledger import Record
from driftmine.history.state import State
from driftmine.read import Reading
from driftmine.read.names import FILE

Overlap = Literal["add", "skip", "replace"]

_ALIKE = 0.98  # the share of rows that must look alike for an input to be refused

# A cache of the sorted hashes of each block's basket keys, for input without times.
_sorted_keys: WeakKeyDictionary[Block, Masks] = WeakKeyDictionary()


class OverlapError(DriftmineError):
    """The input may repeat what is held, and only the caller can know."""


def refusal(seen: str, kind: Kind) -> OverlapError:
    """The error that says what was seen, and which value of `overlap` fits which situation."""
    return OverlapError(
        f"{seen} Nothing was changed. Pass {option('overlap', 'add')} if these are other "
        f"{kind.noun}s, such as another server's or shop's; {option('overlap', 'skip')} to keep "
        f"what is held and add only the rest; or {option('overlap', 'replace')} if the input is a "
        "correction."
    )


def checked_overlap(overlap: Any) -> Overlap | None:
    """The option `overlap`, if its value is valid."""
    if overlap is not None and not (isinstance(overlap, str) and overlap in get_args(Overlap)):
        choices = listing(get_args(Overlap))
        raise DriftmineError(f"{option('overlap')} must be one of {choices}, not {quote(overlap)}.")
    return overlap  # type: ignore[return-value]


class Sifted(NamedTuple):
    """The result of comparing one batch: which rows are new, and which continue held baskets."""

    new: Flags  # for each of its rows
    cut: tuple[Twins, Flags] | None = None  # twins, and which of them are two parts of one basket


class _HeldRows:
    """The rows that can be compared with an input, each with a note of what it has matched.

    A row is `FREE` until a row of the input equals it, and then `REPEATED`. It is `OWN` if it came
    from an earlier part of the same file, in which case it is left out of the comparison.
    """

    FREE, REPEATED, OWN = range(3)

    def __init__(self, state: State) -> None:
        # `edges` has copies of the rolled-up rows at both ends of the history.
        self.blocks, self._rows = state.blocks + state.open + state.edges, state.kind.rows
        self._notes: dict[Block, Any] = {}

    def gather(
        self, interval: Interval, up_to: int
    ) -> tuple[Data | None, Ints, Callable[..., None]]:
        """Collect an interval's rows whose note is at most `up_to`, in order of time.

        Returns the rows (`None` if there are none), their notes, and a function `note(flags,
        value)` that sets the notes of the flagged ones.
        """
        parts, chosen = [], []
        for block in (block for block in self.blocks if block.overlaps(interval)):
            data = self._rows(block)
            notes = self._notes.setdefault(block, np.zeros(len(data), np.int8))
            first, last = index_range(data.times, interval)
            if len(at := first + np.flatnonzero(notes[first:last] <= up_to)):
                parts.append(data.take(at))
                chosen.append((notes, at))
        if not parts:
            return None, np.zeros(0, np.int64), lambda *_: None
        order = np.concatenate([part.times for part in parts]).argsort(kind="stable")

        def note(flags: Flags, value: int) -> None:
            flags = flags[order.argsort()]  # back from the order of time to that of the blocks
            for notes, at in chosen:
                notes[at[flags[: len(at)]]], flags = value, flags[len(at) :]

        return parts[0].concat(parts), np.concatenate([n[at] for n, at in chosen])[order], note


class InputComparison:
    """One input, compared batch by batch with a state that does not change meanwhile.

    `sift` assumes that every row which equals a held one is a repeat. Whether that was justified
    shows only when the whole input has been seen, so `check` must be called before the result is
    kept.

    `skip` is set by `overlap="skip"`. `other_options` says that the reading options have changed,
    so that the same row would now give other labels. The evidence is tallied in `_seen`, and judged
    by `_doubt`:

        rows        all the rows of the input
        equal       those that equal a held row
        relabelled  those of `equal` that the column `file` would give other labels
        unhashed    those of `equal` of which only the time and the labels could be compared
        copies      those that equal another row of their batch, counted while few are `equal`
        extra       those that are new, though an earlier input covered their time
        rolled up   those in covered time that is rolled up, which cannot be compared
        clashing    baskets that have a held basket's key, and neither repeat nor continue it
        runs        without times: how often the rows of an earlier file recur in their order
        shared      new rows in covered time that were tested for looking like held ones
        held        the held rows that they were tested against
        alike       those of `shared` that have a held row's labels and, roughly, its time
    """

    def __init__(
        self, state: State, reading: Reading, *, skip: bool, other_options: bool = False
    ) -> None:
        self._state, self._grouping, self._skip = state, Grouping.of(reading, state.clock), skip
        self._other_options, self._names_file = other_options, reading.names(FILE)
        self._held = _HeldRows(state)
        self._own_records: set[int] = set()
        self._own_rows: list[Callable[[], Iterable[Data]]] = []
        self._seen: Counter[str] = Counter()
        self._first_seen: dict[str, int] = defaultdict(lambda: LAST_TICK)
        self._extent = NO_TIME  # of the input so far
        self._newest = -LAST_TICK  # the time of its last basket or event
        self._is_checked = True

    def resumes(
        self, old: Record, records: Collection[int], rows: Callable[[], Iterable[Data]]
    ) -> None:
        """Leave out of the comparison what an earlier part of the same file has brought.

        `old` is the ledger's record of that part, `records` has the ids of the records to ignore,
        and `rows` reads that part again.
        """
        self._own_records.update(records)
        self._extent = hull(self._extent, Interval(old.end - 1, old.end))
        self._own_rows.append(rows)  # they are read only if some row turns out to be held

    def continues(self, baskets: Data, rest: Data) -> None:
        """Leave out of the comparison some open baskets, of which the input has had the rest.

        A basket is open if an earlier input ended with it, so that it may yet get more items.
        """
        self._extent = hull(self._extent, row_extent(rest))
        if baskets.clock.timed and len(self.covered(row_extent(baskets)).starts):
            self._own_rows.append(lambda: [baskets])

    def covered(self, interval: Interval) -> Spans:
        """The time near an interval that other inputs have covered."""
        return self._state.ledger.coverage(interval, self._own_records)

    def sift(self, batch: Data) -> Sifted:
        """Tell the new rows of a batch, which has at least one row, from those that are held."""
        self._seen["rows"] += len(batch)
        if not batch.clock.timed:
            return Sifted(~self._repeats_without_times(batch))
        extent, times, reach = row_extent(batch), batch.times, self._reach(batch)
        self._extent, self._newest = hull(self._extent, extent), max(self._newest, int(times[-1]))
        near = Interval(max(extent.start - reach, -LAST_TICK), min(extent.end + reach, LAST_TICK))
        if not len((covered := self.covered(near)).starts):
            return Sifted(np.ones(len(batch), np.bool_))
        self._is_checked = False
        sifted = self._match(batch, near, covered)
        # Outside `interior`, the history keeps a copy of its rolled-up rows, so those can be
        # compared.
        is_shared, interior = sifted.new & covered.holds(times), self._state.interior
        # `spans` is the time that is rolled up.
        is_rolled = (
            self._state.windows.spans.holds(times) & (interior[0] <= times) & (times < interior[1])
        )
        if self._grouping and self._grouping.by != "bucket":
            # The input's first baskets may be the ends of some that began in rolled-up time.
            start = self._extent.start
            if self._state.windows.spans.overlaps(Interval(start - reach, start)):
                is_rolled |= (times <= start + reach) & ~np.isin(times, covered[1] - 1)
        self._count("rolled up", times, is_shared & is_rolled)
        if self._grouping is None:
            # An earlier export may have been cut among rows that share a time, so new rows at the
            # first or last tick that it covered are not held against the input.
            self._count("extra", times, is_shared & ~np.isin(times, [covered[0], covered[1] - 1]))
        if is_shared.any() and not (self._seen["equal"] or self._skip):
            self._count_alike(batch.take(is_shared), extent)
        return sifted._replace(new=sifted.new & ~(is_shared & is_rolled))

    def check(self, *, goes_on: bool = False) -> None:
        """Refuse the input unless all that was seen is exact evidence, or the caller said skip.

        `goes_on` says that the input is a stream, of which more may come.
        """
        if not (self._skip or self._is_checked) and (doubt := self._doubt(goes_on)):
            raise refusal(doubt, self._state.kind)
        self._is_checked = True

    def _doubt(self, goes_on: bool) -> str | None:
        """What makes the input neither a repeat nor other data, if anything does."""
        seen, amount = self._seen, self._state.kind.amount
        if seen["rolled up"]:
            return (
                f"The input has {self._described('rolled up')} in time that an earlier input "
                "covered. That time is rolled up, so they cannot be compared with it."
            )
        if seen["clashing"]:
            return (
                f"The input has {self._described('clashing')} with a key that is already held, and "
                "nothing shows that they are the same. (Parts of a table whose baskets are "
                "interleaved belong in one update.)"
            )
        if seen["runs"]:
            return "The input has no times, and repeats a stretch of the rows of an earlier file."
        if seen["relabelled"]:
            return f"The input has {amount(seen['relabelled'])} that another file had too."
        if seen["equal"]:
            missing, instants = self._missing(goes_on)
            # A few equal rows at a single time prove nothing if the input repeats its own rows too.
            may_be_chance = instants == 1 and seen["copies"] and seen["equal"] < FEW
            # Nor do equal labels at just the two ends of the shared time, where differences are
            # excused: other lines may well give the same labels.
            may_be_chance = may_be_chance or (instants <= 2 and seen["unhashed"] > 0)
            if missing or seen["extra"] or may_be_chance:
                return (
                    f"In the time that the input shares with the history, it has "
                    f"{amount(seen['equal'])} that the history has too, lacks {missing:,} that "
                    f"the history has, and has {seen['extra']:,} more."
                )
        elif seen["alike"] >= (FEW if self._grouping else min(FEW, seen["rows"])) and (
            self._other_options or seen["alike"] >= _ALIKE * max(seen["shared"], seen["held"])
        ):
            return (
                f"The input has {amount(seen['alike'])} that look like held ones. It may be the "
                "same data in another layout, or read with other options."
            )
        return None

    def _match(self, batch: Data, near: Interval, covered: Spans) -> Sifted:
        """Match a batch with the held rows near it. Without keys, each can be matched only once.

        The rows from earlier parts of the same file are read only once something matches. They are
        then noted as `OWN`, and the match is made again without them.
        """
        kind, grouping = self._state.kind, self._grouping
        held, _, note = self._held.gather(near, _HeldRows.REPEATED if grouping else _HeldRows.FREE)
        if held is None:
            return Sifted(np.ones(len(batch), np.bool_))
        equal, repeated = equal_rows(kind, batch, held, by_row=grouping is None)
        twins = grouping.twins(held.take(~repeated), batch.take(~equal)) if grouping else None
        if self._own_rows and (twins or equal.any()):
            while self._own_rows:
                for own in filter(len, self._own_rows.pop()()):
                    self._note_own(own)
            return self._match(batch, near, covered)
        self._seen["equal"] += int(equal.sum())
        if grouping is None:
            is_unhashed = np.append(equal & ~has_row_hash(batch), repeated & ~has_row_hash(held))
            self._seen["unhashed"] += int(is_unhashed.sum())
        if self._names_file and equal.any():
            has_same_labels = equal_rows(kind, batch, held, by_row=False)[0]
            self._seen["relabelled"] += max(int(equal.sum() - has_same_labels.sum()), 0)
        if equal.any() and self._seen["equal"] < FEW and not grouping:
            # The labels tell apart the events that one row has given.
            hashes = fingerprints(kind, batch, by_row=True) + kind.content_hashes(batch)
            self._seen["copies"] += len(hashes) - len(np.unique(hashes))
        new, cut = ~equal, None
        if twins:
            is_cut, is_clash = self._judge(twins, batch, covered)
            self._count("clashing", twins.new.start, is_clash)
            repeated[~repeated], is_twin = twins.members(is_cut | is_clash)
            new[~equal], cut = ~is_twin, (twins, is_cut)
        note(repeated, _HeldRows.REPEATED)
        return Sifted(new, cut)

    def _judge(self, twins: Twins, batch: Data, covered: Spans) -> tuple[Flags, Flags]:
        """Return which twins are one basket that the edge of an input has cut, and which conflict.

        Twins that are neither are separate baskets that use the same key at different times.
        """
        held, new, (start, end) = twins.held, twins.new, self._extent
        # A cut explains the difference if the held basket reaches outside this input's time, or if
        # the new one reaches further, into time that no earlier input covered.
        is_cut = (held.start < start) | (held.end >= end)
        is_cut |= (new.start < held.start) & ~covered.holds(new.start)
        is_cut |= (new.end > held.end) & ~covered.holds(new.end)
        if twins.grouping.by == "bucket":
            # All the rows of a bucket have its time, so a cut shows as a bucket at an input's edge.
            is_cut |= np.isin(held.start, [start, batch.times[-1], *covered.starts])
        if twins.grouping.by != "key":
            return is_cut, ~is_cut
        # A key may be used again, so the parts of a cut basket must also share some time.
        touches = twins.distance <= 0
        is_shared = (start <= held.start) & (held.start < end) & covered.holds(new.start)
        is_suspect = touches if self._skip else (twins.distance <= self._reach(batch)) | is_shared
        return is_cut & touches, is_suspect & ~(is_cut & touches)

    def _repeats_without_times(self, batch: Data) -> Flags:
        """Without times, equal keys or rows prove nothing. They are repeats only if so told."""
        state, repeats, self._is_checked = self._state, np.zeros(len(batch), np.bool_), False
        # Rows are compared by runs where there are no keys, or where some keys are rolled up.
        if self._grouping is None or state.windows:
            runs = known_runs(state.ledger, self._own_records)
            self._seen["runs"] += count_runs(state.kind, batch, runs)
        if batch.row_hashes is not None and self._seen["rows"] == len(batch):  # a file's first rows
            self._seen["runs"] += is_excerpt(state, batch, self._own_records)
            if is_same_table(state, batch, self._own_records):
                self._seen["runs"] += 1
                return np.ones(len(batch), np.bool_)
        if self._skip and self._seen["runs"] and state.windows:
            raise DriftmineError(
                "The input has no times and repeats rows of an earlier file, which may be rolled "
                f"up, so {option('overlap', 'skip')} cannot find them. Give only the new rows."
            )
        if self._grouping is None:
            return ~self._match(batch, state.extent, NO_SPANS).new if self._skip else repeats
        keys = self._grouping.identities(batch)
        for block in self._held.blocks:
            if (held := _sorted_keys.get(block)) is None:
                held = _sorted_keys[block] = np.sort(self._grouping.identities(block.value))
            # This is a binary search. The modulo wraps an index past the end, where no key is
            # equal.
            repeats |= held[held.searchsorted(keys) % len(held)] == keys
        self._count("clashing", batch.times, repeats)
        return repeats

    def _count_alike(self, shared: Data, extent: Interval) -> None:
        """Count the rows that have a held row's labels and time, as precisely as both give it."""
        unit = _resolution(shared.times)
        near = Interval(extent.start, extent.end - 1 + unit)
        held, _, _ = self._held.gather(near, _HeldRows.FREE)
        self._seen["shared"] += len(shared)
        if held is not None:
            unit, content = max(unit, _resolution(held.times)), self._state.kind.content_hashes
            new, old = (
                word_hashes((data.times // unit).view(np.uint64))
                + (np.uint64(0) if self._other_options else content(data, keys=False))
                for data in (shared, held)
            )
            self._seen.update(alike=int(match(new, old).sum()), held=len(held))

    def _missing(self, goes_on: bool) -> tuple[int, int]:
        """Return how many held rows the input lacks, and at how many times it repeats some.

        A repeat should have every held row in its time. But a part of a log may start or end among
        rows that share a time. So the rows before its first one and after its last one are excused,
        unless it looks like a correction: it has no new row, or starts or ends just where an
        earlier input did. With `bucket`, whose rows all have one time, they are always excused.
        """
        held, notes, _ = self._held.gather(self._extent, _HeldRows.REPEATED)
        if held is None or not len(repeats := np.flatnonzero(notes)):
            return 0, 0
        instants = len(np.unique(held.times[repeats]))
        is_expected = self._expected(held.times, repeats, instants, goes_on)
        return int((is_expected & (notes == _HeldRows.FREE)).sum()), instants

    def _expected(self, times: Ints, repeats: Ints, instants: int, goes_on: bool) -> Flags:
        """Which of the held rows at these times are not excused, as `_missing` describes."""
        start, end = self._extent
        if self._grouping is not None and self._grouping.by == "bucket":
            return np.asarray((start < times) & (times < self._newest))
        earlier = self._state.ledger.inputs(self._extent, self._own_records)
        is_part = goes_on or self._seen["rows"] > self._seen["equal"]
        if is_part and all(start != first for first, _ in earlier):
            start += 1
        if goes_on or (is_part and all(end != last for _, last in earlier)):
            end -= 1
        is_expected: Flags = (start <= times) & (times < end)
        # No row between two repeats is excused, and none at all if the repeats share one time.
        is_expected[slice(repeats[0], repeats[-1]) if instants > 1 else slice(None)] = True
        return is_expected

    def _reach(self, batch: Data) -> int:
        """How far apart two parts of one basket may be."""
        if self._grouping is None:
            return 0
        longest = max(int((batch.last_times - batch.times).max()), self._state.longest_basket)
        return self._grouping.gap + longest

    def _note_own(self, data: Data) -> None:
        """Note the held rows that equal these as `OWN`, which leaves them out of the comparison."""
        interval = row_extent(data) if data.clock.timed else self._state.extent
        held, _, note = self._held.gather(interval, _HeldRows.FREE)
        if held is not None:
            _, repeated = equal_rows(self._state.kind, data, held, by_row=not self._grouping)
            note(repeated, _HeldRows.OWN)

    def _count(self, what: str, times: Ints, rows: Flags) -> None:
        """Count some rows, and remember the time of the first for the message."""
        self._seen[what] += int(rows.sum())
        self._first_seen[what] = int(times.min(initial=self._first_seen[what], where=rows))

    def _described(self, what: str) -> str:
        clock, amount = self._state.clock, self._state.kind.amount(self._seen[what])
        first = self._first_seen[what]
        return f"{amount}, from {clock.moment(first)} on," if clock.timed else amount


def _resolution(times: Ints) -> int:
    """The longest of a day, a minute and a second of which all the times are whole multiples."""
    return next((unit for unit in (DAY, TICKS["m"], SECOND) if not (times % unit).any()), 1)
