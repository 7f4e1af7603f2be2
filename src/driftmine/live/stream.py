"""The state of a monitored stream: its time, its recent rows, its schedule and its alerts."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from driftmine.core.arrays import Ints, plain
from driftmine.core.clock import LAST_TICK, SECOND, Clock, Interval
from driftmine.core.data import BasketData, EventData
from driftmine.core.errors import AheadWarning, warn
from driftmine.core.readable import moment_text
from driftmine.core.stream_time import NEVER, Held, StreamTime, TimePolicy, in_order_of_arrival
from driftmine.history.cuts import LONGEST_PAUSE
from driftmine.live.alerts import Alerts
from driftmine.live.grouping import OpenBaskets
from driftmine.live.recent import RecentBaskets, RecentEvents, Times
from driftmine.live.report import REPORTED_COUNTS, Occasion, Report, RowCounts
from driftmine.live.reporter import Reporter
from driftmine.live.reuse import ReusedView, ReusingTimeline
from driftmine.live.schedule import Schedule
from driftmine.live.settings import Settings
from driftmine.models.access import BasketsOn, Data, EventsOn
from driftmine.read import TIME, Reading, Rows, baskets_of, events_of


class Stream:
    """Takes rows in any order, and makes each report once the stream's time has passed it.

    Rows that are ahead of the stream's time are held like any others. No report covers them
    until time reaches them. Without times, a basket's or an event's time is its position.
    """

    def __init__(
        self,
        settings: Settings,
        reading: Reading,
        clock: Clock,
        *,
        events: bool,
        archive: Data | None = None,
    ) -> None:
        self.settings, self.clock, self.events = settings, clock, events
        self.reading = replace(reading, skip_bad=True)
        self.counts = RowCounts()
        self.position = 0  # of the next basket or event, where there are no times
        self.unsaved: list[Any] | None = None  # a checkpointer collects the new batches here
        # The first rows after a restart may be from another time, or from a file that repeats
        # some of the recent rows. If they are older than this tick, the stream starts afresh.
        self.start_over_before = NEVER
        self.watermark = LAST_TICK  # some lane of the source may still give rows from this time on
        self.open: OpenBaskets | None = None
        if reading.basket or reading.groups_by_time:
            self.open = OpenBaskets(self.reading, clock, settings.linger)
        longest = max(settings.last.longest, settings.every.longest)
        self._policy = TimePolicy(min(2 * longest, LAST_TICK), settings.every.longest)
        self._archive = archive if settings.alert_offset else None
        self._has_warned = False
        self._start_over()

    def _start_over(self) -> None:
        """Forget the stream's time, and all that depends on it."""
        settings = self.settings
        slide = settings.every.longest / settings.last.longest
        self.recent: Any = RecentEvents(slide) if self.events else RecentBaskets()
        self._views: dict[Interval, ReusedView] = {}  # of the last report, if no row has come since
        self.schedule = Schedule(self.clock, settings.every, settings.last)
        self.alerts = Alerts(settings, self.clock, "episode" if self.events else "items")
        self._reporter = Reporter(settings, self.schedule, self.alerts, self._archive)
        self._time = StreamTime()
        self._last_reported: Interval | None = None  # if no row has come since

    @property
    def now(self) -> int:
        """The stream's time: that of its newest row that is not ahead."""
        return self._time.now if self.clock.timed else self.position

    @property
    def state(self) -> dict[str, Any]:
        """A JSON value for `resume`. It does not include any rows."""
        return {
            "due": self.schedule.due,
            "reported": self.schedule.reported,
            "now": self._time.now,
            "run": self._time.run,
            "alerts": self.alerts.state,
        }

    def resume(self, state: Mapping[str, Any]) -> None:
        """Go on from an earlier run. Whatever the state lacks starts afresh."""
        if state.get("now") is not None:
            self._time = StreamTime(state["now"], tuple(state.get("run", ())))
        if state.get("due") is not None:
            self.schedule.resume(min(state["due"] - 1, self.now), state["reported"])
        if state.get("alerts"):
            self.alerts.resume(state["alerts"])

    def times(self) -> Times:
        """The times of the recent rows and the open baskets."""
        open_baskets = self._open_baskets()
        return Times(self.recent.times() + ([open_baskets.times] if open_baskets else []))

    def horizon(self, *, with_alerts: bool = True) -> int:
        """No report to come needs a row from before this tick."""
        interval = self.schedule.earliest_interval()
        if interval is None and self.now == NEVER:
            return -LAST_TICK
        interval = interval or self.schedule.through(self.now - self.settings.every.longest)
        return self._reporter.horizon(interval, Times(self.recent.times()), with_alerts=with_alerts)

    def add(self, rows: Rows | BasketData | EventData, waited: float = 0) -> Ints:
        """Take the next rows, for which the source has `waited` so many seconds.

        Returns their times in order of arrival.
        """
        if isinstance(rows, Rows) and self.open is None:
            rows = (events_of if self.events else baskets_of)(rows, self.reading)
        size = row_count(rows)
        if not (size and self.clock.timed):
            times = np.arange(size) + self.position
        elif isinstance(rows, Rows):
            times = plain(rows.frame[TIME], np.int64)
        else:
            times = in_order_of_arrival(rows.times, rows.arrival)
        if not size:
            return times
        previous_now = self.now
        self._advance(times, waited)
        if isinstance(rows, Rows):
            assert self.open is not None
            reached = min(int(times.min()), self.now, self.watermark)
            if self.clock.timed and reached - previous_now > LONGEST_PAUSE:
                self._keep(self.open.close(reached))  # so that their keys can be used again
            self.open.add(rows.frame)
        else:
            self._keep(rows)
        self.counts.rows += size
        self._last_reported, self._views = None, {}
        return times

    def close_baskets(self) -> None:
        """Close the open baskets that no more rows are expected for."""
        if self.open is not None:
            self._keep(self.open.close(min(self.now, self.watermark)))

    def end(self) -> None:
        """No more rows will ever come: close all baskets, and follow the rows that came last."""
        self._time = StreamTime(max(self._time.run, default=self._time.now))
        if self.open is not None:
            self._keep(self.open.close(None))

    def due_reports(self, *, wait: bool = True, in_backlog: bool = False) -> Iterator[Report]:
        """The reports on the periods that are over.

        Args:
            wait: Whether to wait out the `grace`.
            in_backlog: Whether more rows are at hand, so that reports can wait for open baskets.
        """
        schedule, now = self.schedule, min(self.now, self.watermark)
        if schedule.due is None or (self.clock.timed and now < schedule.due):
            return
        if self._last_reported is None:
            self.close_baskets()
        complete = self._complete_until(now, in_backlog=wait and in_backlog)
        complete -= self.settings.grace.longest if wait else 0
        for interval in schedule.pending(complete, self.times().first_from):
            self._last_reported = interval
            yield self._report("period", interval)

    def report_so_far(self, occasion: Occasion) -> Report:
        """A report on the interval that ends with the newest row."""
        return self._report(occasion, self._interval_so_far())

    @property
    def is_fully_reported(self) -> bool:
        """Whether a report so far would only repeat the last one."""
        return self._last_reported is not None and self._last_reported == self._interval_so_far()

    def expire(self) -> None:
        """Forget the rows that no report to come needs."""
        if self.open is not None and self.open.is_crowded:
            self.close_baskets()
        if self._archive is None or not self.unsaved:  # a baseline may need them from the archive
            self.recent.expire(self.horizon())

    def take_unsaved(self) -> Any:
        """The baskets or events since the last call, if there are any, as one batch."""
        batches, self.unsaved = self.unsaved or [], []
        return batches[0].concat(batches) if batches else None

    def count_ahead(self) -> None:
        """Count the rows that are set aside, and say so the first time that there are any."""
        if not self.clock.timed:
            return
        times = self.times()
        self.counts.ahead_rows = times.count_from(self.now + 1)
        if self.counts.ahead_rows > len(self._time.run) and not self._has_warned:
            self._has_warned = True
            ahead = moment_text(self.clock.moment(times.first_from(self.now + 1)))
            warn(
                f"A row has the time {ahead}, far ahead of the others. Is a clock wrong? Such rows "
                "are set aside until the stream's time reaches them, and counted in ahead_rows.",
                AheadWarning,
            )

    def _advance(self, times: Ints, waited: float) -> None:
        """Move the stream's time and its schedule for rows that are about to be added."""
        oldest = int(times.min())
        if self.clock.timed and oldest < self.start_over_before:
            self._start_over()
        self.start_over_before = NEVER
        self.schedule.begin(self.open.start_of(oldest) if self.open else oldest)
        if not self.clock.timed:
            return
        self.counts.late_rows += int(np.count_nonzero(times < self.schedule.reported))
        jump = int(times[0]) - self.now
        if self._policy.margin < jump <= waited * SECOND + self._policy.margin:
            self._time = StreamTime(int(times[0]))  # the wall clock has moved on as far
        self._time = self._policy.advance(self._time, times, lambda: Held(self.times().merged()))

    def _keep(self, data: Any) -> None:
        """Add finished baskets or events to the recent ones."""
        if data is not None and len(data):
            self.recent.append(data := self._positioned(data))
            if self.unsaved is not None:
                self.unsaved.append(data)
            self.position += len(data)

    def _positioned(self, data: Any) -> Any:
        """Without times a batch counts its positions from 0, so move it to the stream's end."""
        return data if self.clock.timed else replace(data, times=data.times + self.position)

    def _open_baskets(self) -> BasketData | None:
        baskets = self.open.baskets if self.open else None
        return self._positioned(baskets) if baskets else None

    def _newest(self, now: int) -> int | None:
        """The latest time that a report can show. A bucket shows the time at which it began."""
        newest = self.times().last_until(now if self.clock.timed else LAST_TICK)
        is_exact = self.open is not None and self.reading.gap is None
        return now if self.clock.timed and newest is not None and not is_exact else newest

    def _complete_until(self, now: int, *, in_backlog: bool) -> int:
        """The time before which no more baskets or events are expected to begin, or to grow."""
        if self.open is None:
            return now if self.clock.timed else self.position
        newest, baskets = self._newest(now), self._open_baskets()
        if newest is None:
            return NEVER
        if not in_backlog or baskets is None:
            return newest
        first_open = int(baskets.times[0])
        if not self.clock.timed:
            return first_open
        return min(newest, max(first_open, now - 4 * self.open.lifetime))

    def _interval_so_far(self) -> Interval | None:
        newest = self._newest(self.now)
        return None if newest is None else self.schedule.through(newest)

    def _queries(self, interval: Interval) -> Data | None:
        """The public queries on the recent rows of an interval, if there are any."""
        if (rows := self.recent.timeline(interval, self._open_baskets())) is None:
            return None
        return (EventsOn if self.events else BasketsOn)(
            ReusingTimeline(rows, self._views), self.reading
        )

    def _report(self, occasion: Occasion, interval: Interval | None) -> Report:
        self.count_ahead()
        fields = {name: getattr(self.counts, name) for name in REPORTED_COUNTS}
        if interval is not None:
            start = interval.start if self.clock.timed else max(interval.start, 0)
            fields |= {"start": self.clock.moment(start), "end": self.clock.moment(interval.end)}
            fields |= self._reporter.answers(occasion, interval, self.times(), self._queries)
            self._views = {key: view for key, view in self._views.items() if key == interval}
        alerts = self.alerts.firing() if occasion == "preview" else self.alerts.listing()
        return Report(occasion=occasion, alerts=alerts, **fields)


def row_count(rows: Rows | BasketData | EventData) -> int:
    """How many rows, baskets or events there are."""
    return len(rows.frame if isinstance(rows, Rows) else rows)
