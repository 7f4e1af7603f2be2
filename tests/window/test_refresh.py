from random import Random

import numpy as np
import pytest

import driftmine as dm
from driftmine.window import refresh, standing, tally
from tests.window.streams import Stream


@pytest.fixture
def starts(monkeypatch):
    """Follows windows of any size, and lists each time that one is mined from the start."""
    started = []

    class Listed(standing.Standing):
        def __init__(self, *arguments):
            started.append(None)
            super().__init__(*arguments)

    monkeypatch.setattr(refresh, "SMALLEST_WINDOW", 0)
    monkeypatch.setattr(refresh, "Standing", Listed)
    return started


def random_query(random):
    return (
        random.choice([{"width": 1}, {"width": 4}, {"within": 3}, {"width": 3, "within": 9}])
        | random.choice([{"min_count": 2}, {"min_count": 8}, {"min_support": 0.04}, {"top": 12}])
        | random.choice([{}, {"min_len": 2}, {"max_len": 2}])
        | {"measure": random.choice(["total", "head"]), "threads": 3}
    )


@pytest.mark.parametrize("seed", range(60))
def test_a_refresh_equals_mining_afresh(seed, starts, monkeypatch):
    random = Random(seed)
    monkeypatch.setattr(standing, "_RARE", random.choice([0, 16]))
    monkeypatch.setattr(tally, "_PLACES_PER_THREAD", random.choice([1, 4096]))
    monkeypatch.setattr(tally, "_PLACES_PER_CALL", random.choice([50, 2**22]))
    stream = Stream(random, sizes=(100, 200), kinds="dddbbca")
    window, query = stream.window(), random_query(random)
    stream.feed(window, 150)
    for _ in range(12):
        assert window.episodes(**query).equals(stream.events().episodes(**query))
        stream.kinds = random.choice([stream.kinds, "dddbbca", "zzAd"])
        for _ in range(random.randrange(3)):
            stream.feed(window, random.randint(1, 5))
    assert 1 <= len(starts) < 12


def test_a_newly_frequent_episode_is_found_without_starting_again(starts):
    noise = np.random.default_rng(0).integers(10, size=3000)
    window = dm.EventWindow(last_events=3000)
    window.update(noise)
    window.episodes(width=3, min_count=40)
    for _ in range(4):
        window.update(np.tile([70, 80, 90], 10))
        found = window.episodes(width=3, min_count=40)
    assert ([[70], [80], [90]], 40) in found.select("episode", "count").rows()
    assert len(starts) == 1


def test_labels_that_turn_into_text_are_ordered_as_text(starts):
    window, events = dm.EventWindow(last_events=200), [9, 10] * 50
    window.update(events)
    window.episodes(width=2, min_count=5)
    window.update(["x"])
    expected = dm.Events([*events, "x"]).episodes(width=2, min_count=5)
    assert window.episodes(width=2, min_count=5).equals(expected)


def test_a_reader_of_a_store_refreshes_too(starts, tmp_path):
    stream = Stream(Random(1), sizes=(300, 300))
    writer = dm.EventWindow.open(tmp_path / "w.db", **stream.size, ties=stream.ties)
    reader = dm.EventWindow.open(tmp_path / "w.db")
    with writer.transaction():
        stream.feed(writer, 400)
    for _ in range(6):
        query = {"width": 3, "min_count": 5}
        assert reader.episodes(**query).equals(stream.events().episodes(**query))
        stream.feed(writer, 3)
    assert len(starts) == 1


def test_a_window_that_turns_over_between_queries_is_not_followed(starts):
    window = dm.EventWindow(last_events=100)
    for _ in range(4):
        window.update(np.arange(100) % 5)
        window.episodes(width=2, min_count=5)
    assert len(starts) == 1


def test_limits_hold_as_for_events(starts, monkeypatch):
    window, events = dm.EventWindow(last_events=100), np.arange(100) % 5
    window.update(events)
    with pytest.raises(dm.DriftmineError, match="too large"):
        window.episodes(width=3, min_count=5, max_patterns=7)
    monkeypatch.setattr(standing, "_MOST_NODES", 3)
    expected = dm.Events(events).episodes(width=3, min_count=5)
    for _ in range(2):
        assert window.episodes(width=3, min_count=5).equals(expected)
    assert len(starts) == 2


def test_a_span_as_long_as_the_window_is_given_up_on(starts):
    window, events = dm.EventWindow(last_events=5000), np.arange(5050) % 3
    query = {"width": 5000, "min_count": 5, "max_len": 2}
    for start in range(0, 50, 10):
        window.update(events[window.overview().end if start else 0 : start + 5000])
        assert window.episodes(**query).equals(dm.Events(events[start:][:5000]).episodes(**query))
    assert len(starts) == 1
    assert [asked.standing for asked in window._refresher._asked.values()] == [None]


def test_only_the_querys_own_limit_refuses_it():
    places = np.arange(24_000)
    window = dm.EventWindow(last_events=len(places))
    window.update({"time": places // 40, "event": places % 40}, event="event", time="time")
    assert len(window.episodes(width=1, top=3)) == 3
    with pytest.raises(dm.DriftmineError, match="5,000,000"):
        window.episodes(width=1, min_count=1)
