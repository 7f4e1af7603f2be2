"""The label, key and time of one event, checked at a small cost for the usual types."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from math import floor, isfinite
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from driftmine.core.clock import DAY, LAST_TICK, SECOND, TICKS, Clock
from driftmine.core.errors import DriftmineError, quote
from driftmine.core.labels import from_values
from driftmine.core.query import is_number
from driftmine.read import Reading, read_events

_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)


def label(value: Any, what: str) -> Any:
    """An event or a key as a reader would keep it."""
    kept = value.item() if isinstance(value, np.generic) else value
    if isinstance(kept, str):
        if kept.strip():
            return kept.encode(errors="replace").decode()
    elif (isinstance(kept, int | float) and kept == kept) or not from_values([kept]).has_nulls():
        return kept
    raise DriftmineError(f"The {what} is missing: it is {quote(value)}.")


def column(labels: list[Any], name: str) -> pl.Series:
    """Labels, or tuples of them, as a column."""
    if type(labels[0]) is not tuple:
        return _series(labels).alias(name)
    fields = enumerate(zip(*labels, strict=True), 1)
    return pl.DataFrame({f"{name}_{i}": _series(list(f)) for i, f in fields}).to_struct(name)


def _series(labels: list[Any]) -> pl.Series:
    types = set(map(type, labels))
    is_plain = types == {str} or (types == {int} and max(max(labels), -min(labels)) < 2**63)
    series = pl.Series(labels) if is_plain else from_values(labels)
    return series.str.strip_chars() if series.dtype == pl.String else series


def read_time(time: Any, reading: Reading) -> tuple[int, Clock]:
    """The tick of any time that a table may hold, and the clock of such a table."""
    if not (is_number(time) or isinstance(time, str | date | np.datetime64)):
        raise DriftmineError(f"A time must be a datetime, a number or text, not {quote(time)}.")
    cell = np.array([time]) if isinstance(time, np.datetime64) else from_values([time])
    options = Reading(event=("event",), time=("time",), tz=reading.tz, time_unit=reading.time_unit)
    if isinstance(time, str):
        options = replace(options, time_format=reading.time_format)
    data = read_events(pl.DataFrame({"event": [0], "time": cell}), options, stream=True)
    return int(data.times[0]), data.clock


class Ticker:
    """Turns the times of a window's single events into ticks."""

    def __init__(self, clock: Clock, reading: Reading) -> None:
        self._reading = replace(reading, tz=reading.tz or clock.tz)
        self._zone = None if self._reading.tz == "UTC" else ZoneInfo(self._reading.tz or "UTC")
        unit = reading.time_unit or clock.unit
        self._per_unit = TICKS[unit] if unit else 0

    def tick(self, time: Any) -> int:
        """As `read_time`. A number is in the unit of the window's first times."""
        per_unit, ticks = self._per_unit, LAST_TICK
        if type(time) is int and per_unit:
            ticks = time * per_unit
        elif type(time) is float and per_unit:  # it means its shortest decimal spelling
            if per_unit == SECOND and 0.0 <= time < 4e9:
                if (microseconds := floor(time * 1e6 + 0.5)) / 1e6 == time:
                    return microseconds * 1000
                whole, step = floor(time), 100 if time >= 2.0**29 else 1
                return whole * SECOND + floor((time - whole) * 1e9 / step + 0.5) * step
            if isfinite(time):
                ticks = int(Decimal(repr(time)) * per_unit)
        elif type(time) is datetime:
            is_local = time.tzinfo is None and self._zone is not None
            moment = time.replace(tzinfo=self._zone) if is_local else time
            since = moment - (_UTC_EPOCH if moment.tzinfo else _EPOCH)
            ticks = since.days * DAY + since.seconds * SECOND + since.microseconds * 1000
        elif isinstance(time, np.integer | np.floating):
            return self.tick(time.item())
        elif type(time) is str and time[4:5] == "-" and not self._reading.time_format:
            with suppress(ValueError):
                if not time[26:27].isdigit():  # a datetime would lose the nanoseconds
                    return self.tick(datetime.fromisoformat(time))
        return ticks if abs(ticks) < LAST_TICK else read_time(time, self._reading)[0]
