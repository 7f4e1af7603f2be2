"""Which intervals are reported, and when."""

from collections.abc import Callable, Iterator

import numpy as np

from driftmine.core.clock import LAST_TICK, Clock, Duration, Interval

_LONGEST_LULL = 10  # periods without a change that are still reported one by one
_MICROSECOND = 1000  # the resolution at which a report states its interval


class Schedule:
    """A report is due at the end of each period of `every`, aligned to the clock."""

    def __init__(self, clock: Clock, every: Duration, last: Duration, grace: int = 0) -> None:
        self.clock, self.every, self.last = clock, every, last
        self.grace = grace  # the ticks for which a report waits for rows that are out of order
        self.due: int | None = None  # the end of the next report's interval
        self.reported = -LAST_TICK  # periods before this have been reported, or passed over

    def begin(self, oldest: int) -> None:
        """Start with the period of the oldest data, which may change until the first report."""
        self.due = self._period_end(oldest)

    def resume(self, due: int, reported: int) -> None:
        """Go on from an earlier run, whose periods may have had another length."""
        self.due, self.reported = self._period_end(due - 1), reported

    def restart(self) -> None:
        """Wait for a new `begin`."""
        self.due, self.reported = None, -LAST_TICK

    def ending_at(self, end: int) -> Interval:
        """The interval of a report. If it is a period, it is as long as the calendar makes that."""
        if self.last == self.every:
            return Interval(self._period_start(end - 1), end)
        return Interval(self.clock.before(end, self.last), end)

    def through(self, newest: int) -> Interval:
        """The interval of a report that does not wait for its period to end."""
        step = _MICROSECOND if self.clock.timed else 1
        return self.ending_at(newest - newest % step + step)

    def before(self, interval: Interval) -> Interval:
        """What the changes of an interval are measured against."""
        return self.ending_at(interval.start)

    @property
    def horizon(self) -> int:
        """No report to come looks further back."""
        if self.due is None:
            return -LAST_TICK
        return self.before(self.ending_at(self.due - self.every.longest)).start

    def pending(self, now: int, first_from: Callable[[int], int]) -> Iterator[Interval]:
        """The intervals that have ended by `now`. `first_from` finds the next time with data."""
        while self.due is not None and self.due <= now:
            interval = self.ending_at(self.due)
            stay = first_from(interval.start) - interval.start  # until the oldest data leaves
            stay //= 2 if self.last.months else 1  # months differ in length, so close in on it
            change = min(first_from(interval.end), interval.end + stay, now)
            is_lull = change - interval.end > _LONGEST_LULL * self.every.longest
            self.reported = self._period_start(change) if is_lull else self.due
            self.due = self._period_end(self.reported)
            yield interval

    def skip_to(self, now: int) -> None:
        """Pass over all but the last of the intervals that have ended by `now`."""
        if self.due is not None:
            self.due = max(self.due, self._period_start(now))

    def _period_start(self, tick: int) -> int:
        return int(self.clock.floor(np.array([tick]), self.every)[0])

    def _period_end(self, tick: int) -> int:
        return int(self.clock.ceiling(np.array([tick]), self.every)[0])
