"""The loop that reads a source, reports on it, and commits it."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from driftmine.core.arrays import plain
from driftmine.core.clock import LAST_TICK, SECOND, Interval
from driftmine.core.errors import option, warn
from driftmine.live.feeds import Feed
from driftmine.live.keepers import Keeper
from driftmine.live.reader import Batch, Reader
from driftmine.live.report import Occasion, Report, Reporter
from driftmine.live.schedule import Schedule
from driftmine.read import TIME

_LONGEST_SILENCE = 5.0  # seconds after which a source of positions is idle, at the latest
_MOST_AHEAD = 1_000_000  # baskets or events held from partitions that are ahead of the others


class Audience(Protocol):
    """Where reports go."""

    is_live: bool  # whether each report replaces the last, so that only the newest matters

    def show(self, report: Report) -> None:
        """Pass a report on."""

    def has_left(self) -> bool:
        """Whether nobody can see reports any more."""


class Chore:
    """Work that is wanted after each change, but must not take most of the time."""

    def __init__(self, work: Callable[[], None], pause: float) -> None:
        self.wanted = False
        self._work, self._pause, self._next = work, pause, 0.0

    def offer(self) -> None:
        """Do it, if it is wanted and has waited long enough."""
        if self.wanted and (started := time.monotonic()) >= self._next:
            self._work()
            self.wanted = False
            self._next = started + max(self._pause, 5 * (time.monotonic() - started))


class Watcher:
    """Between two batches, the source's place and the feed's contents agree exactly."""

    def __init__(
        self,
        reader: Reader,
        feed: Feed[Any],
        schedule: Schedule,
        reporter: Reporter,
        keeper: Keeper[Any] | None,
    ) -> None:
        self._reader, self._feed, self._keeper = reader, feed, keeper
        self._schedule, self._reporter = schedule, reporter
        self._batch = Batch()  # the last that was taken in
        self._now: int | None = None if feed.clock.timed else 0  # the stream's time
        self._oldest = LAST_TICK  # of the rows that this run has read
        self._shown: Interval | None = None  # the last period reported, if nothing has come since
        self.late_rows = 0
        notes = keeper.notes if keeper else {}
        reader.start(place := notes.get("sources", {}).get(reader.key))
        self._is_resumed = place is not None
        if keeper:
            if continues := keeper.is_same_reading and notes["due"] is not None:
                schedule.resume(notes["due"], notes["reported"])
            keeper.restore(schedule.horizon if continues else None)
            self._now = notes["now"] if continues and self._is_resumed else self._now

    @property
    def bad_rows(self) -> int:
        """How many rows this run has skipped."""
        return self._batch.bad_rows

    def run(self, audience: Audience, signalled: Callable[[], bool]) -> None:
        """Until the source ends, the audience leaves, or a signal has come."""

        def stopping() -> bool:
            return signalled() or audience.has_left()

        every = self._schedule.every.longest
        idle_after = every / SECOND if self._feed.clock.timed else min(every, _LONGEST_SILENCE)
        preview = Chore(lambda: audience.show(self._so_far("preview")), pause=0.5)
        commit = Chore(self._commit, pause=0.25)
        commit.wanted = self._reader.key is not None  # where a first run starts
        with closing(self._reader.batches(stopping)) as batches:
            for batch in batches:
                falls_idle = self._batch.silence < idle_after <= batch.silence and not batch.ended
                self._take(batch)
                if batch.rows:
                    preview.wanted, commit.wanted = audience.is_live, True
                commit.wanted |= self._report_periods(audience, stopping, patient=not falls_idle)
                self._feed.forget(self._schedule.horizon)
                if falls_idle:
                    preview.wanted = False
                    audience.show(self._so_far("idle"))
                commit.offer()
                preview.offer()
        self._finish(audience, stopping)

    def _take(self, batch: Batch) -> None:
        feed, schedule, self._batch = self._feed, self._schedule, batch
        for rows in (rows for rows in batch.rows if len(rows.frame)):
            oldest = feed.position
            if rows.clock.timed:
                times = plain(rows.frame[TIME], np.int64)
                oldest = int(times.min())
                if self._oldest == LAST_TICK and not self._is_resumed and oldest < schedule.horizon:
                    schedule.restart()  # another source, of an earlier time than the store's last
                    feed.parts.clear()
                self.late_rows += int(np.count_nonzero(times < schedule.reported))
            self._oldest, self._shown = min(self._oldest, oldest), None
            feed.add(rows)
        if batch.now is not None:
            self._now = batch.now if self._now is None else max(self._now, batch.now)
        ahead = feed.count_from(-LAST_TICK if self._now is None else self._now + 1)
        self._reader.is_crowded = batch.behind and ahead > _MOST_AHEAD

    def _report_periods(
        self, audience: Audience, stopping: Callable[[], bool], *, patient: bool
    ) -> bool:
        """Report each period that the stream has passed, and say whether there was one."""
        feed, schedule = self._feed, self._schedule
        if (now := self._now) is None:
            return False
        if schedule.reported == -LAST_TICK and self._oldest < LAST_TICK:
            schedule.begin(min(self._oldest, feed.first_from(-LAST_TICK)))
        due = schedule.due
        is_due = due is not None and (now >= due or not feed.clock.timed)
        feed.advance(now, needed=is_due and bool(self._batch.rows))
        if not is_due:
            return False
        settled = feed.settled(now, behind=patient and self._batch.behind)
        settled -= schedule.grace if patient else 0
        if audience.is_live:
            schedule.skip_to(settled)
        for interval in schedule.pending(settled, feed.first_from):
            audience.show(self._report("period", interval))
            self._shown = interval
            if stopping():
                break
        return schedule.due != due

    def _finish(self, audience: Audience, stopping: Callable[[], bool]) -> None:
        if self._batch.ended and not (self._keeper and self._reader.key):
            self._feed.finish()
        self._report_periods(audience, stopping, patient=False)
        self._commit()
        if self._keeper and self._keeper.withheld:
            warn(
                "Open baskets that are saved, but count only once a later run closes them: "
                f"{self._keeper.withheld:,}. A shorter {option('linger')} closes them sooner."
            )
        if self._batch.ended:
            self._reader.check_columns()
        is_repeat = self._shown is not None and self._shown == self._latest()
        if not audience.has_left() and (audience.is_live or not is_repeat):
            audience.show(self._so_far("end"))

    def _latest(self) -> Interval | None:
        now = self._batch.newest if self._now is None else self._now
        if now is None or self._feed.first_from(-LAST_TICK) == LAST_TICK:
            return None
        return self._schedule.through(self._feed.newest(now))

    def _so_far(self, occasion: Occasion) -> Report:
        return self._report(occasion, self._latest())

    def _report(self, occasion: Occasion, interval: Interval | None) -> Report:
        blank = Report(occasion, self.bad_rows, self.late_rows)
        if interval is None:
            return blank
        clock, before = self._feed.clock, self._schedule.before(interval)
        start = interval.start if clock.timed else max(interval.start, 0)
        blank = replace(blank, start=clock.moment(start), end=clock.moment(interval.end))
        data = self._feed.during(Interval(before.start, interval.end))
        return blank if data is None else self._reporter.report(blank, data, interval, before)

    def _commit(self) -> None:
        if self._keeper is None or self._batch.place is None:
            return
        key, schedule = self._reader.key, self._schedule
        if self._now is not None:
            self._feed.advance(self._now, needed=True)
        places = dict(self._keeper.notes.get("sources", {}))
        if key:
            places[key] = self._batch.place
        notes = {"due": schedule.due, "reported": schedule.reported, "now": self._now}
        self._keeper.commit(notes | {"sources": places}, schedule.horizon)
