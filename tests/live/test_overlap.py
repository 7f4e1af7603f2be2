"""`watch`, `Monitor` and `ingest` share one record of what a history has consumed."""

import gzip
from itertools import count

import pytest

import driftmine as dm
from tests.live.streams import counts, records

ROWS = [(1000 + n // 4, n // 4 + n % 3, "abc"[n % 3]) for n in range(60)]
READINGS = {
    "rows": "--fields k,v --time t",
    "baskets": "--basket k --item v --time t",
    "untimed": "--fields k,v",
    "untimed baskets": "--basket k --item v",
    "sessions": "--by k --gap 1s --item v --time t",
    "buckets": "--by k --bucket 2s --item v --time t",
}


def as_csv(rows):
    return "t,k,v\n" + "".join(f"{t},{k},{v}\n" for t, k, v in rows)


@pytest.fixture
def feed(driftmine, tmp_path):
    """Write a file, and give it to the store with one of the commands."""

    def run(command, name, text, options):
        packed = gzip.compress(text.encode()) if name.endswith(".gz") else text.encode()
        (tmp_path / name).write_bytes(text.encode("utf-16") if "16" in name else packed)
        if command == "ingest":
            return driftmine(f"ingest s.db {name} {options}")
        return driftmine(f"watch {name} --store s.db --no-follow --min-count 1 {options}")

    return run


def held(tmp_path, name="s.db"):
    history = dm.BasketHistory.open(tmp_path / name)
    return history.overview().total, history.itemsets(min_count=1)["count"].sum()


@pytest.mark.parametrize(
    ("steps", "reading"),
    [
        *(("watch:a.csv:20 ingest:a.csv:41 watch:a.csv:60", reading) for reading in READINGS),
        ("ingest:a.csv:31 watch:a.csv:60 ingest:a.csv:60", "rows"),
        ("ingest:a.csv:31 watch:a.csv:60 ingest:a.csv:60", "baskets"),
        ("watch:a.csv:31 watch:b.csv:60 watch:c.csv.gz:60", "untimed"),
        ("watch:a.csv.gz:31 ingest:a.csv:41 watch:b.csv.gz:60", "baskets"),
        ("ingest:a16.csv:31 watch:b16.csv:60 ingest:a16.csv:60", "untimed"),
    ],
)
def test_a_growing_log_is_counted_once_under_any_name(driftmine, feed, tmp_path, steps, reading):
    options = READINGS[reading]
    for command, name, length in (step.split(":") for step in steps.split()):
        outcome = feed(command, name, as_csv(ROWS[: int(length)]), options)
        assert outcome.status == 0, outcome.err
    (tmp_path / "whole.csv").write_text(as_csv(ROWS))
    driftmine(f"ingest whole.db whole.csv {options}")
    assert held(tmp_path) == held(tmp_path, "whole.db")


@pytest.mark.parametrize("reading", ["rows", "baskets"])
def test_a_log_that_was_rotated_since_an_ingest_is_finished(driftmine, feed, tmp_path, reading):
    feed("ingest", "a.csv", as_csv(ROWS[:20]), READINGS[reading])
    (tmp_path / "a.csv.1.gz").write_bytes(gzip.compress(as_csv(ROWS[:30]).encode()))
    assert feed("watch", "a.csv", as_csv(ROWS[30:]), "").status == 0
    (tmp_path / "whole.csv").write_text(as_csv(ROWS))
    driftmine(f"ingest whole.db whole.csv {READINGS[reading]}")
    assert held(tmp_path) == held(tmp_path, "whole.db")


def test_reports_after_an_ingest_begin_with_the_new_lines_and_count_the_old(feed):
    feed("ingest", "a.csv", as_csv(ROWS[:30]), "--fields v --time t")
    reports = feed("watch", "a.csv", as_csv(ROWS), "--every 5s").rows
    assert [(report["start"][14:19], report["total"]) for report in reports] == [
        ("16:45", 20),
        ("16:50", 20),
    ]


@pytest.mark.parametrize("rest", ["", "b"])
def test_a_line_that_ingest_took_without_its_end_is_not_counted_again(feed, tmp_path, rest):
    feed("ingest", "a.csv", "t,v\n1,a\n2,a", "--fields v --time t")
    feed("watch", "a.csv", f"t,v\n1,a\n2,a{rest}\n3,c\n", "")
    history = dm.BasketHistory.open(tmp_path / "s.db")
    assert (history.overview().total, history.count([["v=a"]])["count"][0]) == (3, 1 + (not rest))


@pytest.mark.parametrize(("overlap", "total"), [("add", 30 + 39), ("skip", 60), ("replace", 59)])
def test_a_file_that_partly_repeats_the_store_asks_for_overlap(feed, tmp_path, overlap, total):
    rows = [(1000 + n, n, "a") for n in range(60)]
    feed("ingest", "a.csv", as_csv(rows[:30]), "--fields k,v --time t")
    later = as_csv(rows[20:25] + rows[26:])
    asked = feed("watch", "b.csv", later, "--every 1h")
    assert (asked.status, "--overlap" in asked.err, held(tmp_path)[0]) == (2, True, 30)
    for _ in range(2):
        assert feed("watch", "b.csv", later, f"--overlap {overlap}").status == 0
        assert held(tmp_path)[0] == total


def test_the_log_of_another_server_is_added_without_a_question(feed, tmp_path):
    for server, delay in [("a", 0), ("b", 0.5)]:
        lines = records((1000 + n + delay, server, "ok") for n in range(30))
        outcome = feed("watch", f"{server}.jsonl", "\n".join(lines) + "\n", "--fields v --time t")
        assert counts(outcome.rows[-1]) == {("v=ok",): 10}
    assert held(tmp_path)[0] == 60


def test_other_columns_for_a_file_that_was_watched_ask(feed, tmp_path):
    feed("watch", "a.csv", as_csv(ROWS[:30]), "--fields v --time t")
    assert "--overlap" in feed("watch", "a.csv", as_csv(ROWS), "--fields k,v --time t").err
    feed("watch", "a.csv", as_csv(ROWS), "--fields k,v --time t --overlap replace")
    assert held(tmp_path) == (60, 180)


def test_starting_at_the_latest_leaves_the_earlier_lines_to_ingest(feed, tmp_path):
    rows = [(1000 + n, n, "a") for n in range(30)]
    for length in (10, 20, 30):
        feed("watch", "a.csv", as_csv(rows[:length]), "--fields k,v --time t --start-at latest")
    assert held(tmp_path)[0] == 20
    assert (feed("ingest", "a.csv", as_csv(rows), "").status, held(tmp_path)[0]) == (0, 30)


def test_a_monitor_takes_only_the_new_rows_of_a_file(feed, tmp_path):
    feed("ingest", "a.csv", as_csv(ROWS[:20]), "--fields k,v --time t")
    with dm.Monitor(every="1h", store=tmp_path / "s.db") as monitor:
        for length in (40, 40, 60):
            (tmp_path / "a.csv").write_text(as_csv(ROWS[:length]))
            monitor.update(tmp_path / "a.csv")
            assert monitor.report().total == length
    assert (feed("ingest", "a.csv", as_csv(ROWS), "").status, held(tmp_path)) == (0, (60, 180))


def expected(tmp_path, rows, **reading):
    (tmp_path / "whole.csv").write_text(as_csv(rows))
    baskets = dm.Baskets(tmp_path / "whole.csv", **reading)
    return len(baskets), baskets.itemsets(min_count=1)["count"].sum()


@pytest.mark.parametrize("between", ["", "--overlap replace"])
def test_an_ingest_that_adds_no_basket_between_two_runs_doubles_none(feed, tmp_path, between):
    options = READINGS["baskets"]
    rows = [(1000 + n // 3, n // 3, "abc"[n % 3]) for n in range(60)]
    assert feed("watch", "a.csv", as_csv(rows[:31]), options).status == 0
    assert feed("ingest", "a.csv", as_csv(rows[:32]), f"{options} {between}").status == 0
    assert feed("watch", "a.csv", as_csv(rows), options).status == 0
    assert held(tmp_path) == expected(tmp_path, rows, basket="k", item="v", time="t")


def test_a_watched_file_that_a_later_export_overwrites_adds_only_the_rest(feed, tmp_path):
    for rows in (ROWS[:40], ROWS[20:]):
        assert feed("watch", "a.csv", as_csv(rows), READINGS["rows"]).status == 0
    assert held(tmp_path) == expected(tmp_path, ROWS, fields=["k", "v"], time="t")


@pytest.mark.parametrize(("command", "name"), [("ingest", "b.csv"), ("watch", "a.csv")])
def test_without_times_the_end_of_a_watched_file_is_recognised(feed, tmp_path, command, name):
    assert feed("watch", "a.csv", as_csv(ROWS[:40]), READINGS["untimed"]).status == 0
    outcome = feed(command, name, as_csv(ROWS[20:]), READINGS["untimed"])
    assert "--overlap" in outcome.err
    assert held(tmp_path)[0] == 40


def test_a_half_written_item_does_not_come_back_with_the_open_baskets(feed, tmp_path):
    options, rows = READINGS["baskets"], [(t, k, v * 3) for t, k, v in ROWS]
    assert feed("watch", "a.csv", as_csv(rows[:20]), options).status == 0
    assert feed("ingest", "a.csv", as_csv(rows[:40])[:-2], options).status == 0
    assert feed("watch", "a.csv", as_csv(rows), options).status == 0
    assert held(tmp_path) == expected(tmp_path, rows, basket="k", item="v", time="t")


def follow(tmp_path, reading, change):
    """Follow `a.csv`. Call `change` once the first lines are read, and read on a little."""
    polls = count()

    def is_stopping():
        if (poll := next(polls)) == 2:
            change()
        return poll > 5

    monitor = dm.Monitor(every=1000, top=1, store=tmp_path / "s.db")
    with monitor.watch(tmp_path / "a.csv", **reading) as watcher:
        list(watcher.reports(is_stopping))


@pytest.mark.parametrize("cut", [2, 5])  # inside the item, or so that the row is bad
@pytest.mark.parametrize("reading", [{"fields": "v"}, {"basket": "k", "item": "v"}])
def test_a_half_line_of_an_update_is_mended_if_it_ends_while_followed(tmp_path, reading, cut):
    rows, log = [(t, k, v * 3) for t, k, v in ROWS], tmp_path / "a.csv"
    log.write_text(start := as_csv(rows[:40])[:-cut])
    with dm.BasketHistory.open(tmp_path / "s.db") as history:
        history.update(log, **reading, skip_bad=True)

    def finish():
        with log.open("a") as file:
            file.write(as_csv(rows)[len(start) :])

    if "basket" in reading:
        with pytest.raises(dm.DriftmineError, match="Start again"):
            follow(tmp_path, reading, finish)
    follow(tmp_path, reading, list if "basket" in reading else finish)
    found = dm.BasketHistory.open(tmp_path / "s.db").itemsets(min_count=1).select("items", "count")
    truth = dm.Baskets(log, **reading).itemsets(min_count=1).select("items", "count")
    assert sorted(found.rows()) == sorted(truth.rows())


def test_a_monitor_mends_the_half_line_of_its_last_update(tmp_path):
    rows, reading = [(t, k, v * 3) for t, k, v in ROWS], {"basket": "k", "item": "v", "time": "t"}
    with dm.Monitor(every="1h", top=1, store=tmp_path / "s.db") as monitor:
        for text in (as_csv(rows[:40])[:-2], as_csv(rows)):
            (tmp_path / "a.csv").write_text(text)
            monitor.update(tmp_path / "a.csv", **reading)
    assert held(tmp_path) == expected(tmp_path, rows, **reading)


def test_a_longer_copy_that_replaces_a_followed_file_before_a_commit_adds_the_rest(tmp_path):
    log, copy = tmp_path / "a.csv", tmp_path / "new"
    log.write_text(as_csv(ROWS[:20]))
    copy.write_text(as_csv(ROWS))

    def replace():
        with log.open("a") as file:
            file.write(as_csv(ROWS[20:25]).partition("\n")[2])
        copy.replace(log)

    follow(tmp_path, {"fields": ["k", "v"]}, replace)
    assert held(tmp_path)[0] == 60


def test_without_times_watch_does_not_guess_where_the_bucket_of_an_ingest_ends(feed, tmp_path):
    assert feed("ingest", "a.csv", as_csv(ROWS[:30]), "--bucket 4 --item v").status == 0
    assert "--overlap add" in feed("watch", "a.csv", as_csv(ROWS), "").err
    assert feed("ingest", "a.csv", as_csv(ROWS), "").status == 0
    assert held(tmp_path) == expected(tmp_path, ROWS, bucket=4, item="v")


def test_a_visit_that_grows_in_time_alone_is_continued_by_the_next_file(feed, tmp_path):
    rows, options = [(1000 + 4 * n, 1, "a") for n in range(30)], "--by k --gap 5s --item v --time t"
    for name, start, end in [("a", 0, 5), ("b", 5, 10), ("b", 5, 20), ("c", 20, 30)]:
        command = "watch" if end == 10 else "ingest"
        assert feed(command, f"{name}.csv", as_csv(rows[start:end]), options).status == 0
    assert held(tmp_path) == (1, 1)


def syslog(numbers):
    return "".join(f"2024-05-01T12:00:{n:02}Z web app[7]: step {n}\n" for n in numbers)


def test_the_last_record_of_a_rotated_log_is_kept(feed, tmp_path):
    assert feed("watch", "a.log", syslog(range(10)), "--fields message").status == 0
    (tmp_path / "a.log").write_text(syslog(range(20)))
    (tmp_path / "a.log").rename(tmp_path / "a.log.1")
    assert feed("watch", "a.log", syslog(range(20, 30)), "--fields message").status == 0
    assert held(tmp_path) == (30, 30)


def test_no_record_that_is_read_only_as_a_header_is_counted(feed, tmp_path):
    assert feed("ingest", "a.log", syslog(range(10)), "--fields message").status == 0
    assert feed("watch", "b.log.gz", syslog(range(30)), "--fields message").status == 0
    assert held(tmp_path) == (30, 30)


@pytest.mark.parametrize("overlap", ["", "--overlap replace"])
def test_a_compressed_correction_that_starts_alike_is_not_taken_as_read(feed, tmp_path, overlap):
    rows = [(1000 + n, n, "abc"[n % 3]) for n in range(900)]
    assert feed("watch", "a.csv.gz", as_csv(rows[:800]), READINGS["rows"]).status == 0
    del rows[700:710]
    outcome = feed("watch", "a.csv.gz", as_csv(rows), f"{READINGS['rows']} {overlap}")
    assert overlap or "Pass --overlap" in outcome.err
    assert held(tmp_path)[0] == (890 if overlap else 800)


@pytest.mark.parametrize("command", ["watch", "ingest"])
def test_a_log_that_catches_up_with_a_later_export_adds_nothing(feed, tmp_path, command):
    rows, options = [(1000 + 900 * n, n, "abc"[n % 3]) for n in range(60)], READINGS["rows"]
    assert feed("watch", "a.csv", as_csv(rows[:20]), options).status == 0
    assert feed(command, "b.csv", as_csv(rows[10:]), options).status == 0
    for length in (30, 40, 60):
        assert feed("watch", "a.csv", as_csv(rows[:length]), options).status == 0
        assert held(tmp_path)[0] == 60


def test_an_export_that_takes_the_place_of_a_followed_file_adds_only_the_rest(tmp_path):
    log, export = tmp_path / "a.csv", tmp_path / "new"
    log.write_text(as_csv(ROWS[:40]))
    export.write_text(as_csv(ROWS[20:]))
    monitor, totals = dm.Monitor(every="1s", top=1, store=tmp_path / "s.db"), []
    with monitor.watch(log, fields=["k", "v"], time="t") as watcher:
        for report in watcher.reports(lambda: len(totals) >= 14):
            totals.append(report.total)
            if export.exists():
                export.replace(log)
    assert held(tmp_path)[0] == 60


@pytest.mark.parametrize("time", ["--time t", ""])
def test_receipt_numbers_that_start_again_do_not_join_the_open_baskets(feed, tmp_path, time):
    options = f"--basket k --item v {time}"
    days = [as_csv((1000 + 86_400 * day + n, n, "coffee") for n in range(30)) for day in (0, 1)]
    assert feed("watch", "1.csv", days[0], options).status == 0
    if not time:
        assert "--overlap" in feed("watch", "2.csv", days[1], options).err
        options += " --overlap add"
    assert feed("watch", "2.csv", days[1], options).status == 0
    assert held(tmp_path) == (60, 60)


def test_without_times_the_next_file_continues_the_basket_that_the_last_cut(feed, tmp_path):
    rows = [(0, n // 3, "abc"[n % 3]) for n in range(60)]
    for name, part in [("1.csv", rows[:31]), ("2.csv", rows[31:])]:
        assert feed("watch", name, as_csv(part), READINGS["untimed baskets"]).status == 0
    assert held(tmp_path) == (20, 140)
