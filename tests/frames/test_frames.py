from collections import Counter
from datetime import datetime
from functools import partial
from itertools import cycle

import numpy as np
import pytest

from driftmine import DriftmineError, IntervalError
from driftmine.core.clock import DAY, SECOND, Clock, Interval
from driftmine.frames import Calendar, Layout, Spans, allowance, parse_frame

BERLIN = Clock(timed=True, tz="Europe/Berlin")
FRAMES = ["log:30s", "log:1h:1", "log:7m:5", "log:1d", "log:1w:3", "log:1mo", "1d", "6h:3,1d:9"]
FRAMES += ["15m:4,1h:24,1d:31,1mo", "1d:7,1w:4,1mo:3,1y", "7m:3,1h:2,2d"]
ZONES = ["Europe/Berlin", "America/Sao_Paulo", "Asia/Kolkata", "America/Sao_Paulo", "UTC"]


def at(text, clock=BERLIN):
    return clock.tick(text, "start")


def written(spans, clock=BERLIN):
    return [clock.moment(tick).strftime("%m-%d %H:%M") for tick in spans.starts.tolist()]


@pytest.mark.parametrize(("text", "tz"), list(zip(FRAMES, cycle(ZONES))))
def test_windows_cover_every_tick_and_only_ever_merge(text, tz):
    frame = parse_frame(text, Clock(timed=True, tz=tz))
    gaps = np.random.default_rng(0).lognormal(8, 3, 600) * SECOND
    ticks = at("2017-09-20") + np.cumsum(gaps.astype(np.int64))
    before = Spans.of([])
    for count in range(1, len(ticks), 53):
        spans = frame.spans(ticks[:count], int(ticks[count - 1]))
        assert set(spans.locate(ticks[:count])) == set(range(len(spans.starts)))
        assert (spans.starts[1:] >= spans.ends[:-1]).all()
        assert Spans.of(before.intervals() + spans.intervals()).intervals() == spans.intervals()
        before = spans


@pytest.mark.parametrize("per_level", [1, 2, 3, 4])
def test_logarithmic_windows_are_aligned_and_few(per_level):
    frame = parse_frame(f"log:1:{per_level}", Clock())
    for newest in range(140):
        starts, ends = frame.spans(np.arange(newest + 1), newest)
        lengths = ends - starts
        assert (starts % lengths == 0).all()
        assert (np.diff(lengths) <= 0).all()
        assert max(Counter(lengths.tolist()).values()) <= per_level


def test_a_gap_of_centuries_costs_nothing():
    ticks = np.array([at("1700-01-01"), at("2025-01-01")])
    for text in ["log:1ms", "1s", "1s:999999999999,1y", "log:1y"]:
        spans = parse_frame(text, BERLIN).spans(ticks, int(ticks[1]))
        assert spans.locate(ticks).tolist() == [0, 1]


def test_the_natural_frame_keeps_its_counts_and_forgets_the_rest():
    frame, newest = parse_frame("30m:2,1h:2,1d:2", BERLIN), at("2025-10-28 03:10")
    assert frame.kept_from(newest) == at("2025-10-26")  # a day of 25 hours
    ticks = np.arange(at("2025-10-26"), newest, 60 * SECOND)
    assert written(frame.spans(ticks, newest)) == [
        *["10-26 00:00", "10-27 00:00", "10-28 00:00", "10-28 01:00"],
        *["10-28 02:00", "10-28 02:30", "10-28 03:00"],
    ]


def test_batches_of_days_start_at_local_midnight():
    ticks = np.arange(at("2025-03-20"), at("2025-04-05"), DAY // 4)
    spans = parse_frame("log:1d", BERLIN).spans(ticks, int(ticks[-1]))
    assert {start[-5:] for start in written(spans)} == {"00:00"}


@pytest.mark.parametrize(
    "text", ["", "log", "log:0", "log:1h:0", "log:1h,1d", "1h,1d", "1d:2,1h", "1h:x", "1h:2:3", 5]
)
def test_bad_frames_are_refused(text):
    with pytest.raises(DriftmineError, match="frame"):
        parse_frame(text, BERLIN)


def test_a_frame_with_units_needs_times():
    with pytest.raises(DriftmineError, match="time column"):
        parse_frame("log:30s", Clock())


@pytest.mark.parametrize("steep", [False, True])
def test_merged_windows_are_allowed_the_sum_of_their_slacks(steep):
    slack = partial(allowance, 0.01, steep=steep)
    for one, other in np.random.default_rng(0).lognormal(9, 3, (2000, 2)).astype(int).tolist():
        assert slack(one) + slack(other) <= slack(one + other) <= 0.01 * (one + other)


def test_the_calendar_rolls_up_the_oldest_finished_period():
    calendar = Calendar(BERLIN)
    days = calendar.first_windows(np.arange(at("2025-01-20"), at("2025-03-10"), DAY // 24))
    assert (written(days)[0], written(days)[-1]) == ("01-20 00:00", "03-08 00:00")
    sizes, until = np.ones(len(days.starts), np.int64), at("2025-03-09")
    january = calendar.longer_window(days, sizes, until, partial=False)
    assert january.intervals() == [(at("2025-01-01"), at("2025-02-01"))]
    march = Spans(days.starts[-8:], days.ends[-8:])
    assert calendar.longer_window(march, sizes[:8], until, partial=False) is None
    so_far = calendar.longer_window(march, sizes[:8], until, partial=True)
    assert so_far.intervals() == [(at("2025-03-01"), until)]


def test_an_interval_that_cuts_a_window_is_refused_with_the_nearest():
    layout = Layout(Clock(), Spans.of([(0, 40), (40, 60), (80, 90)]), Interval(5, 86))
    with pytest.raises(IntervalError, match="from 0 to 90 and from 40 to 80"):
        layout.answerable(Interval(10, 85))
    assert layout.answerable(Interval(41, 42), snap=True) == (40, 60)
    for free in [(5, 86), (3, 70), (40, 88)]:
        assert layout.answerable(Interval(*free)) == free
    assert layout.cuts(np.array([3, 6, 40, 59, 70, 85, 86])).tolist() == [3, 0, 40, 40, 70, 80, 86]
    assert [layout.within(Interval(*x)) for x in [(1, 4), (40, 70)]] == [slice(0, 0), slice(1, 2)]


def test_what_is_forgotten_is_not_taken_for_empty():
    day = at("2025-01-02")
    layout = Layout(BERLIN, Spans.of([(day, day + DAY)]), Interval(day, day + DAY), forgotten=day)
    with pytest.raises(IntervalError, match=str(datetime(2025, 1, 2))):
        layout.answerable(Interval(0, day + DAY))
    assert layout.answerable(Interval(0, day + DAY), snap=True) == (day, day + DAY)
