import gzip

import numpy as np
import polars as pl
import pytest

import driftmine as dm
from driftmine.history import intake
from driftmine.read import batches

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")

LONG = {"basket": "order", "item": "item", "time": "time"}
FIELDS = {"fields": ["item", "kind"], "time": "time"}
BUCKETS = {"item": "item", "bucket": 60, "time": "time"}
UNTIMED = [{"basket": "order", "item": "item"}, {"fields": ["item", "kind"]}]


def log(seed=0, rows=600, per_second=0.25):
    """Rows in order of time, three to an order."""
    random, order = np.random.default_rng(seed), np.arange(rows) // 3
    return pl.DataFrame(
        {
            "order": order + 1000 * seed,
            "time": 1_700_000_000 + (3 * order / per_second).astype(np.int64),
            "item": random.choice(list("abcdefgh"), rows),
            "kind": random.choice(list("xy"), rows),
        }
    )


@pytest.fixture
def write(tmp_path):
    def write(rows, name="log.csv"):
        rows.write_csv(tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture(params=["whole", "in batches"])
def _any_size(request, monkeypatch):
    if request.param == "in batches":
        monkeypatch.setattr(batches, "BATCH_ITEMS", 250)
        monkeypatch.setattr(intake, "_REREAD", 0)


def assert_holds(history, source, reading):
    expected = dm.Baskets(source, **reading)
    assert history.overview().total == len(expected)
    assert history.itemsets(min_count=1).equals(expected.itemsets(min_count=1))


def history_for(reading, rolled):
    return dm.BasketHistory(frame=("log:120" if "time" in reading else "log:8") if rolled else None)


@pytest.mark.parametrize("rolled", [False, True])
@pytest.mark.parametrize("reading", [LONG, FIELDS, BUCKETS, *UNTIMED], ids=str)
def test_the_same_content_adds_nothing(write, reading, rolled):
    history, path = history_for(reading, rolled), write(log())
    packed = path.with_name("copy.csv.gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    total = history.update(dm.Baskets(path, **reading)).added
    for again in [path, packed, dm.Baskets(path, **reading)]:
        with pytest.warns(dm.DriftmineWarning, match=f"Skipped {total} baskets"):
            assert history.update(again)[:2] == (0, total)
    assert_holds(history, path, reading)


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize("rolled", [False, True])
@pytest.mark.parametrize("reading", [LONG, FIELDS, BUCKETS, *UNTIMED], ids=str)
def test_a_grown_file_adds_its_end_and_completes_its_last_basket(write, reading, rolled):
    history = history_for(reading, rolled)
    for rows in (301, 303, 600):
        history.update(write(log()[:rows]), **reading)
    assert_holds(history, write(log()), reading)


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize("rolled", [False, True])
def test_a_file_may_grow_by_rows_of_any_time(write, rolled):
    history, rows = history_for(FIELDS, rolled), log().sample(fraction=1, shuffle=True, seed=0)
    history.update(dm.Baskets(write(rows[:300]), **FIELDS))
    assert history.update(write(rows))[:2] == (300, 300)
    assert_holds(history, rows, FIELDS)


def test_a_line_that_was_half_written_is_replaced(tmp_path):
    path, history = tmp_path / "baskets.dat", dm.BasketHistory()
    text = "".join(f"1 {number} 345\n" for number in range(10, 30))
    for size in (106, len(text), len(text)):
        path.write_text(text[:size])
        history.update(path)
    assert_holds(history, path, {})


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize(
    ("reading", "rolled"),
    [(LONG, False), (LONG, True), (FIELDS, False), (FIELDS, True), (UNTIMED[0], False)],
    ids=str,
)
def test_overlapping_exports_add_only_what_is_new(write, reading, rolled):
    history = history_for(reading, rolled)
    for first, last in [(0, 300), (90, 450), (420, 600)]:
        history.update(write(log()[first:last], f"{first}.csv"), **reading)
    assert_holds(history, log(), reading)


@pytest.mark.parametrize("per_second", [1, 300])
def test_alike_logs_of_other_servers_and_hours_all_count(write, per_second):
    logs = [log(seed, per_second=per_second) for seed in range(12)]
    history, reading = dm.BasketHistory(), {"fields": "kind", "time": "time"}
    for rows in logs:
        history.update([write(rows[:301], "early.csv"), write(rows[301:], "late.csv")], **reading)
    assert_holds(history, pl.concat(logs), reading)


def test_keys_that_start_again_are_no_repeats(write):
    history = dm.BasketHistory()
    for seed in range(3):
        history.update(write(log(seed).with_columns(pl.col("order") % 1000)), **UNTIMED[0])
    assert history.overview().total == 600


def test_a_basket_may_run_from_one_file_into_the_next(write):
    history, files = dm.BasketHistory(), [write(log()[:301], "a.csv"), write(log()[301:], "b.csv")]
    history.update(files, **LONG)
    assert history.update(files).added == 0
    assert_holds(history, log(), LONG)


def test_from_memory_only_a_key_and_a_time_make_a_repeat(write):
    history = dm.BasketHistory()
    history.update(write(log()[:300]), **LONG)
    assert history.update(log())[:2] == (100, 100)  # though the file's keys were text
    assert history.update(log().with_columns(pl.col("time") + 1)).added == 200
    assert [history.update(log(), **FIELDS).added for _ in range(2)] == [600, 600]


def test_a_bad_file_among_good_ones_changes_nothing(write):
    history, good = dm.BasketHistory(), write(log())
    with pytest.raises(dm.DriftmineError):
        history.update([good, write(log(1).drop("kind"), "bad.csv")], **FIELDS)
    assert history.info()[:2] == (0, 0)
    assert history.update(good, **FIELDS).added == 600


def test_merging_never_counts_a_file_twice(write):
    def two(reading):
        histories = dm.BasketHistory(), dm.BasketHistory()
        for history in histories:
            history.update(write(log()), **reading)
        return histories

    assert_holds(dm.BasketHistory.merge(*two(LONG)), log(), LONG)
    with pytest.raises(dm.DriftmineError, match="same file"):
        dm.BasketHistory.merge(*two(FIELDS))
    assert dm.BasketHistory().merge(two(FIELDS)[0]).update(write(log())).added == 0
