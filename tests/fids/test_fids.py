import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftmine as dm
from driftmine.fids import algorithm
from driftmine.generate import dense_baskets, retail_baskets
from tests.history.guarantee import assert_guarantee
from tests.naive.history import Stream

ERROR, COUNT = 0.04, 3000
COLUMNS = {"item": "items", "time": "time"}


@pytest.fixture(scope="module")
def stream():
    return Stream.drifting(0, COUNT)


def timed(*rows):
    return pl.DataFrame(rows, ["time", "items"], orient="row")


def counts(model, **options):
    found = model.itemsets(min_count=1, **options)
    return {"".join(map(str, items)): count for items, count, *_ in found.rows()}


@pytest.mark.parametrize("arrival", ["in order", "late", "newest first"])
@pytest.mark.parametrize(
    "settings",
    [{"batch": "6h"}, {"batch": "1d", "per_level": 1, "tz": "America/New_York"}, {"batch": "1mo"}],
    ids=str,
)
def test_the_guarantee_holds_on_every_interval(stream, settings, arrival):
    model, random = dm.Fids(error=ERROR, **settings), np.random.default_rng(0)
    delays = random.exponential(COUNT / 2, COUNT) * (random.random(COUNT) < 0.2)
    order = np.argsort(np.arange(COUNT) + delays * (arrival == "late"))
    updates = np.split(order, np.sort(random.integers(COUNT, size=12)))
    table = stream.table()
    for rows in reversed(updates) if arrival == "newest first" else updates:
        model.update(table[rows], **COLUMNS)
    assert model.windows()["slack"].max() > 0
    assert_guarantee(model, stream, ERROR, intervals=5)


@pytest.mark.parametrize("batch", [3, 100, 10_000])
def test_the_guarantee_holds_without_times(stream, batch, monkeypatch):
    monkeypatch.setattr(algorithm, "_LONG_BATCH", 500)
    model = dm.Fids(batch, ERROR)
    for first in range(0, COUNT, 370):
        model.update(stream.baskets[first : first + 370])
    assert model.windows()["slack"].max() >= 16
    assert_guarantee(model, Stream(range(COUNT), stream.baskets), ERROR, intervals=5)


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
def test_it_agrees_with_a_history_where_both_are_exact(stream, kind):
    model, history = dm.Fids("1d", per_level=3), dm.BasketHistory(frame="log:1d:3")
    for each in (model, history):
        each.update(stream.table(slice(1500)), **COLUMNS)
    windows = model.windows().drop("bytes")
    assert_frame_equal(windows, history.windows().drop("bytes"))
    assert windows["slack"].sum() == 0
    for start, end, *_ in windows.rows():
        for query in [{"start": start, "end": end, "min_count": 1}, {"end": end, "min_count": 3}]:
            assert_frame_equal(
                model.itemsets(**query, kind=kind), history.itemsets(**query, kind=kind)
            )


def test_one_update_equals_many_with_a_pickle_between(stream):
    whole, parts = dm.Fids("1d", ERROR), dm.Fids("1d", ERROR)
    whole.update(dm.Baskets(stream.table(), **COLUMNS))
    parts.update(stream.table(slice(1)), **COLUMNS)
    for part in stream.table(slice(1, None)).iter_slices(333):
        parts.itemsets(top=1)
        parts = pickle.loads(pickle.dumps(parts))
        parts.update(part)
    assert_frame_equal(parts.windows(), whole.windows())
    assert_frame_equal(parts.itemsets(min_support=0.05), whole.itemsets(min_support=0.05))


def test_size_hardly_grows_while_the_items_keep_changing():
    model, sizes = dm.Fids(100, 0.05), []
    for start in range(0, 12_800, 1_600):
        model.update(
            retail_baskets(1_600, length=3, item_lifetime=1_000, start=start), item="items"
        )
        sizes.append((model.windows()["bytes"].sum(), model._state.numbering.primes.max()))
    assert (np.array(sizes[-1]) < 2 * np.array(sizes[0])).all()


def test_an_interval_may_not_cut_a_window():
    model = dm.Fids(2)
    model.update([["p"], ["q"], ["r"], ["s"]])
    with pytest.raises(dm.IntervalError, match="from 0 to 4 and from 2 to 4"):
        model.itemsets(start=1)
    assert counts(model, start=3, snap=True) == {"r": 1, "s": 1}


@pytest.mark.parametrize(
    ("limit", "value"), [("MOST_ITEMSETS", 300), ("MOST_ITEMS", 3000), ("LONGEST", 29)]
)
def test_a_refusal_points_to_the_history_and_changes_nothing(monkeypatch, limit, value):
    monkeypatch.setattr(algorithm, limit, value)
    model = dm.Fids(2)
    model.update([[0, 4], [0, 8], [0, 4, 8]])
    before = pickle.dumps(model)
    with pytest.raises(dm.DriftmineError, match=f"{value:,}.*BasketHistory"):
        model.update([[0, 4], [7], *dense_baskets(90)["items"].to_list()])
    assert pickle.dumps(model) == before
    model.update([[4]])
    assert counts(model, start=2, max_len=1) == {"0": 1, "4": 2, "8": 1}


def test_baskets_that_cannot_fit_are_refused_before_any_is_taken(monkeypatch):
    monkeypatch.setattr(algorithm, "MOST_ITEMSETS", 300)
    monkeypatch.delattr(algorithm.Summary, "update")
    for batch, error in [(2, 0.001), (200, 0.1)]:
        with pytest.raises(dm.DriftmineError, match="limit of 300 itemsets"):
            dm.Fids(batch, error).update(dense_baskets(500)["items"].to_list())


def test_a_long_basket_is_one_itemset():
    model = dm.Fids(10)
    model.update([range(3000), range(1000, 4000), []])
    closed = model.itemsets(min_count=1, kind="closed")
    assert closed.select(pl.col("items").list.len(), "count").rows() == [
        (2000, 2),
        (3000, 1),
        (3000, 1),
    ]
    assert model.overview().total == 3


def test_labels_have_one_type_in_every_interval():
    model = dm.Fids(1)
    model.update([[]])
    model.update([[7], [7]])
    assert model.itemsets(top=1).schema["items"] == pl.List(pl.Int64)
    model.update([["7", "x"]])
    assert counts(model) == {"7": 3, "x": 1, "7x": 1}


def test_an_empty_one_answers_with_empty_tables():
    model = dm.Fids("30s")
    model.update([])
    assert model.itemsets(top=3, last="1h").columns == ["items", "count", "count_max", "support"]
    assert model.windows().shape == (0, 5)


def test_it_has_no_baskets_to_show():
    with pytest.raises(dm.DriftmineError, match="only counts"):
        dm.Fids(1).occurrences(["p"])


def test_times_and_positions_do_not_mix():
    with_times, without = dm.Fids(5), dm.Fids(5)
    with_times.update(timed((5, ["p"])), **COLUMNS)
    without.update([["p"]])
    for model, source, options in [
        (with_times, [["p"]], {}),
        (without, timed((5, ["p"])), COLUMNS),
        (dm.Fids("30s"), [["p"]], {}),
    ]:
        with pytest.raises(dm.DriftmineError, match="time"):
            model.update(source, **options)


def test_a_stray_future_time_is_a_bad_row():
    now, model = datetime.now(UTC), dm.Fids("1h")
    rows = timed((now, ["q"]), (now + timedelta(days=900), ["x"]))
    with pytest.raises(dm.DriftmineError, match="skip_bad"):
        model.update(rows, **COLUMNS)
    with pytest.warns(dm.DriftmineWarning):
        model.update(dm.Baskets(rows, **COLUMNS), skip_bad=True)
    assert counts(model) == {"q": 1}


@pytest.mark.parametrize(
    "settings",
    [{"batch": None}, {"batch": 0}, {"batch": "soon"}, {"batch": True}, {"error": 1},
     {"per_level": 0}, {"per_level": 1.5}, {"per_level": 10**6}, {"tz": "Mars/Base"}],
)  # fmt: skip
def test_bad_settings_are_named(settings):
    with pytest.raises(dm.DriftmineError, match=next(iter(settings))):
        dm.Fids(**{"batch": 10} | settings)
