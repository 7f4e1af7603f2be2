"""Dates and times as people write them: finding their formats, and parsing by those."""

import re
from datetime import UTC, datetime, timedelta
from typing import cast

import polars as pl

from driftmine.core.clock import LAST_TICK, TICKS
from driftmine.core.errors import DriftmineError, option, quote, warn
from driftmine.read.cells import blanked

EITHER = "%1", "%2"  # in a format, the two places that hold day and month in an unknown order

_MANY = 1000  # cells
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATES = (  # the pattern of a date's parts, and the directive for each part
    (r"(\d{4})[-/. ](\d\d?)[-/. ](\d\d?)", "%Y %m %d"),
    (r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})", "%1 %2 %Y"),
    (r"(\d\d?)[-/.](\d\d?)[-/.](\d\d)", "%1 %2 %y"),
    (rf"(\d\d?)[-/. ]*({_MONTH})[-/., ]*(\d{{4}})", "%d %B %Y"),
    (rf"(\d\d?)[-/. ]*({_MONTH})[-/., ]*(\d\d)(?!:)", "%d %B %y"),
    (rf"({_MONTH})[-/. ]+(\d\d?)[-/, ]+(\d{{4}})", "%B %d %Y"),
    (rf"(\d{{4}})[-/ ]({_MONTH})[-/ ](\d\d?)", "%Y %B %d"),
    (rf"({_MONTH}) +(\d\d?)(?= \d\d?:)", "%B %d"),
    (r"((?:19|20|21)\d\d)(\d\d)(\d\d)", "%Y %m %d"),
    (r"(\d{4})-(\d\d)$", "%Y %m"),
)
_REST = re.compile(
    r"""(?: (?:[T_:-]|,?\ +(?:at\ )?)?
        (?P<H>\d\d?) [:.-]? (?P<M>\d\d) (?:[:.-]? (?P<S>\d\d) (?P<f>\.\d+)?)? (?:\ ?(?P<p>[AP]M))?
    )? (?:\ ?(?P<z>Z|[-+]\d\d(?::?\d\d)?))? (?:\ (?P<Y>\d{4}))?""",
    re.VERBOSE | re.IGNORECASE,
)
_RESPELLINGS = (  # what no directive reads, in a form that one does
    (r"\s+", " "),
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (r"(?i)(\d)(st|nd|rd|th)\b", "$1"),
    (r"(?i)\bsept\b", "Sep"),
    (r"(?i)([ap])\.m\.", "${1}m"),
    (r"(:\d\d),(\d+)", "$1.$2"),
    (r"(?:UTC|GMT) ?([-+]\d\d)|([-+]\d{4}) [A-Z]{3,4}$", "$1$2"),
    (r"(UTC|GMT)\b", "+00:00"),
    (r"\[[\w/+-]+\]$", ""),
)


def respelled(text: pl.Series) -> pl.Series:
    """Times without weekdays, ordinals and names for UTC."""
    for pattern, replacement in _RESPELLINGS:
        text = text.str.replace_all(pattern, replacement)
    return text


def format_of(example: str) -> str | None:
    """The format that a time is written in, if it is a usual one.

    >>> format_of("17/May/2015:10:05:03 +0000"), format_of("3/4/11 9:05 PM")
    ('%d/%B/%Y:%H:%M:%S%.f %#z', '%1/%2/%y %I:%M %p')
    """
    for pattern, directives in _DATES:
        date = re.match(pattern, example, re.IGNORECASE)
        if date and (rest := _REST.fullmatch(example, date.end())):
            parts = {date.span(i): name for i, name in enumerate(directives.split(), 1)}
            special = {"H": "%I" if rest["p"] else "%H", "S": "%S%.f", "f": "", "z": "%#z"}
            for name, value in rest.groupdict().items():
                if value:
                    parts[rest.span(name)] = special.get(name, f"%{name}")
            for (start, end), directive in sorted(parts.items(), reverse=True):
                example = example[:start] + directive + example[end:]
            return example
    return None


def parsed(text: pl.Series, format: str, tz: str) -> pl.Series:
    """The ticks of the cells that fit a format, else null. Times with no zone are in `tz`."""
    format = format.replace(".%f", "%.f").replace("%z", "%#z")
    if "%Z" in format and tz == "UTC" and not text.str.contains("UTC|GMT|Z$").all():
        raise DriftmineError(
            f"A zone's short name, which %Z in {option('time_format')} passes over, can mean "
            f"several zones. Say which with {option('tz')}."
        )
    if ",%f" in format:
        text, format = text.str.replace(r"(\d),(\d)", "$1.$2"), format.replace(",%f", "%.f")
    if re.search("%-?[HI]", format) and not re.search("%-?M", format):
        text, format = text + " 00", format + " %M"
    if re.search("%-?[YyGFDxcs+]", format):
        return _parsed(text, format, tz)
    if not re.search("%-?[dej]", format):
        return _parsed("1970-01-01 " + text, f"%F {format}", tz)
    tomorrow = datetime.now(UTC) + timedelta(days=1)  # as in syslog: the latest such day
    this, last = (_parsed(f"{tomorrow.year - ago} " + text, f"%Y {format}", tz) for ago in (0, 1))
    return blanked(this, this > int(tomorrow.timestamp()) * TICKS["s"]).fill_null(last)


def _parsed(text: pl.Series, format: str, tz: str) -> pl.Series:
    if len(text) > _MANY and "%.f" in format:
        format, tz = _of_fixed_width(text, format, tz)
    try:
        moments = text.str.to_datetime(format, time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError as error:
        reason = quote(str(error).splitlines()[0], 200)
        raise DriftmineError(f"{option('time_format')} is not a usable format: {reason}.") from None
    ticks = ticks_of(moments, tz)
    if re.search(r"%\.?9?f", format) and text.str.contains(r"[.,]\d{7}").any():
        digits = text.str.extract(r"[.,]\d{6}(\d{1,3})").str.pad_end(3, "0")
        ticks += digits.cast(pl.Int64).fill_null(0)
    return ticks


def _of_fixed_width(text: pl.Series, format: str, tz: str) -> tuple[str, str]:
    """An equal format and zone that Polars reads much faster, if all cells are of one length."""
    example = re.fullmatch(r"\d{4}-\d\d-\d\d.\d\d:\d\d:\d\d(\.\d{3}|\.\d{6})?(Z)?", text[0] or "")
    if not example or not (text.str.len_bytes() == len(text[0])).all():
        return format, tz
    if example[2] and text.str.ends_with("Z").all():
        format, tz = format.replace("%#z", "Z"), "UTC"
    return format.replace("%.f", f".%{len(example[1]) - 1}f" if example[1] else ""), tz


def ticks_of(moments: pl.Series, tz: str) -> pl.Series:
    """The ticks of dates or datetimes; null for those that ticks cannot reach."""
    if not isinstance(dtype := moments.dtype, pl.Datetime):
        moments = moments.cast(dtype := pl.Datetime("ms"))
    if dtype.time_zone is None and tz != "UTC":
        moments = _localized(moments, tz)
    return scaled(moments.to_physical(), TICKS[dtype.time_unit])


def scaled(counts: pl.Series, ticks_each: int) -> pl.Series:
    """Whole numbers of a unit as ticks; null for those that ticks cannot reach."""
    counts, most = counts.cast(pl.Int64, strict=False), LAST_TICK // ticks_each
    if any(abs(cast(int, end or 0)) > most for end in (counts.min(), counts.max())):
        counts = blanked(counts, (counts > most) | (counts < -most))
    return counts * ticks_each


def _localized(moments: pl.Series, tz: str) -> pl.Series:
    """Where clocks change, a time keeps the offset from before the change, as a query's does."""
    zoned = moments.dt.replace_time_zone(tz, ambiguous="null", non_existent="null")
    if zoned.null_count() == moments.null_count():
        return zoned
    example = moments.filter(zoned.is_null()).drop_nulls()[0]
    warn(
        f"Clocks changed in {quote(tz)}, so {example} happened twice or never. Such times are "
        "read with the offset from before the change; times that state their offset are exact."
    )
    earlier = moments.dt.offset_by("-24h").dt.replace_time_zone(
        tz, ambiguous="earliest", non_existent="null"
    )
    return zoned.fill_null(earlier.dt.offset_by("24h"))
