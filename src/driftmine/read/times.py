"""A column of times as ticks. What the whole column settles is kept for later batches."""

import re
import time
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from driftmine.core.clock import DAY, LAST_TICK, SECOND, TICKS, Clock, TimeUnit, unit_by_size
from driftmine.core.errors import DriftmineError, option, quote
from driftmine.core.labels import as_text
from driftmine.read.cells import blanked, by_runs, cleaned
from driftmine.read.dates import EITHER, format_of, parsed, respelled, scaled, ticks_of
from driftmine.read.names import spelled
from driftmine.read.numbers import NumberReader
from driftmine.read.options import Reading

_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # dates written as one number
_MOST_SHAPES = 200  # ways of writing a time that are tried in one batch


class UnsettledDates(DriftmineError):
    """No date so far says whether the day or the month comes first. A later one may."""


def latest_tick() -> int:
    """The last time that a stream accepts: a day past the wall clock."""
    return time.time_ns() + DAY


@dataclass
class TimeReader:
    """Reads the successive batches of one column of times."""

    reading: Reading
    stream: bool = False
    day_first: bool | None = None
    unit: TimeUnit | None = None  # set once the times are known to be numbers
    compact: str | None = None  # or this, if those numbers are dates
    written: bool = False  # or this, once they are known to be text
    numbers: NumberReader = field(default_factory=NumberReader)  # of the file's other columns too

    @property
    def clock(self) -> Clock:
        """What the ticks read so far mean."""
        return Clock(bool(self.reading.time), self._tz, self.reading.time_unit or self.unit)

    @property
    def _tz(self) -> str:
        return self.reading.tz or "UTC"

    def next_file(self) -> None:
        """Each file may have its own unit and decimal marks. Day or month first holds for all."""
        self.unit, self.compact, self.written = None, None, False
        self.numbers = NumberReader()

    def ticks(self, columns: list[pl.Series]) -> pl.Series:
        """Each row's tick, or null where it has no readable time."""
        cells = joined(columns)
        is_quick = cells.dtype.is_temporal() and self._tz == "UTC"
        return self._ticks(cells) if is_quick else by_runs(cells, self._ticks)

    def moments(self, cells: pl.Series) -> pl.Series:
        """Any column as datetimes in the zone, for `where`. It need not be the `time`."""
        name = spelled(cells.name)
        is_own = (name,) == self.reading.time
        other = replace(self.reading, time=(name,), time_format=None, time_unit=None)
        try:
            ticks = (self if is_own else TimeReader(other, False, self.day_first)).ticks([cells])
        except UnsettledDates:
            if is_own:
                raise
            raise DriftmineError(
                f"{option('where')} cannot tell whether the day or the month comes first in "
                f"{quote(name)}. Name it as {option('time')}, with {option('time_format')}."
            ) from None
        return ticks.cast(pl.Datetime("ns", "UTC")).dt.convert_time_zone(self._tz)

    def is_out_of_reach(self, cell: str) -> bool:
        """Whether a cell that has no tick is a time all the same, in a year that ticks lack."""
        if (unit := self.clock.unit) and re.fullmatch(r"[-+]?\d+(\.\d*)?([eE]\+?\d+)?", cell):
            return abs(float(cell)) * TICKS[unit] > LAST_TICK
        year = re.search(r"\d{4}", cell)
        return bool(year and "%Y" in (format_of(cell) or "") and not "1679" <= year[0] <= "2260")

    def _ticks(self, cells: pl.Series) -> pl.Series:
        cells = cleaned(cells, self.reading.missing)
        if cells.dtype in (pl.Date, pl.Datetime):
            return ticks_of(cells, self._tz)
        if isinstance(cells.dtype, pl.Duration):
            return scaled(cells.to_physical(), TICKS[cells.dtype.time_unit])
        if cells.null_count() == len(cells) or cells.dtype.is_nested() or cells.dtype == pl.Boolean:
            return _unread(cells)
        if format := self.reading.time_format or self.compact:
            return parsed(as_text(cells), format, self._tz)
        values = _unread(cells) if self.written else _exact(cells, self.numbers)
        if self.clock.unit or cells.dtype.is_numeric() or 2 * values.count() > cells.count():
            return self._numeric(values)
        ticks = self._written(as_text(cells))
        if values.count() > ticks.count():
            return self._numeric(values)
        self.written |= ticks.count() > 0
        return ticks

    def _numeric(self, values: pl.Series) -> pl.Series:
        unit = self.reading.time_unit or self.unit
        if unit is None:
            if (days := self._spreadsheet_days(values)) is not None:
                return days
            if dates := self._compact_dates(values):
                self.compact, ticks = dates
                return ticks
            unit = self.unit = self._typical_unit(values)
        ticks = _in_unit(values, unit or "s")
        if self.reading.time_unit or unit in (None, "s"):
            return ticks
        coarser = (values.is_between(10**power, 4 * 10**power) for power in (9, 12, 15))
        for _, is_coarser in zip(range({"ms": 1, "us": 2, "ns": 3}[unit]), coarser, strict=False):
            ticks = blanked(ticks, is_coarser)  # a time of this century, but in another unit
        return ticks

    def _typical_unit(self, values: pl.Series) -> TimeUnit | None:
        """That of the median, which no stray moves. A stream's future times have no say."""
        sizes = np.abs(values.drop_nulls().cast(pl.Float64).to_numpy())
        if self.stream:
            latest = latest_tick()
            for unit in ("s", "ms", "us", "ns"):
                first, end = latest / TICKS[unit], 1e11 * SECOND / TICKS[unit]
                sizes = sizes[(sizes <= first) | ((sizes >= end) & (unit != "ns"))]
        if not len(sizes):
            return None
        middle = (len(sizes) - 1) // 2 if self.stream else len(sizes) // 2
        sizes.partition(middle)
        return unit_by_size(sizes[middle])

    def _spreadsheet_days(self, values: pl.Series) -> pl.Series | None:
        """In a column called a date, 40636.5 is a spreadsheet's day, not a moment of 1970-01-01."""
        if not re.search(r"(?i)(?<!up)date", self.reading.time[0]) or not values.count():
            return None
        days = values.cast(pl.Float64) - 25_569
        if not days.is_between(0, 40_000).all():
            return None
        moments = ((days * 86_400).round() * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
        return ticks_of(moments, self._tz)

    def _compact_dates(self, values: pl.Series) -> tuple[str, pl.Series] | None:
        """Nine in ten must be valid dates; of numbers that are not dates, few would be."""
        typical = str(values.quantile(0.5, "lower")).removesuffix(".0")
        format = _COMPACT.get(len(typical))
        if not format or not values.dtype.is_integer() or not "1900" <= typical < "2200":
            return None
        text = values.cast(pl.String)
        ticks = parsed(blanked(text, text.str.len_bytes() != len(typical)), format, self._tz)
        return (format, ticks) if ticks.count() >= 0.9 * values.count() else None

    def _written(self, text: pl.Series) -> pl.Series:
        """The first cell's format reads most columns; what is left is read shape by shape."""
        format = format_of(text.drop_nulls()[0])
        both = self._both_ways(text, format) if format else [_unread(text)] * 2
        if format and re.match(r"%1.%2.%y", format):
            self._check_year_is_last(text, format, both)
        left = (both[0].is_null() & both[1].is_null() & text.is_not_null()).arg_true()
        if len(left):
            others = pl.DataFrame({"row": left, "text": respelled(text.gather(left))})
            shape = pl.col("text").str.replace_all(r"\d", "0").str.replace_all("[a-zA-Z]{3,}", "a")
            shapes = others.with_columns(shape=shape).partition_by("shape")
            for rows in sorted(shapes, key=len, reverse=True)[:_MOST_SHAPES]:
                if format := format_of(rows["text"][0]):
                    read = zip(both, self._both_ways(rows["text"], format), strict=True)
                    both = [whole.clone().scatter(rows["row"], part) for whole, part in read]
        return self._settled(text, *both)

    def _check_year_is_last(self, text: pl.Series, format: str, both: list[pl.Series]) -> None:
        """In `24-01-13` the year may come first. It is in doubt if that brings the times closer."""
        other = format.replace("%y", "%d").replace("%1", "%y").replace("%2", "%m")
        first, *last = (r.drop_nulls().to_numpy() for r in (parsed(text, other, self._tz), *both))
        rivals = (ticks for ticks in last if len(ticks) >= len(first))
        if len(first) and all(len(t) == len(first) and np.ptp(t) > np.ptp(first) for t in rivals):
            raise DriftmineError(
                f"The times, such as {quote(text.drop_nulls()[0])}, may have the year first or "
                f"last. If first, give {option('time_format', _as_typed(other))}."
            )

    def _both_ways(self, text: pl.Series, format: str) -> list[pl.Series]:
        """The ticks if the day comes first, and if the month does."""
        orders = [("%d", "%m"), ("%m", "%d")]
        if self.day_first is not None:
            orders = [orders[not self.day_first]] * 2
        formats = [format.replace(EITHER[0], a).replace(EITHER[1], b) for a, b in orders]
        if "%Y" in format:  # which would also take "11" for the year 11
            text = blanked(text, ~text.str.contains(r"\d{4}")) if EITHER[0] in format else text
        read = {format: parsed(text, format, self._tz) for format in set(formats)}
        return [read[format] for format in formats]

    def _settled(self, text: pl.Series, by_day: pl.Series, by_month: pl.Series) -> pl.Series:
        if by_day.equals(by_month):
            return by_day
        if by_day.is_null().equals(by_month.is_null()):
            example = text.filter(by_day.ne_missing(by_month))[0]
            format = _as_typed(format_of(respelled(pl.Series([example]))[0]) or "%1/%2/%Y")
            first, second = (
                format.replace("%1", a).replace("%2", b) for a, b in (("%d", "%m"), ("%m", "%d"))
            )
            raise UnsettledDates(
                f"The times, such as {quote(example)}, do not say whether the day or the month "
                f"comes first. Give {option('time_format', first)} or {quote(second)}."
            )
        self.day_first = by_day.count() >= by_month.count()
        return by_day if self.day_first else by_month


def joined(columns: list[pl.Series]) -> pl.Series:
    """The columns of a time as one, joined by spaces."""
    if len(columns) == 1:
        return columns[0]
    date, *others = (as_text(_time_of_day(cleaned(column))) for column in columns)
    date = date.str.replace(r"[ T]00:00:00(\.0+)?$", "")  # a date that was kept as a datetime
    return pl.select(pl.concat_str(map(pl.lit, [date, *others]), separator=" ")).to_series()


def _time_of_day(cells: pl.Series) -> pl.Series:
    """pandas keeps one as a duration."""
    if cells.dtype != pl.Duration:
        return cells
    return cells.dt.total_nanoseconds().cast(pl.Time, strict=False)


def _as_typed(format: str) -> str:
    return format.replace("%.f", "").replace("%#z", "%z")


def _unread(cells: pl.Series) -> pl.Series:
    return pl.Series(dtype=pl.Int64).extend_constant(None, len(cells))


def _exact(cells: pl.Series, numbers: NumberReader) -> pl.Series:
    """Cells as integers, or else as decimals: 0.1 s is what it says, and not the nearest float."""
    if cells.dtype.is_integer():
        return cells.cast(pl.Int64, strict=False)
    text = as_text(cells).alias(cells.name)
    if (whole := text.cast(pl.Int64, strict=False)).count() == text.count():
        return whole
    if not text.str.contains(r"^[-+]?[\d,. ]*\d([eE][-+]?\d+)?$").any():
        return whole
    if (text.name, ",") in numbers.marks or text.str.contains(",", literal=True).any():
        text = numbers.plain_digits(text)
    decimals = text.cast(pl.Decimal(38, 9), strict=False)
    return whole if whole.count() == decimals.count() else decimals


def _in_unit(values: pl.Series, unit: TimeUnit) -> pl.Series:
    if values.dtype.is_integer():
        return scaled(values, TICKS[unit])
    return scaled(values.to_physical() // (SECOND // TICKS[unit]), 1)
