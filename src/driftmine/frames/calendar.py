"""The default frame: nothing rolls up until space runs out, then the oldest data does."""

from dataclasses import dataclass

import numpy as np

from driftmine.core.arrays import Ints
from driftmine.core.clock import DAY, TICKS, Clock, Duration
from driftmine.frames.spans import Spans, distinct, periods

_TIMES = (
    Duration(TICKS["m"]),
    Duration(TICKS["h"]),
    Duration(DAY),
    Duration(0, 1),
    Duration(0, 12),
)
_POSITIONS = tuple(Duration(10**power) for power in range(1, 16))
_MOST_AT_ONCE = 64  # windows; more than any unit has of the next shorter one


@dataclass(frozen=True)
class Calendar:
    """Chooses among minutes, hours, days, months and years; or powers of ten of positions."""

    clock: Clock

    @property
    def _units(self) -> tuple[Duration, ...]:
        return _TIMES if self.clock.timed else _POSITIONS

    def first_windows(self, ticks: Ints) -> Spans:
        """Windows for most of the ascending ticks, in the shortest unit that needs only a few.

        The last period is left out unless it is the only one, for newer baskets may share it.
        """
        for unit in self._units:
            ticks = distinct(self.clock.floor(ticks, unit))
            if len(ticks) <= _MOST_AT_ONCE:
                break
        return periods(self.clock, ticks[: max(1, len(ticks) - 1)], [unit])

    def longer_window(self, windows: Spans, sizes: Ints, until: int, partial: bool) -> Spans | None:
        """The next period whose windows should become one; `None` if no period has two.

        It is the oldest of the unit that would take in the most bytes, so each unit keeps a like
        share of the space. A period must end by `until`, or if `partial` is cut short there.
        """
        best, most = None, 0
        unclaimed = np.ones(len(sizes), np.bool_)
        for unit in self._units:
            starts = self.clock.floor(windows.starts, unit)
            _, period, members = np.unique(starts, return_inverse=True, return_counts=True)
            shared = members[period] > 1
            if shared.any() and not partial:
                shared &= starts < self.clock.floor(np.array([until]), unit)
            if (size := int(sizes[shared & unclaimed].sum())) > most:
                best, most = (starts[shared][:1], unit), size
            unclaimed &= ~shared
        if best is None:
            return None
        end = self.clock.ceiling(*best)
        return Spans(best[0], end if end[0] <= until else windows.ends[-1:])
