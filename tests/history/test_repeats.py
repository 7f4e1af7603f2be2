import gzip

import numpy as np
import polars as pl
import pytest

import driftmine as dm
from driftmine.history import intake
from driftmine.history.outline import combined, edges, outline_of
from driftmine.read import batches

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")

LONG = {"basket": "order", "item": "item", "time": "time"}
FIELDS = {"fields": ["item", "kind"], "time": "time"}
ORDERS = {"fields": ["order", "item"], "time": "time"}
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


@pytest.mark.parametrize("reading", [LONG, FIELDS, BUCKETS, *UNTIMED], ids=str)
def test_the_same_content_adds_nothing(write, reading):
    history, path = history_for(reading, rolled=True), write(log())
    packed = path.with_name("copy.csv.gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    total = history.update(dm.Baskets(path, **reading)).added
    for again in [path, packed, dm.Baskets(path, **reading)]:
        with pytest.warns(dm.DriftmineWarning, match=f"Skipped {total} baskets"):
            assert history.update(again)[:2] == (0, total)
    assert_holds(history, path, reading)


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize("reading", [LONG, FIELDS, BUCKETS, *UNTIMED], ids=str)
def test_a_grown_file_adds_its_end_and_completes_its_last_basket(write, reading):
    history = history_for(reading, rolled=True)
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


@pytest.mark.parametrize("cut", [6, 16, 106])
def test_a_line_that_was_half_written_is_replaced(tmp_path, cut):
    path, history = tmp_path / "baskets.dat", dm.BasketHistory()
    text = "".join(f"1 {number} 345\n" for number in range(10, 30))
    for size in (cut, len(text), len(text)):
        path.write_text(text[:size])
        history.update(path)
    assert_holds(history, path, {})


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize("rolled", [False, True])
@pytest.mark.parametrize("reading", [LONG, FIELDS, UNTIMED[0]], ids=str)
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


@pytest.mark.filterwarnings("ignore:The history needs")
@pytest.mark.parametrize("settings", [{}, {"budget": "4KB"}, {"frame": "1m:2,10m"}], ids=str)
@pytest.mark.parametrize("reading", [LONG, FIELDS], ids=["keys", "fields"])
def test_exports_may_come_in_any_order_and_lie_inside_one_another(write, reading, settings):
    history = dm.BasketHistory(**settings)
    for first, last in [(300, 600), (0, 360), (90, 180), (0, 600)]:
        history.update(write(log()[first:last]), **reading)
    assert_holds(history, log(), reading)


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize("reading", [LONG, ORDERS], ids=["keys", "fields"])
def test_late_baskets_are_added_though_their_time_is_rolled_up(write, reading):
    rows, history = log() if reading is LONG else log()[::3], dm.BasketHistory(frame="log:120")
    early = rows.filter(~pl.col("order").is_in([30, 70, *range(150, 200)]))
    history.update(write(early), **reading)
    assert history.update(write(rows.filter(pl.col("order") >= 10))).added == 52
    assert_holds(history, rows, reading)


def test_late_baskets_that_cannot_be_told_from_repeats_are_refused(write):
    history, late = (
        dm.BasketHistory(frame="log:120"),
        pl.col("order").is_in([30, 31, 33, 34, 36, 37]),
    )
    history.update(write(log()[:450].filter(~late)), **LONG)
    with pytest.raises(dm.DriftmineError, match=r"[2-6] baskets more .* skip_bad"):
        history.update(write(log()))
    assert history.update(write(log().filter(late), "late.csv")).added == 6
    with pytest.warns(dm.DriftmineWarning, match="left out"):
        assert history.update(write(log()), skip_bad=True).added == 50
    assert_holds(history, log(), LONG)


@pytest.mark.parametrize("rolled", [False, True])
def test_an_export_may_start_in_the_middle_of_visits(write, rolled):
    row, reading = pl.int_range(600), {"item": "item", "by": "order", "gap": 5, "time": "time"}
    rows = log().with_columns(order=row // 12 * 2 + row % 2, time=1_700_000_000 + row)
    history = history_for(reading, rolled)
    for first, last in [(0, 300), (101, 600)]:
        history.update(write(rows[first:last]), **reading)
    assert_holds(history, rows, reading)


def test_one_shared_day_shows_an_overlap(write):
    rows, history = log().with_columns(pl.col("time") // 600 * 86_400 // 200), dm.BasketHistory()
    day = rows["time"][300]
    history.update(write(rows.filter(pl.col("time") <= day)), **FIELDS)
    history.update(write(rows.filter(pl.col("time") >= day)))
    assert_holds(history, rows, FIELDS)


@pytest.mark.parametrize("rolled", [False, True])
def test_servers_whose_logs_end_in_the_same_health_checks_all_count(write, rolled):
    checks = log().with_columns(item=pl.lit("health"), kind=pl.lit("x"))[::3]
    logs = [pl.concat([log(seed)[:300], checks]).sort("time") for seed in range(3)]
    history = history_for(FIELDS, rolled)
    for rows in logs:
        history.update(write(rows), **FIELDS)
    assert_holds(history, pl.concat(logs), FIELDS)


def test_shops_that_number_alike_all_count_though_one_basket_is_equal(write):
    one, other = log(), log(1).with_columns(pl.col("order") - 1000, pl.col("time") + 5)
    history = dm.BasketHistory(frame="log:120")
    history.update(write(one), **LONG)
    assert history.update(write(pl.concat([other[:-3], one[-3:]])))[:2] == (199, 1)


def test_a_held_key_and_time_with_other_items_has_a_warning_of_its_own(write):
    history = dm.BasketHistory()
    history.update(write(log()[:3]), **LONG)
    with pytest.warns(dm.DriftmineWarning, match="1 basket whose key .* other items"):
        assert history.update(write(log()[:3].with_columns(item=pl.lit("z"))))[:2] == (0, 1)


def test_without_times_an_export_meets_the_newest_baskets_with_its_keys(write):
    history, days = dm.BasketHistory(), [log(0), log(1).with_columns(pl.col("order") - 1000)]
    for rows in (days[0], days[1][:300], days[1][150:]):
        history.update(write(rows), **UNTIMED[0])
    assert_holds(history, pl.concat([log(0), log(1)]), UNTIMED[0])


def test_without_times_all_baskets_of_a_file_may_grow(write):
    history, rows = dm.BasketHistory(), log().sort(pl.int_range(600) % 3, maintain_order=True)
    for size in (300, 600):
        history.update(write(rows[:size]), **UNTIMED[0])
    assert_holds(history, rows, UNTIMED[0])


@pytest.mark.parametrize("reading", [LONG, FIELDS, UNTIMED[1]], ids=str)
def test_baskets_of_several_files_count_as_each_of_them(write, reading):
    a, b, c = (write(log()[at : at + 150], f"{at}.csv") for at in (0, 150, 300))
    history = history_for(reading, rolled=True)
    history.update(dm.Baskets([a, b], **reading))
    assert [history.update(path).added for path in (b, a)] == [0, 0]
    history.update(dm.Baskets([b, c], **reading))
    assert_holds(history, log()[:450], reading)


def test_baskets_stay_as_they_were_read_when_their_files_change(write):
    files, history = [write(log()[:300], "a.csv"), write(log()[300:], "b.csv")], dm.BasketHistory()
    baskets = dm.Baskets(files, **FIELDS)
    write(log(1), "b.csv")
    history.update(baskets)
    assert_holds(history, log(), FIELDS)


@pytest.mark.parametrize(
    "other", [{"fields": "item", "time": "time"}, {"where": "kind = 'x'"}, LONG], ids=str
)
def test_a_file_counts_once_under_any_options(write, other):
    history, path = dm.BasketHistory(frame="log:120"), write(log())
    history.update(path, **FIELDS)
    assert history.update(path, **other).added == 0
    assert history.info().reading == {"fields": ["item", "kind"], "time": ["time"]}


def test_a_file_counts_once_in_any_zone(write):
    path = write(log().with_columns(pl.from_epoch("time")))
    history = dm.BasketHistory(tz="Asia/Tokyo")
    history.update(dm.Baskets(path, **FIELDS))
    assert history.update(path).added == 0


def test_other_rows_of_a_file_may_be_chosen_later(write):
    history, path = dm.BasketHistory(frame="log:120"), write(log())
    for kind in "xyx":
        history.update(path, **FIELDS, where=f"kind = '{kind}'")
    assert_holds(history, path, FIELDS)


@pytest.mark.parametrize("reading", [LONG, FIELDS], ids=["keys", "fields"])
def test_merging_never_counts_overlapping_exports_twice(write, reading):
    def two(rolled):
        histories = history_for(reading, rolled), history_for(reading, rolled)
        for history, rows in zip(histories, (log()[:400], log()[150:]), strict=True):
            history.update(write(rows), **reading)
        return histories

    with pytest.raises(dm.DriftmineError, match="overlap"):
        dm.BasketHistory.merge(*two(rolled=True))
    if reading is LONG:
        assert_holds(dm.BasketHistory.merge(*two(rolled=False)), log(), reading)


def test_an_outline_is_the_same_however_its_baskets_are_split():
    random = np.random.default_rng(0)
    for span in (3, 40, 1000, 2**62):
        times = np.sort(random.integers(-span, span, 500))
        prints, part = random.integers(2**63, size=500).astype(np.uint64), random.random(500) ** 3
        parts = (outline_of(times[rows], prints[rows]) for rows in (part < 0.001, part >= 0.001))
        whole = outline_of(times, prints)
        assert combined(*parts) == whole
        firsts, lasts = times.searchsorted(edges(whole))
        assert (lasts - firsts == whole["counts"]).all()
        assert whole["counts"].sum() == 500
