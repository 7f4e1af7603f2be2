"""The label, key and time of one event, checked at a small cost for the usual types."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from driftmine.core.clock import LAST_TICK, SECOND, TICKS, Clock
from driftmine.core.errors import DriftmineError, quote
from driftmine.core.labels import from_values
from driftmine.core.query import is_number
from driftmine.read import Reading, read_events

_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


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
        kind = type(time)
        if kind is float and self._per_unit == SECOND and 0 <= time < 2**32:
            microseconds = round(time * 1e6)  # a float means its shortest decimal spelling
            if microseconds / 1e6 == time:
                return int(microseconds * 1000)
            whole, step = int(time), 100 if time >= 2**29 else 1
            return int(whole * SECOND + round((time - whole) * 1e9 / step) * step)
        if kind is int or kind is float:
            if self._per_unit and abs(ticks := time * self._per_unit) < LAST_TICK:
                return int(ticks if kind is int else Decimal(repr(time)) * self._per_unit)
        elif kind is datetime:
            if time.tzinfo is None and self._zone is not None:
                time = time.replace(tzinfo=self._zone)
            ticks = (time - (_UTC_EPOCH if time.tzinfo else _EPOCH)) // _MICROSECOND * 1000
            if abs(ticks) < LAST_TICK:
                return int(ticks)
        elif isinstance(time, np.integer | np.floating):
            return self.tick(time.item())
        elif kind is str and time[4:5] == "-" and not self._reading.time_format:
            with suppress(ValueError):
                if not time[26:27].isdigit():  # a datetime would lose the nanoseconds
                    return self.tick(datetime.fromisoformat(time))
        return read_time(time, self._reading)[0]
