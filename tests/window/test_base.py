from random import Random

import numpy as np
import polars as pl
import pytest

import driftmine as dm
from tests.naive import base as naive
from tests.window.streams import quiet


def spelled(table):
    return {"".join(events): count for events, count in table.rows()}


def test_example_5_1_step_by_step():
    window = dm.EventWindow(last_events=5)
    steps = [
        ("A", {}),
        ("C", {}),
        ("A", {"A": 2}),
        ("X", {"A": 2}),
        ("C", {"AC": 2}),
        ("Y", {"C": 2}),
        ("X", {"X": 2}),
        ("Y", {"XY": 2}),
        ("Y", {"YY": 2, "Y": 3}),
    ]
    for event, base in steps:
        window.add(event)
        assert spelled(window.base(min_count=2)) == base
        for episode, count in base.items():
            assert window.count([list(episode)])["count"].to_list() == [count]


@pytest.mark.parametrize("seed", range(40))
def test_base_and_counts_follow_the_definitions(seed):
    random = Random(seed)
    size, stream = random.randint(1, 7), []
    window = dm.EventWindow(last_events=size)
    for _ in range(5):
        batch = [random.randrange(3) for _ in range(random.randint(1, 5))]
        window.update(random.choice([list, np.array])(batch))
        stream += batch
        held, min_count, tolerance = stream[-size:], random.randint(1, 3), random.randrange(3)
        expected = naive.base(held, min_count, tolerance)
        for source in (window, dm.Events(held)):
            assert source.base(min_count=min_count, tolerance=tolerance).rows() == expected
        assert window.base(min_count=min_count, tolerance=tolerance, top=1).rows() == expected[:1]
        episodes = [random.choices(range(4), k=random.randint(1, 4)) for _ in range(10)]
        with quiet():
            counts = window.count(episodes)["count"].to_list()
        assert counts == [naive.total_frequency(held, episode) for episode in episodes]


def test_counts_stay_right_over_many_repackings():
    random = np.random.default_rng(0)
    window, stream = dm.EventWindow(last_events=700), np.empty(0, np.int64)
    episodes = random.integers(1, 8, (20, 3)).tolist()
    for size in random.integers(1, 900, 40):
        stream = np.append(stream, batch := random.zipf(1.3, size))
        window.update(batch)
        with quiet():
            assert window.count(episodes).equals(dm.Events(stream[-700:]).count(episodes))


def test_base_of_an_interval():
    events = dm.Events(list("ACAXCYXYY"))
    assert spelled(events.base(min_count=2, start=0, end=5)) == {"AC": 2}
    assert spelled(events.base(min_support=0.4, last=5)) == {"YY": 2, "Y": 3}


def test_an_empty_base_has_the_usual_columns():
    for source in (dm.EventWindow(last_events=3), dm.Events(["a"])):
        table = source.base(min_count=2)
        assert table.is_empty()
        assert table.schema == {"events": pl.List(pl.String), "count": pl.Int64}


def test_a_base_too_large_is_refused_and_top_is_the_way_out():
    events = dm.Events(np.zeros(100_000, np.int64))
    with pytest.raises(dm.DriftmineError, match="too large.*tolerance.*top"):
        events.base(min_count=1)
    assert events.base(top=2).rows() == [([0], 100_000), ([0, 0], 99_999)]
    assert len(events.base()) == 20


@pytest.mark.parametrize("options", [{"tolerance": -1}, {"min_count": 0}, {"width": 3}])
def test_bad_options_are_named(options):
    with pytest.raises(dm.DriftmineError, match=next(iter(options))):
        dm.Events(list("aab")).base(**options)


def test_a_base_has_no_keys():
    events = dm.Events(pl.DataFrame({"e": ["a"], "k": ["x"]}), event="e", by="k")
    with pytest.raises(dm.DriftmineError, match="one sequence"):
        events.base(min_count=1)
