"""The loop that reads a source, reports on it, and commits it."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from driftmine.core.arrays import plain
from driftmine.core.clock import LAST_TICK, SECOND, Interval
from driftmine.live.decode import Decoder
from driftmine.live.feeds import Feed
from driftmine.live.keepers import Keeper
from driftmine.live.report import Occasion, Report, Reporter
from driftmine.live.schedule import Schedule
from driftmine.live.source import Lines, Source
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
    """Between two reads, the source's position and the feed's contents agree exactly."""

    def __init__(
        self,
        source: Source,
        decoder: Decoder,
        feed: Feed[Any],
        schedule: Schedule,
        reporter: Reporter,
        keeper: Keeper[Any] | None,
    ) -> None:
        self._source, self._decoder, self._feed = source, decoder, feed
        self._schedule, self._reporter, self._keeper = schedule, reporter, keeper
        self._newest: dict[int, int] = {}  # the newest time in each lane
        self._now: int | None = None if feed.clock.timed else 0  # the stream's time
        self._oldest = LAST_TICK  # of the rows that this run has read
        self._shown: Interval | None = None  # the last period reported, if nothing has come since
        self._is_resumed = False
        self.late_rows = 0
        self._start()

    @property
    def bad_rows(self) -> int:
        """How many rows this run has skipped."""
        return self._decoder.bad_rows

    def run(self, audience: Audience, stopping: Callable[[], bool]) -> None:
        """Until the source ends, the audience leaves, or `stopping` says so."""
        source, decoder, every = self._source, self._decoder, self._schedule.every.longest
        silence = every / SECOND if self._feed.clock.timed else min(every, _LONGEST_SILENCE)
        idle_at: float | None = time.monotonic() + silence
        preview = Chore(lambda: audience.show(self._so_far("preview")), pause=0.5)
        commit = Chore(self._commit, pause=0.25)
        commit.wanted, is_last = self._source.key is not None, False
        while not is_last:
            is_last = (stopping() or audience.has_left()) and not decoder.expects_more
            if batch := source.read() or decoder.rest():
                for lines in batch:
                    self._take(lines)
                idle_at = time.monotonic() + silence
                preview.wanted, commit.wanted = audience.is_live, True
            is_last |= source.ended and not decoder.is_holding
            commit.wanted |= self._report_periods(audience, stopping)
            if not batch and idle_at is not None and time.monotonic() >= idle_at:
                commit.wanted |= self._report_periods(audience, stopping, patient=False)
                audience.show(self._so_far("idle"))
                idle_at = None
            commit.offer()
            preview.offer()
        self._finish(audience, stopping)

    def _start(self) -> None:
        """Go on where the store stopped."""
        notes = self._keeper.notes if self._keeper else {}
        place = notes.get("sources", {}).get(self._source.key)
        self._source.start(place and place["position"])
        if place:
            self._decoder.resume(place["decoder"])
        if self._keeper:
            self._is_resumed = place is not None
            continues = self._keeper.is_same_reading and notes.get("due") is not None
            if continues:
                self._schedule.resume(notes["due"], notes["reported"])
            self._keeper.restore(self._schedule.horizon if continues else None)
            self._now = notes["now"] if continues and self._is_resumed else self._now

    def _take(self, lines: Lines) -> None:
        rows, schedule = self._decoder.rows(lines), self._schedule
        if not len(rows.frame):
            return
        oldest = self._feed.position
        if rows.clock.timed:
            times = plain(rows.frame[TIME], np.int64)
            oldest, newest = int(times.min()), int(times.max())
            if not (self._newest or self._is_resumed) and oldest < schedule.horizon:
                schedule.restart()  # another source, of an earlier time than the store's last
                self._feed.parts.clear()
            self._newest[lines.lane] = max(newest, self._newest.get(lines.lane, newest))
            self.late_rows += int(np.count_nonzero(times < schedule.reported))
        self._oldest, self._shown = min(self._oldest, oldest), None
        self._feed.add(rows)

    def _report_periods(
        self, audience: Audience, stopping: Callable[[], bool], *, patient: bool = True
    ) -> bool:
        """Report each period that the stream has passed, and say whether there was one."""
        feed, schedule, source = self._feed, self._schedule, self._source
        if (time_now := source.stream_time(self._newest)) is not None:
            self._now = time_now if self._now is None else max(self._now, time_now)
        self._hold_back()
        if (now := self._now) is None:
            return False
        if schedule.due is None and self._oldest < LAST_TICK:
            schedule.begin(min(self._oldest, feed.first_from(-LAST_TICK)))
        due = schedule.due
        is_due = due is not None and (now >= due or not feed.clock.timed)
        feed.advance(now, needed=is_due and (self._shown is None or not patient))
        if not is_due:
            return False
        settled = feed.settled(now, behind=patient and source.behind)
        settled -= schedule.grace if patient else 0
        if audience.is_live:
            schedule.skip_to(settled)
        for interval in schedule.pending(settled, feed.first_from):
            audience.show(self._report("period", interval))
            self._shown = interval
            if stopping() or audience.has_left():
                break
        feed.forget(schedule.horizon)
        return schedule.due != due

    def _hold_back(self) -> None:
        """Let the slowest lanes catch up, once too much has piled up from the others."""
        ahead = set()
        if self._newest and self._source.behind:
            now = -LAST_TICK if self._now is None else self._now
            if self._feed.count_from(now + 1) > _MOST_AHEAD:
                ahead = {lane for lane, newest in self._newest.items() if newest > now}
        self._source.hold_back(ahead)

    def _finish(self, audience: Audience, stopping: Callable[[], bool]) -> None:
        if self._source.ended and not (self._keeper and self._source.key):
            self._feed.finish()
        self._report_periods(audience, stopping, patient=False)
        self._commit()
        if self._source.ended:
            self._decoder.finish()
        if not audience.has_left() and (audience.is_live or self._unshown()):
            audience.show(self._so_far("end"))

    def _unshown(self) -> bool:
        return self._shown is None or self._shown != self._latest()

    def _latest(self) -> Interval | None:
        now = max(self._newest.values(), default=None) if self._now is None else self._now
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
        if self._keeper is None or self._decoder.is_holding:
            return
        source, schedule = self._source, self._schedule
        if self._now is not None:
            self._feed.advance(self._now, needed=True)
        places = dict(self._keeper.notes.get("sources", {}))
        if source.key:
            places[source.key] = {"position": source.position, "decoder": self._decoder.state}
        notes = {"due": schedule.due, "reported": schedule.reported, "now": self._now}
        self._keeper.commit(notes | {"sources": places}, schedule.horizon)
