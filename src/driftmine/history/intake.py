"""One change to a history: add the rows of an input that are new, and count the rest."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from driftmine.core.arrays import Flags
from driftmine.core.clock import LAST_TICK, NO_TIME, TICKS, Interval, hull
from driftmine.core.errors import option
from driftmine.frames import check_clock
from driftmine.history import removal, upkeep
from driftmine.history.cuts import LONGEST_PAUSE, Grouping, Twins, arrivals
from driftmine.history.grouped import check_groups
from driftmine.history.kind import Data, row_extent
from driftmine.history.overlap import InputComparison, Overlap, OverlapError, refusal
from driftmine.history.state import State
from driftmine.read import Reading

# Rows are not rolled up until an update ends or has added this many bytes, so that its files can
# be compared with each other.
_MAX_UNSETTLED = 2**26


class Update(NamedTuple):
    """What became of the baskets or events of an update."""

    added: int = 0
    skipped: int = 0  # the history had them already
    completed: int = 0  # it had a part of them, where an earlier input was cut
    expired: int = 0  # older than the frame keeps
    bad_rows: int = 0
    removed: int = 0  # held before, and now replaced or deleted
    ahead: int = 0  # how many are set aside in all, because their times are far ahead
    late: int = 0  # events that `watch` left out, because their time is rolled up


class Intake:
    """Builds the next state of a history. The state that it started from is never touched."""

    def __init__(self, state: State, reading: Reading, overlap: Overlap | None = None) -> None:
        self.state, self.reading, self.overlap = state, reading, overlap
        self.counts: Counter[str] = Counter()  # by the fields of `Update`
        self.options: dict[str, Any] = {}  # the reading options, as a history remembers them
        self.other_options = False  # whether the options give other labels than the last did
        self.drops_late = False  # whether events that come too late are counted, not refused
        self.resumed = NO_TIME  # the time of what a stream's files had brought before
        self._unsettled = 0
        self._last_row = -1  # of the input so far

    @property
    def update(self) -> Update:
        """What has become of the input so far."""
        return Update(**self.counts, ahead=upkeep.count_ahead(self.state))

    @property
    def grouping(self) -> Grouping | None:
        """What makes rows one basket, under the clock of the rows that are held."""
        return Grouping.of(self.reading, self.state.clock)

    def finish(self) -> None:
        """Bring the state back to its frame and its budget."""
        self.state, self._unsettled = upkeep.settle(self.state), 0

    def ask(self, seen: str) -> None:
        """Refuse the input for what was `seen`, unless `overlap` has said what to do with it."""
        if self.overlap is None:
            raise refusal(seen, self.state.kind)

    def comparison(self) -> InputComparison | None:
        """Return an `InputComparison` of the next input with the present state.

        It is `None` if the history is empty, or if `overlap` says to add or replace without
        comparing.
        """
        if self.overlap in ("add", "replace") or self.state.empty:
            return None
        skip, other_options = self.overlap == "skip", self.other_options
        return InputComparison(self.state, self.reading, skip=skip, other_options=other_options)

    def add_rows(self, batches: Iterable[Data], *, compare: bool = False) -> None:
        """Add rows from memory or a pipe. Without keys, they are compared only if so asked."""
        compare = compare or self.grouping is not None or self.overlap == "skip"
        self.cover(self.add_input(batches, self.comparison() if compare else None))

    def cover(self, extent: Interval) -> None:
        """Note in the ledger the time covered by an input that has no file record."""
        ledger, clock = self.state.ledger, self.state.clock
        if extent.start < extent.end:
            identified = ledger.identified or self.grouping is not None
            ledger = ledger.covering([extent]) if clock.timed else ledger
            self.state = replace(self.state, ledger=replace(ledger, identified=identified))

    def add_input(self, batches: Iterable[Data], comparison: InputComparison | None) -> Interval:
        """Add a whole input, and return the times of its rows or the positions that they took."""
        extent, first, self._last_row = NO_TIME, self.state.extent.end, -1
        for batch in batches:
            self.add_batch(batch, comparison)
            extent = hull(extent, row_extent(batch))
        if comparison:
            comparison.check()
        return extent if self.state.clock.timed else Interval(first, self.state.extent.end)

    def add_batch(
        self, batch: Data, comparison: InputComparison | None, *, is_open: bool | None = None
    ) -> None:
        """Add what is new in some rows.

        A stream says whether its baskets are open, and always continues those that are. For any
        other input, the baskets at its end stay open.
        """
        self.counts["bad_rows"] += batch.bad_rows
        if not len(batch := self.without_expired(batch)):
            return
        grouping = Grouping.of(self.reading, batch.clock)
        batch = whole = replace(batch, arrival=arrivals(batch)) if grouping else batch
        parts: list[Data] = []
        if grouping:
            batch, parts = self._continue_open(grouping, batch, comparison, is_open is not None)
        offered, (batch, united) = batch, self.sift(batch, comparison)
        if is_open and grouping and len(batch) < len(offered) and batch.clock.timed:
            # A stream offers its open baskets again, so those that it repeats must be open too.
            repeats = offered.take(~np.isin(offered.arrival, batch.arrival))
            self.state, found, _ = removal.take_out(self.state, repeats)
            united.append(repeats.take(found))
        batch = self.without_late(batch)
        self.counts["added"] += batch.total
        if not batch.clock.timed:
            batch = replace(batch, times=self.state.extent.end + np.arange(len(batch)))
        self.state = upkeep.advance_time(self.state, batch)
        for part in filter(len, [*parts, *united, batch]):
            flags = self._reopen(part, whole) if is_open is None else np.full(len(part), is_open)
            self.hold(part, flags)

    def check(self, data: Data) -> None:
        """Refuse rows that do not go together with those that are held."""
        if not self.state.empty:
            check_clock(self.state.clock, data.clock, self.state.kind.noun)
        check_groups(self.state, data)
        self.state.kind.check_rows(self.state, data)

    def without_expired(self, batch: Data) -> Data:
        """The rows of a batch that the frame would keep."""
        if not len(batch):
            return batch
        self.check(batch)
        if not batch.clock.timed or (start := self.state.kept_from) is None:
            return batch
        kept = batch.during(Interval(start, LAST_TICK))
        self.counts["expired"] += batch.total - kept.total
        return kept

    def without_late(self, batch: Data) -> Data:
        """The rows that could change no rolled-up count. Others are refused, or else counted."""
        closed = self.state.windows.closed
        if not batch.clock.timed or not closed.overlaps(row_extent(batch)):
            return batch
        count = int((late := closed.holds(batch.times)).sum())
        if count and not (self.drops_late or self.overlap == "skip"):
            raise OverlapError(
                f"The input has {self.state.kind.amount(count)}, the first at "
                f"{batch.clock.moment(int(batch.times[late.argmax()]))}, that could change counts "
                f"which are rolled up. Nothing was changed. Pass {option('overlap', 'skip')} to "
                "leave them out, or delete their windows and add all of that time again, in one "
                f"update with {option('overlap', 'add')}."
            )
        self.counts["skipped" if self.overlap == "skip" else "late"] += count
        return batch.take(~late)

    def sift(self, batch: Data, comparison: InputComparison | None) -> tuple[Data, list[Data]]:
        """The new rows of a batch, and the whole baskets that take the place of cut ones."""
        if comparison is None or not len(batch):
            return batch, []
        new, cut = comparison.sift(batch)
        kept = batch if new.all() else batch.take(new)
        self.counts["skipped"] += batch.total - kept.total
        return kept, self._unite(*cut) if cut else []

    def hold(self, data: Data, stays_open: Flags | None = None) -> None:
        """Put rows into the state as they are, at the times or positions that they have."""
        if stays_open is not None and stays_open.any():
            self.state = upkeep.add_rows(self.state, data.take(stays_open), is_open=True)
            data = data.take(~stays_open)
        self.state = upkeep.add_rows(self.state, data)
        self._unsettled += self.state.kind.memory(data)
        if self._unsettled > _MAX_UNSETTLED:
            self.finish()

    def place(self, data: Data, batch: Data) -> None:
        """Add `data`, which is some rows of `batch`, without comparing it with what is held.

        `batch` is the end of an input, and decides which baskets stay open. The rows keep the times
        or positions that they have.
        """
        self.state.kind.check_rows(self.state, data)
        self.state = upkeep.advance_time(self.state, data)
        self.hold(data, self._reopen(data, batch) if len(data) else None)

    def complete(self, baskets: Data) -> int:
        """Unite some baskets with their held parts. Return how many have no held part."""
        grouping, state = self.grouping, self.state
        start = int(baskets.times[0]) if baskets and baskets.clock.timed else state.extent.start
        held = baskets and state.rows(Interval(start - state.longest_basket, LAST_TICK))
        if not (twins := grouping and held and grouping.twins(held, baskets)):
            return len(baskets)
        is_visit = twins.grouping.by == "gap"
        # A visit that gains no item may still end later, which decides what can continue it.
        for united in self._unite(twins, twins.gains | (twins.new.end > twins.held.end) & is_visit):
            self.hold(united)
        return int((twins.of_new < 0).sum())

    def delete(self, interval: Interval) -> None:
        """Remove all the rows of an interval."""
        before, self.state = self.state.total, removal.delete(self.state, interval)
        self.counts["removed"] += before - self.state.total

    def continuable(
        self, grouping: Grouping, extent: Interval, *, is_stream: bool = False
    ) -> list[Data]:
        """Return the held baskets that an input may continue, which are normally the open ones.

        With `overlap="add"`, new rows join any held bucket of their time, open or not.
        """
        if self.overlap == "add" and grouping.by == "bucket":
            return self.state.held(extent)
        is_other_data = self.overlap in ("add", "replace") and not is_stream
        state, parts = self.state, [] if is_other_data else [b.value for b in self.state.open]
        if state.clock.timed and self.overlap in (None, "skip") and self.resumed != NO_TIME:
            # Another input may have closed the last basket of a file that the stream resumes.
            start = extent.start - max(grouping.gap + state.longest_basket, TICKS["m"])
            if start < self.resumed.end:
                parts += state.held(Interval(start, self.resumed.end), state.blocks + state.edges)
        return parts

    def _continue_open(
        self, grouping: Grouping, batch: Data, comparison: InputComparison | None, is_stream: bool
    ) -> tuple[Data, list[Data]]:
        """The batch without the baskets that continue open ones, and those baskets whole."""
        parts = self.continuable(grouping, row_extent(batch), is_stream=is_stream)
        if not parts:
            return batch, []
        held, until = batch.concat(parts), LAST_TICK
        if is_stream and grouping.by == "key" and batch.clock.timed:  # a key may be used again
            until = row_extent(held).end + LONGEST_PAUSE
        if not (twins := grouping.twins(held, batch, until)):
            return batch, []
        pairs = twins.continuations() | is_stream
        old, new = twins.members(pairs)
        if comparison and old.any():
            comparison.continues(held.take(old), batch.take(new))
        skipped, united = self.counts["skipped"], self._unite(twins, pairs)
        self.counts["skipped"] = skipped + (0 if is_stream else int((pairs & ~twins.gains).sum()))
        if united and grouping.by == "gap" and not is_stream:
            united = self._with_bridged(grouping, united[0])
        return batch.take(~new), united

    def _with_bridged(self, grouping: Grouping, visits: Data) -> list[Data]:
        """Some visits, each united with the closed ones that a late row has joined it to."""
        state, (start, end) = self.state, row_extent(visits)
        near = Interval(start - grouping.gap - state.longest_basket, end + grouping.gap)
        held = len(visits) and state.rows(near, state.blocks)
        if not (twins := held and grouping.twins(held, visits)):
            return [visits]
        self.state, *_ = removal.take_out(state, held.take(twins.of_held >= 0))
        return [visits.take(twins.of_new < 0), twins.unite_all()]

    def _unite(self, twins: Twins, pairs: Flags) -> list[Data]:
        """Take the held baskets of some pairs out of the state, and return the united ones."""
        old = twins.members(pairs)[0]
        if not old.any():
            return []
        self.state, found, _ = removal.take_out(self.state, twins.held_baskets.take(old))
        is_rolled_up = np.isin(np.arange(len(pairs)), twins.of_held[old][~found])
        if (is_rolled_up & twins.gains).any():
            self.ask("The input has more items for a basket that is rolled up.")
        pairs = pairs & ~is_rolled_up
        completed = int((pairs & twins.gains).sum())
        self.counts.update(completed=completed, skipped=-completed)
        return [twins.unite(pairs)]

    def _reopen(self, part: Data, batch: Data) -> Flags | None:
        """Which baskets stay open now that the input ends with `batch`. Earlier ones are closed."""
        if (grouping := self.grouping) is None:
            return None
        stays_open = grouping.still_open(part, batch)
        if grouping.by == "key":
            stays_open &= arrivals(part) > self._last_row
            self._last_row = int(arrivals(part).max(initial=self._last_row, where=stays_open))
        if stays_open.any():
            blocks, self.state = self.state.open, replace(self.state, open=())
            for old in (block.value for block in blocks):
                self.hold(old, None if grouping.by == "key" else grouping.still_open(old, batch))
        return stays_open
