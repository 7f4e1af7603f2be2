from collections import Counter
from datetime import datetime
from functools import partial
from itertools import combinations

import polars as pl
import pytest

from driftmine import generate

BASKETS = [generate.quest_baskets, generate.retail_baskets, generate.dense_baskets]
OTHERS = [generate.skewed_events, generate.request_log, generate.shop_sales, generate.alarm_log]


def top_pairs(table):
    baskets = table["items"].to_list()
    pairs = Counter(pair for basket in baskets for pair in combinations(basket, 2))
    return {pair for pair, _ in pairs.most_common(30)}


@pytest.mark.parametrize("make", BASKETS + OTHERS)
def test_the_seed_fixes_the_data(make):
    assert make(500, seed=1).equals(make(500, seed=1))
    assert not make(500, seed=1).equals(make(500, seed=2))


@pytest.mark.parametrize("make", BASKETS + OTHERS)
def test_nothing_asked_for_is_an_empty_table(make):
    assert make(0).is_empty()
    assert make(0).columns == make(10).columns


@pytest.mark.parametrize(("make", "length"), [*zip(BASKETS, [10, 10, 30], strict=True)])
def test_baskets_are_ascending_sets_of_about_the_stated_length(make, length):
    baskets = make(3000)["items"]
    assert len(baskets) == 3000
    assert all(basket == sorted(set(basket)) for basket in baskets.to_list())
    assert baskets.list.len().mean() == pytest.approx(length, rel=0.1)


def test_retail_baskets_seldom_repeat():
    assert generate.retail_baskets(20_000)["items"].n_unique() > 19_500


def test_a_later_chunk_has_new_baskets_and_the_same_patterns_unless_they_drift():
    quest = partial(generate.quest_baskets, 3000, patterns=50)
    assert not quest().equals(quest(start=3000))
    assert len(top_pairs(quest()) & top_pairs(quest(start=100_000))) > 20
    drifting = partial(quest, pattern_lifetime=50_000)
    assert len(top_pairs(drifting()) & top_pairs(drifting(start=3000))) > 15
    assert not top_pairs(drifting()) & top_pairs(drifting(start=100_000))


@pytest.mark.parametrize("make", BASKETS[:2])
def test_items_give_way_to_new_ones(make):
    def items(start):
        baskets = make(1000, item_lifetime=10_000, start=start)["items"].to_list()
        return {item for basket in baskets for item in basket}

    assert items(0) & items(1000)
    assert not items(0) & items(11_000)


def test_events_have_their_keys_ties_and_planted_chains():
    events = generate.skewed_events(20_000, keys=4, ties=0.25, planted={(201, 202): 30}, gap=5)
    assert len(events) == 20_000
    assert events["time"].is_sorted()
    assert events["key"].n_unique() == 4
    assert events.n_unique(["key", "time"]) == pytest.approx(15_000, rel=0.02)
    first, second = (events.filter(event=event) for event in (201, 202))
    delays = first.join(second, on="key").select(pl.col("time_right") - pl.col("time")).to_series()
    assert len(first) == len(second) == 30
    assert delays.dt.total_seconds().is_between(1, 5).sum() >= 30


def test_the_incident_strikes_the_last_minutes_only():
    log = generate.request_log(80_000, incident=0.03)
    struck = pl.all_horizontal(pl.col(field) == value for field, value in generate.INCIDENT.items())
    late = pl.col("time") >= datetime(2025, 1, 1, 1, 45)
    assert log.filter(late).select(struck.mean()).item() == pytest.approx(0.03, abs=0.005)
    assert log.filter(~late).select(struck.mean()).item() < 0.001


def test_the_seasonal_bundle_sells_in_december():
    whole = pl.col("product").is_in(generate.SEASONAL).sum() == len(generate.SEASONAL)
    invoices = generate.shop_sales().group_by("invoice", "time").agg(whole=whole)
    december = pl.col("time").dt.month() == 12
    assert invoices.filter(december)["whole"].mean() > 0.15
    assert invoices.filter(~december)["whole"].mean() < 0.001
