from collections import Counter
from itertools import combinations
from random import Random
from unittest.mock import Mock

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftmine as dm
from driftmine import generate
from driftmine.core import work
from driftmine.history import files as adding
from tests.dask.samples import log, partitioned
from tests.history import test_events
from tests.history.guarantee import assert_guarantee

LONG = {"basket": "key", "item": "label"}


class Truth:
    """Counts every subset of every basket, whose time is its position."""

    def __init__(self, baskets):
        self.baskets = baskets

    def counts(self, start, end):
        held = Counter(map(tuple, self.baskets[start:end]))
        counts = Counter()
        for basket, times in held.items():
            for size in range(1, len(basket) + 1):
                counts.update(dict.fromkeys(combinations(basket, size), times))
        return held.total(), counts


@pytest.mark.parametrize("settings", [{"frame": "log:500"}, {"budget": "40kB"}])
def test_it_keeps_the_guarantee_when_summarised(settings):
    baskets = generate.quest_baskets(8000, items=14, length=3, patterns=20, pattern_length=2)
    baskets = [basket for basket in baskets["items"].to_list() if basket]
    rows = [(key, item) for key, basket in enumerate(baskets) for item in basket[:1]]
    rest = [(key, item) for key, basket in enumerate(baskets) for item in basket[1:]]
    table = pd.DataFrame(rows + Random(0).sample(rest, len(rest)), columns=["key", "label"])
    history = dm.dask.history(partitioned(table, Random(2)), **LONG, error=0.05, **settings)
    assert history.windows()["slack"].max() > 0
    assert_guarantee(history, Truth(baskets), 0.05, intervals=4)


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize("reading", [LONG, {**LONG, "time": "time", "tz": "Asia/Tokyo"}])
def test_it_is_an_ordinary_history(tmp_path, reading):
    table = log(random := Random(5))
    dm.dask.history(partitioned(table, random), **reading).save(tmp_path / "store.db")
    expected = dm.BasketHistory(tz=reading.get("tz", "UTC"))
    expected.update(table, **reading)
    with dm.BasketHistory.open(tmp_path / "store.db") as history:
        assert history.info()._replace(bytes=0) == expected.info()._replace(bytes=0)
        assert_frame_equal(
            history.itemsets(min_count=1, last=3), expected.itemsets(min_count=1, last=3)
        )


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize("reading", [{**LONG, "time": "time"}, {"fields": ["key", "label"]}])
def test_a_file_counts_once_wherever_it_is_taken_in(tmp_path, reading):
    keys = pl.row_index() // 3
    table = pl.from_pandas(log(Random(1), 120)).with_columns(key=keys, time=keys)
    files = [tmp_path / "1.csv", tmp_path / "2.csv"]
    table[:60].write_csv(files[0])
    table[60:90].write_csv(files[1])
    history = dm.dask.history(files[0], **reading)
    with pytest.warns(dm.DriftmineWarning, match="already taken in"):
        assert history.update(files[0]).added == 0
    history.update(files[1])
    with pytest.warns(dm.DriftmineWarning, match="already taken in"):
        assert dm.dask.update(history, files).added == 0

    table[60:105].write_csv(files[1])  # it has grown
    table[105:].write_csv(tmp_path / "3.csv")
    with pytest.warns(dm.DriftmineWarning, match="already taken in"):
        dm.dask.update(history, tmp_path)
    expected = dm.Baskets(tmp_path, **reading)
    assert history.overview() == expected.overview()
    assert_frame_equal(history.itemsets(min_count=1), expected.itemsets(min_count=1))


def test_an_excerpt_of_a_file_without_times_is_refused_on_the_cluster_too(tmp_path):
    rows = pl.DataFrame({"label": range(200)})
    rows.write_csv(whole := tmp_path / "whole.csv")
    rows[50:120].write_csv(excerpt := tmp_path / "excerpt.csv")
    history = dm.dask.history(whole, fields="label")
    with pytest.raises(dm.DriftmineError, match="repeats a stretch"):
        dm.dask.update(history, excerpt)


def test_a_file_that_is_named_twice_counts_once(tmp_path):
    (path := tmp_path / "1.csv").write_text("key,label\n1,a\n2,b\n")
    with pytest.warns(dm.DriftmineWarning, match="Skipped 2 baskets"):
        assert dm.dask.history([path, path], fields="label").info().baskets == 2


def test_a_failed_update_changes_nothing(tmp_path):
    (tmp_path / "1.csv").write_text("key,label\n1,a\n")
    (tmp_path / "2.csv").write_text("key,label\n,b\n")
    history = dm.BasketHistory()
    with pytest.raises(dm.DriftmineError, match="Line 2 of .*2.csv"):
        dm.dask.update(history, tmp_path, **LONG)
    assert history.info().baskets == 0


def test_a_late_failure_changes_nothing_either(tmp_path, monkeypatch):
    (tmp_path / "1.csv").write_text("label\na\n")
    (tmp_path / "2.csv").write_text("label\na\nb\n")  # which the caller adds, after the first
    monkeypatch.setattr(adding, "add_files", Mock(side_effect=KeyboardInterrupt))
    history = dm.BasketHistory()
    with pytest.raises(KeyboardInterrupt):
        dm.dask.update(history, tmp_path, fields="label")
    assert history.info().baskets == 0


@pytest.mark.parametrize("overlap", [None, "add"])
def test_the_cluster_itself_takes_logs_that_share_only_a_second(tmp_path, monkeypatch, overlap):
    for part in range(3):
        lines = (f"{100 * part + line},{part}-{line % 7}\n" for line in range(101))
        (tmp_path / f"{part}.csv").write_text("time,label\n" + "".join(lines))
    monkeypatch.setattr(adding, "add_files", Mock(side_effect=AssertionError))
    history = dm.BasketHistory(frame="log:10")
    update = dm.dask.update(history, tmp_path, fields="label", time="time", overlap=overlap)
    assert update.added == history.info().baskets == 303


def outcome(update, *arguments, **options):
    try:
        return update(*arguments, **options)
    except dm.DriftmineError as error:
        return "overlap" in str(error)


READINGS = [
    {"fields": ["key", "label"]},
    {"fields": ["key", "label"], "time": "time"},
    LONG,
    {**LONG, "time": "time"},
    {"item": "label", "time": "time", "bucket": 7},
    {"item": "label", "time": "time", "gap": 1},
]


@pytest.mark.filterwarnings("ignore::driftmine.DriftmineWarning")
@pytest.mark.parametrize("seed", range(36))
def test_exports_that_overlap_are_taken_as_on_one_machine(tmp_path, request, seed):
    if seed % len(READINGS):  # without times or keys, a repeat shows only in a run of many rows
        request.getfixturevalue("small_shards")
    random, reading = Random(seed), READINGS[seed % len(READINGS)]
    keys = pl.row_index() // 3
    table = pl.from_pandas(log(random, 150)).with_columns(key=keys, time=keys + keys // 4)
    ours, expected = dm.BasketHistory(), dm.BasketHistory()
    for call in range(3):
        files = [
            tmp_path / f"{call}-{position}.parquet" for position in range(random.randint(1, 3))
        ]
        for path in files:
            start = random.choice([0, 0, 40, 80, random.randrange(120)])
            table.slice(start, random.choice([0, 40, 40, 70])).write_parquet(path)
        is_frame = random.random() < 0.2
        whole = pd.read_parquet(files[0]) if is_frame else files
        source = partitioned(whole, random) if is_frame else files
        options = reading | {"overlap": random.choice([None, None, "add", "skip", "replace"])}
        result = outcome(dm.dask.update, ours, source, **options)
        assert result == outcome(expected.update, whole, **options)
        assert ours.info()._replace(bytes=0) == expected.info()._replace(bytes=0)
        for when in ({}, {"last": 20}):
            assert_frame_equal(*(each.itemsets(min_count=1, **when) for each in (ours, expected)))


def test_a_file_is_known_by_its_bytes_under_other_options(tmp_path):
    (path := tmp_path / "1.csv").write_text("key,label\n1,a\n2,b\n")
    history = dm.dask.history(path, fields="label")
    with pytest.warns(dm.DriftmineWarning, match="Skipped 2 baskets"):
        dm.dask.update(history, path, fields="key")
    assert history.info().reading == {"fields": ["label"]}


@pytest.mark.filterwarnings("ignore:Skipped")
def test_a_file_that_grows_while_it_is_read_is_not_taken_for_done(tmp_path):
    (path := tmp_path / "1.csv").write_text("label\na\nb\n")
    grown = path.read_text() + "c\n"
    with work.reporting(lambda doing, *_: doing == "Reading" and path.write_text(grown)):
        history = dm.dask.history(path, fields="label")
    history.update(path)
    assert history.info().baskets == 3


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize("is_sorted", [True, False])
def test_a_history_of_events_keeps_its_guarantee(tmp_path, is_sorted):
    table = test_events.alarms()
    for number, part in enumerate((table if is_sorted else table.sort("device")).iter_slices(4500)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    settings = {"within": test_events.WITHIN, "max_len": 3, "error": test_events.ERROR}
    history = dm.dask.history(tmp_path, **settings, frame="log:5m", **test_events.KEYED)
    test_events.assert_guarantee(history, dm.Events(table, **test_events.KEYED), Random(0))
    with pytest.warns(dm.DriftmineWarning, match="Skipped 9,000 events"):
        history.update(tmp_path)


@pytest.mark.filterwarnings("ignore:Skipped")
def test_files_that_were_partly_deleted_are_read_together_again(tmp_path):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    files[0].write_text("key,time,label\n1,1000,t\n2,1100,t\n3,1198,x\n4,1199,y\n")
    files[1].write_text("key,time,label\n3,1200,z\n4,1201,z\n5,1250,t\n6,1400,t\n")
    history = dm.dask.history(files, **LONG, time="time")
    history.delete(start=1050, end=1500)
    dm.dask.update(history, files)
    assert history.info().baskets == 6
