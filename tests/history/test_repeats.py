"""Input that comes again or goes on, where the evidence is exact and nothing may be asked."""

import gzip

import numpy as np
import polars as pl
import pytest

import driftmine as dm
from driftmine.history import growth
from tests.history.samples import (
    BUCKETS,
    FIELDS,
    LONG,
    UNTIMED,
    assert_asks,
    assert_holds,
    history_for,
    log,
)

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")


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


def test_a_basket_may_run_from_one_file_into_the_next(write):
    history, parts = dm.BasketHistory(), [write(log()[:301], "a.csv"), write(log()[301:], "b.csv")]
    history.update(parts, **LONG)
    assert history.update(parts).added == 0
    assert_holds(history, log(), LONG)


def test_a_bad_file_among_good_ones_changes_nothing(write):
    history, good = dm.BasketHistory(), write(log())
    with pytest.raises(dm.DriftmineError):
        history.update([good, write(log(1).drop("kind"), "bad.csv")], **FIELDS)
    assert history.info()[:2] == (0, 0)
    assert history.update(good, **FIELDS).added == 600


def test_an_export_may_start_in_the_middle_of_visits(write):
    row, reading = pl.int_range(600), {"item": "item", "by": "order", "gap": 5, "time": "time"}
    rows = log().with_columns(order=row // 12 * 2 + row % 2, time=1_700_000_000 + row)
    history = dm.BasketHistory()
    for first, last in [(0, 300), (101, 600)]:
        history.update(write(rows[first:last]), **reading)
    assert_holds(history, rows, reading)


def test_one_shared_day_shows_an_overlap(write):
    rows, history = log().with_columns(pl.col("time") // 600 * 86_400 // 200), dm.BasketHistory()
    day = rows["time"][300]
    history.update(write(rows.filter(pl.col("time") <= day)), **FIELDS)
    history.update(write(rows.filter(pl.col("time") >= day)))
    assert_holds(history, rows, FIELDS)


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
    parts, history = [write(log()[:300], "a.csv"), write(log()[300:], "b.csv")], dm.BasketHistory()
    baskets = dm.Baskets(parts, **FIELDS)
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


def test_a_column_that_is_called_file_does_not_make_the_path_matter(write):
    history, rows = dm.BasketHistory(), log().rename({"kind": "file"})
    history.update(write(rows[:300], "a.csv"), fields=["item", "file"], time="time")
    assert history.update(write(rows, "b.csv"))[:2] == (300, 300)


def test_the_next_part_of_a_log_may_start_among_rows_of_one_time(write):
    history = dm.BasketHistory()
    for first, last in [(200, 400), (301, 600), (0, 250)]:
        history.update(write(log()[first:last]), **FIELDS)
    assert_holds(history, log(), FIELDS)


@pytest.mark.parametrize("reading", [LONG, BUCKETS, UNTIMED[0]], ids=str)
def test_a_file_that_grew_at_its_end_is_read_only_once(write, monkeypatch, reading):
    history = dm.BasketHistory()
    history.update(write(log()[:301]), **reading)
    monkeypatch.delattr(growth, "read_prefix")
    history.update(write(log()))
    assert_holds(history, log(), reading)


def test_without_times_no_record_is_dropped_and_the_warning_says_so(write):
    history, paths = dm.BasketHistory(0.5, budget=3000), []
    with pytest.warns(dm.DriftmineWarning, match="over its budget.*records of files"):  # noqa: PT031
        for number in range(30):
            paths.append(write(pl.DataFrame({"n": [number], "item": "a"}), f"{number}.csv"))
            history.update(paths[-1], fields="item")
    assert history.update(paths)[:2] == (0, 30)


def test_a_file_counts_once_in_any_zone(write):
    path = write(log().with_columns(pl.from_epoch("time")))
    history = dm.BasketHistory(tz="Asia/Tokyo")
    history.update(dm.Baskets(path, **FIELDS))
    assert history.update(path).added == 0


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize("reading", [LONG, FIELDS, BUCKETS], ids=str)
def test_exports_that_agree_may_come_in_any_order_and_leave_gaps(write, reading):
    history = dm.BasketHistory()
    for first, last in [(300, 450), (0, 120), (90, 180), (60, 90), (420, 600), (0, 600)]:
        history.update(write(log()[first:last]), **reading)
    assert_holds(history, log(), reading)


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("frame", [None, "log:1s"])
def test_rotated_logs_may_share_some_seconds_even_if_those_are_rolled_up(
    write, frame, newest_first
):
    rows = log(rows=3000, per_second=5).with_row_index("request")
    rows = rows.with_columns(pl.col("time") + pl.col("request") * 7 % 20)  # written when answered
    history, parts = dm.BasketHistory(frame=frame), list(rows.iter_slices(1000))
    for part in parts[::-1] if newest_first else parts:
        history.update(write(part), **FIELDS)
    assert_holds(history, rows, FIELDS)


@pytest.mark.parametrize("per_second", [1, 30])
def test_servers_with_no_line_in_common_all_count(write, per_second):
    logs = [log(seed, per_second=per_second) for seed in range(4)]
    history, reading = dm.BasketHistory(), {"fields": "kind", "time": "time"}
    for size in (301, 600):
        for rows in logs:
            history.update(write(rows[:size]), **reading)
    assert_holds(history, pl.concat(logs), reading)


def test_the_files_of_one_update_are_compared_before_they_roll_up(write):
    logs, history = [log(0), log(0)[90:300], log(1)], dm.BasketHistory(frame="log:60")
    history.update([write(rows, f"{n}.csv") for n, rows in enumerate(logs)], **FIELDS)
    assert_holds(history, pl.concat(logs[::2]), FIELDS)


def test_a_missing_day_may_be_added_to_time_that_is_rolled_up(write):
    history = dm.BasketHistory(frame="log:60")
    for first, last in [(0, 150), (300, 600), (150, 300)]:
        history.update(write(log()[first:last]), **FIELDS)
    assert_holds(history, log(), FIELDS)


VISITS = {"item": "item", "by": "kind", "gap": 9, "time": "time"}


@pytest.mark.parametrize("rolled", [False, True])
@pytest.mark.parametrize("as_files", [False, True])
@pytest.mark.parametrize("reading", [LONG, BUCKETS, VISITS, UNTIMED[0]], ids=str)
def test_chunks_may_cut_baskets_in_two(write, reading, as_files, rolled):
    rows = log().with_columns(pl.col("time") + pl.int_range(600) % 3)
    history = history_for(reading, rolled)
    for chunk in rows.iter_slices(37):
        history.update(write(chunk) if as_files else chunk, **reading)
    assert_holds(history, rows, reading)


def test_the_next_days_numbers_may_start_again(write):
    history = dm.BasketHistory()
    for day in range(3):
        rows = log(day).with_columns(pl.col("order") % 1000, pl.col("time") + day * 86_400)
        history.update(write(rows), **LONG)
    assert history.overview().total == 600


def test_from_memory_only_a_key_and_a_time_make_a_repeat(write):
    history = dm.BasketHistory()
    history.update(write(log()[:300]), **LONG)
    assert history.update(log())[:2] == (100, 100)  # though the file's keys were text
    history = dm.BasketHistory()
    assert [history.update(log(), **FIELDS).added for _ in range(2)] == [600, 600]


def test_an_export_may_have_late_baskets_with_keys(write):
    history = dm.BasketHistory()
    history.update(write(log().filter(~pl.col("order").is_in([30, 70]))), **LONG)
    assert history.update(write(log()))[:2] == (2, 198)


def test_other_rows_of_a_file_may_be_chosen_later(write):
    history, path = dm.BasketHistory(), write(log())
    for kind in "xyx":
        history.update(path, **FIELDS, where=f"kind = '{kind}'")
    assert_holds(history, path, FIELDS)


def test_records_stay_within_the_budget_and_a_file_without_one_is_not_doubled(write):
    history = dm.BasketHistory(0.5, budget="40KB")
    for minute in range(400):
        history.update(
            write(pl.DataFrame({"time": [60 * minute], "item": "a", "kind": "x"})), **FIELDS
        )
    assert history.info().files < 50
    assert history.info().bytes <= 40_000
    again = write(pl.DataFrame({"time": [60 * 100], "item": "a", "kind": "x"}))
    assert history.update(again).added == 0


@pytest.mark.parametrize("reading", [LONG, FIELDS], ids=["keys", "fields"])
def test_a_merge_skips_what_both_have_taken_in(write, reading):
    one, other, same = dm.BasketHistory(), dm.BasketHistory(), dm.BasketHistory()
    for history, rows in ((one, log()[:402]), (other, log()[150:]), (same, log()[:402])):
        history.update(write(rows), **reading)
    assert_holds(one.merge(same).merge(other), log(), reading)
    assert dm.BasketHistory().merge(other).update(write(log()[150:])).added == 0


@pytest.mark.parametrize(
    "spelled_out", [{"time": "time"}, {"format": "access"}, {"encoding": "utf-8"}]
)
def test_an_option_that_only_spells_out_a_default_is_no_other_option(tmp_path, spelled_out):
    lines = [
        f'::1 - - [17/May/2015:10:05:{n:02} +0000] "GET /{n} HTTP/1.1" 200 5\n' for n in range(30)
    ]
    history, path = dm.BasketHistory(), tmp_path / "access.log"
    for size, options in [(10, {}), (20, spelled_out), (30, {})]:
        path.write_text("".join(lines[:size]))
        assert history.update(path, fields="path", **options).added == 10


def events_of(start, end, per_second=1):
    numbers = np.arange(start, end)
    return pl.DataFrame({"time": 1_700_000_000 + numbers // per_second, "event": numbers % 3})


def event_history(*sources, **options):
    history = dm.EventHistory(within="5s")
    for source in sources:
        history.update(source, event="event", time="time", **options)
    return history


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize("lengths", [(200, 930), (610, 1300)])
def test_equal_events_that_batches_split_are_counted_once_in_a_grown_file(write, lengths):
    files = [write(events_of(0, length, per_second=100), f"{length}.csv") for length in lengths]
    assert event_history(*files).info().events == lengths[-1]


@pytest.mark.parametrize("overlap", [None, "skip"])
@pytest.mark.parametrize(("ours", "theirs"), [((0, 1200), (800, 2000)), ((500, 505), (0, 2000))])
def test_event_histories_that_share_some_time_merge(write, ours, theirs, overlap):
    one, other = (event_history(write(events_of(*part))) for part in (ours, theirs))
    assert one.merge(other, overlap=overlap).info().events == 2000


def test_a_copy_among_other_servers_events_is_skipped(write):
    files = [write(events_of(0, end), f"{name}.csv") for name, end in enumerate([90, 90, 120])]
    assert event_history(files, overlap="add").info().events == 120


def test_exports_may_share_a_row_that_has_several_events(write):
    rows = events_of(0, 3).with_columns(event=pl.Series(["r", "p|q", "s"]))
    files = write(rows[:2], "a.csv"), write(rows[1:], "b.csv")
    assert event_history(*files, item_sep="|").info().events == 4


def test_without_times_a_copy_in_another_format_is_noticed(write, tmp_path):
    history, reading = dm.BasketHistory(), {"fields": ["item", "kind"]}
    history.update(write(log()), **reading)
    log().write_parquet(copy := tmp_path / "copy.parquet")
    assert_asks(history, copy)
    assert history.update(copy, overlap="skip")[:2] == (0, 600)


def visits(*rows):
    frame = pl.DataFrame(rows, ["time", "user", "item"], orient="row")
    return frame.with_columns(time=1_700_000_000 + 60 * pl.col("time"))


def test_a_late_row_joins_an_open_visit_to_a_closed_one(write):
    reading = {"by": "user", "gap": "30m", "item": "item", "time": "time"}
    history, rows = dm.BasketHistory(), visits((0, "a", "x"), (40, "a", "y"), (20, "a", "z"))
    history.update(write(rows[:2], "a.csv"), **reading)
    history.update(write(rows[2:], "b.csv"))
    assert_holds(history, rows, reading)


@pytest.mark.parametrize("grouping", [{"by": "user", "gap": "30m"}, {"basket": "user"}])
@pytest.mark.parametrize("how", ["delete", "replace"])
def test_a_basket_that_runs_into_the_next_file_comes_back_whole(write, grouping, how):
    reading = grouping | {"item": "item", "time": "time"}
    rows = visits((0, "a", "x"), (95, "b", "x"), (105, "b", "y"), (200, "c", "x"))
    history, files = dm.BasketHistory(), [write(rows[:2], "1.csv"), write(rows[2:], "2.csv")]
    history.update(files, **reading)
    if how == "delete":
        assert history.delete(end=1_700_006_000).removed == 2
    else:
        with pytest.warns(dm.DriftmineWarning, match="rows after the input's last"):
            history.update(files[0], overlap="replace")
    history.update(files)
    assert_holds(history, rows, reading)


@pytest.mark.parametrize("parts", [[(0, 30), (28, 60)], [(0, 28), (40, 60), (28, 40)]])
def test_exports_that_cut_the_buckets_of_several_keys_go_through(write, parts):
    reading = {"bucket": "10m", "by": "user", "item": "item", "time": "time"}
    history, rows = dm.BasketHistory(), visits(*((t, f"u{t % 4}", "x") for t in range(60)))
    for start, end in parts:
        history.update(write(rows[start:end]), **reading)
    assert_holds(history, rows, reading)


@pytest.mark.parametrize("grouping", [{"by": "user", "gap": "30m"}, {"basket": "user"}])
def test_a_replacement_is_united_with_the_baskets_that_began_before_it(write, grouping):
    reading = grouping | {"item": "item", "time": "time"}
    rows = visits((0, "a", "x"), (95, "b", "x"), (105, "b", "y"), (200, "c", "x"))
    history, files = dm.BasketHistory(), [write(rows[:2], "1.csv"), write(rows[2:], "2.csv")]
    history.update(files, **reading)
    with pytest.warns(dm.DriftmineWarning, match="continues 1 basket"):
        assert history.update(files[1], overlap="replace")[:3] == (1, 0, 1)
    assert_holds(history, rows, reading)


@pytest.mark.parametrize("grouping", [{"by": "user", "gap": "30m"}, {"basket": "user"}])
def test_an_export_that_starts_in_a_rolled_up_basket_asks(write, grouping):
    def days(first, last):  # each has a visit that crosses midnight, which is at minute 107
        shape = [(108, -1, "end"), (800, 0.5, "noon"), (1545, 0, "start")]
        days = range(first, last)
        return visits(*((1440 * d + t, f"u{d + u}", item) for d in days for t, u, item in shape))

    history = dm.BasketHistory(frame="1d:3,1mo", error=0)
    history.update(write(days(0, 20)), **grouping, item="item", time="time")
    assert_asks(history, write(days(16, 21)), match="rolled up")


def test_a_grown_file_continues_an_open_visit_in_any_batch(write, monkeypatch):
    monkeypatch.setattr("driftmine.read.batches.BATCH_ITEMS", 11)
    reading = {"by": "user", "gap": "5m", "item": "item", "time": "time"}
    for seed in range(30):
        random = np.random.default_rng(seed)
        cells = np.sort(random.integers(0, 45, 24)), random.choice(list("abc"), 24), np.arange(24)
        history, rows = dm.BasketHistory(), visits(*zip(*(c.tolist() for c in cells), strict=True))
        history.update(write(rows[:16]), **reading)
        history.update(write(rows))
        assert_holds(history, write(rows), reading)
