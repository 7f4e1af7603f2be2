from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from driftmine import DriftmineError
from driftmine.core.clock import DAY, SECOND, Clock, Duration

BERLIN = Clock(True, "Europe/Berlin")
NOVEMBER = 1_320_105_600 * SECOND


@pytest.mark.parametrize(
    "moment",
    [
        "2011-11-01",
        "2011-11",
        " 2011-11-01 00:00 ",
        "2011-11-01T01:00:00+01:00",
        "20111101",
        date(2011, 11, 1),
        datetime(2011, 11, 1),
        datetime(2011, 11, 1, tzinfo=UTC),
        np.datetime64("2011-11-01"),
        1_320_105_600,
        "1320105600",
        1_320_105_600_000,
        1_320_105_600.0,
    ],
)
def test_spellings_of_one_moment(moment):
    assert Clock(True).tick(moment, "start") == NOVEMBER


def test_a_number_is_in_the_unit_of_the_data():
    assert Clock(True, unit="s").tick(2011, "start") == 2011 * SECOND
    assert Clock(True, unit="ms").tick(2011, "start") == 2011 * 10**6
    assert Clock(True).moment(Clock(True).tick("2011", "start")) == datetime(2011, 1, 1, tzinfo=UTC)
    assert Clock(True, unit="s").tick(0.1, "start") == SECOND // 10
    assert Clock().tick(2.5, "start") == 3


def test_a_moment_without_a_zone_is_in_the_clock_s():
    assert BERLIN.tick("2011-11-01 01:00", "start") == NOVEMBER


def test_nanoseconds_and_far_years_survive():
    assert Clock(True).tick("2011-11-01 00:00:00.000000025", "start") == NOVEMBER + 25
    assert Clock(True).tick("0001-01-02", "start") < NOVEMBER < Clock(True).tick(date.max, "end")
    assert BERLIN.tick(date.min, "start") < NOVEMBER < BERLIN.tick(datetime.max, "end")


@pytest.mark.parametrize("moment", ["01/11/2011", "soon", True, float("nan"), [1]])
def test_an_unreadable_moment_names_its_option(moment):
    with pytest.raises(DriftmineError, match="^end must be"):
        Clock(True).tick(moment, "end")


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        ("90s", Duration(90 * SECOND)),
        ("1m30s", Duration(90 * SECOND)),
        ("1.5 minutes", Duration(90 * SECOND)),
        (90, Duration(90 * SECOND)),
        (timedelta(seconds=90), Duration(90 * SECOND)),
        ("250ms", Duration(SECOND // 4)),
        ("1w", Duration(7 * DAY)),
        ("1y", Duration(0, 12)),
    ],
)
def test_durations(length, expected):
    assert Clock(True).duration(length, "last") == expected


@pytest.mark.parametrize("length", ["", "0s", -1, "1M", "1.5mo", "1mo2d", "5 parsecs", "h"])
def test_a_bad_duration_names_its_option(length):
    with pytest.raises(DriftmineError, match="^last must be"):
        Clock(True).duration(length, "last")


def test_a_month_back_follows_the_calendar():
    month = BERLIN.duration("1mo", "last")
    assert BERLIN.before(BERLIN.tick("2025-03-31", "end"), month) == BERLIN.tick(
        "2025-02-28", "end"
    )


@pytest.mark.parametrize("tz", ["UTC", "Europe/Berlin", "Asia/Kolkata", "America/New_York"])
@pytest.mark.parametrize("every", ["15m", "1h", "6h", "1d", "1w", "1mo"])
def test_periods_tile_time_across_changes_of_clock(tz, every):
    clock = Clock(True, tz)
    days = [
        clock.tick(day, "start") for day in ("2025-03-08", "2025-03-29", "2025-10-25", "2025-11-01")
    ]
    ticks = np.add.outer(days, np.arange(0, 3 * DAY, 600 * SECOND)).ravel()
    period = clock.duration(every, "every")
    starts, ends = clock.floor(ticks, period), clock.ceiling(ticks, period)
    assert ((starts <= ticks) & (ticks < ends)).all()
    assert (clock.floor(ends, period) == ends).all()
    assert (clock.floor(ends - 1, period) == starts).all()


def test_an_unknown_zone_is_refused():
    with pytest.raises(DriftmineError, match="tz must name a zone"):
        Clock(True, "Mars/Olympus")
