"""Files that `watch` or a `Monitor` reads together count each row once, as in an update."""

import gzip
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

import driftmine as dm

pytestmark = pytest.mark.filterwarnings("ignore::driftmine.DriftmineWarning")

TIMED, UNTIMED = {"fields": "v", "time": "t"}, {"fields": "v"}


def as_csv(numbers, host="a"):
    return "t,host,v\n" + "".join(f"{1000 + n},{host},v{n}\n" for n in numbers)


@pytest.fixture
def write(tmp_path):
    def write(name, numbers, host="a"):
        text = as_csv(numbers, host).encode()
        (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
        return tmp_path / name

    return write


@pytest.fixture
def store(tmp_path):
    return tmp_path / "s.db"


def watch(store, files, *, change=None, **options):
    """Read to the end. With `change`, follow, and call it once the first lines have been read."""
    polls = count()

    def is_stopping():
        if (poll := next(polls)) == 6:
            change()
        return poll > 14

    monitor = dm.Monitor(every=100_000, top=1, store=store)
    with monitor.watch(files, follow=bool(change), **options) as watcher:
        return list(watcher.reports(is_stopping) if change else watcher.reports())


def ingest(store, files, **options):
    with dm.BasketHistory.open(store) as history:
        history.update(files, **options)


def total(store):
    return dm.BasketHistory.open(store, read_only=True).info().baskets


@pytest.mark.parametrize("numbers", [[*range(250, 500)], [*range(2000, 2200), *range(1000, 1050)]])
@pytest.mark.parametrize("how", ["together", "rotated", "monitor"])
@pytest.mark.parametrize("reading", [UNTIMED, {"event": "v"}])
def test_without_times_both_ends_of_each_file_are_recognised(write, store, reading, how, numbers):
    kind, span = (dm.EventHistory, {"within": 2}) if "event" in reading else (dm.BasketHistory, {})

    def monitor():
        return dm.Monitor(every=1000, top=1, max_len=1, store=store, **span)

    def watch(files):
        with monitor().watch(files, follow=False, **reading) as watcher:
            list(watcher.reports())

    if how == "rotated":
        watch(write("b.csv", range(100)))
        write("b.csv", range(300)).rename(store.with_name("b.csv.1"))
        watch(write("b.csv", range(1000, 1300)))
    elif how == "together":
        watch([write("a.csv", range(300)), write("b.csv", range(1000, 1300))])
    else:
        with monitor() as one:
            one.update([write("a.csv", range(300)), write("b.csv", range(1000, 1300))], **reading)
    with kind.open(store) as history:
        with pytest.raises(dm.DriftmineError, match="repeats a stretch"):
            history.update(write("c.csv", numbers))
        assert history.overview().total == 600


def test_the_end_of_a_file_that_came_a_few_rows_at_a_time_is_recognised(write, store):
    for length in range(5, 45, 5):
        watch(store, write("a.csv", range(length)), **UNTIMED)
    for numbers in (range(24, 60), [*range(100, 120), *range(16)]):
        with pytest.raises(dm.DriftmineError, match="repeats a stretch"):
            ingest(store, write("b.csv", numbers))


def test_a_log_that_had_only_its_header_at_first_is_consumed_whole(write, store):
    for length in (0, 30):
        watch(store, write("a.csv", range(length)), **UNTIMED)
    ingest(store, write("a.csv", range(40)))
    assert total(store) == 40


@pytest.mark.parametrize(
    ("name", "numbers", "options", "expected"),
    [
        ("b.csv", range(250, 600), TIMED, 600),
        ("b.csv", range(299, 600), TIMED, 600),
        ("b.csv", range(250, 600), UNTIMED | {"overlap": "skip"}, 600),
        ("b.csv.gz", range(300), UNTIMED, 300),
        ("b.csv", range(400), TIMED | {"overlap": "add"}, 400),
        ("b.csv", range(250, 600), TIMED | {"overlap": "add"}, 650),
    ],
)
def test_files_that_repeat_each_other(write, store, name, numbers, options, expected):
    for _ in range(2):
        watch(store, [write("a.csv", range(300)), write(name, numbers)], **options)
        assert total(store) == expected


def test_an_overlap_that_nothing_settles_is_refused_before_any_row_is_added(write, store):
    with pytest.raises(dm.DriftmineError, match="overlap"):
        watch(store, [write("a.csv", range(300)), write("b.csv", range(250, 600))], **UNTIMED)
    assert not store.exists()


def test_the_backlog_of_two_servers_is_reported(write, store):
    files = [write("a.csv", range(300)), write("b.csv", range(300), "b"), write("c.csv", [])]
    assert watch(store, files, **TIMED)[-1].total == total(store) == 600


def test_a_new_export_is_compared_with_an_old_one_that_is_named_again(write, store):
    files = [write("a.csv", range(300))]
    watch(store, files, **TIMED)
    with pytest.warns(dm.DriftmineWarning, match="Reports begin after that"):
        watch(store, [*files, write("b.csv", range(250, 600))])
    assert total(store) == 600


@pytest.mark.parametrize("packing", ["", ".gz"])
@pytest.mark.parametrize("span", [{"within": "2s"}, {"width": 2}])  # a history, and a window
def test_a_glob_of_a_log_and_its_rotations_counts_once_after_another(write, store, span, packing):
    def watch():
        monitor = dm.Monitor(every="1d", top=1, max_len=1, store=store, **span)
        reading = {"event": "v", "time": "t", "ties": "ordered"}  # so that a repeat is a step
        with monitor.watch(f"{store.parent}/a.csv*", follow=False, **reading) as watcher:
            return list(watcher.reports())[-1].total

    old, _ = write("a.csv.1", range(100)), write("a.csv", range(100, 200))
    assert watch() == 200
    old.unlink()
    write(f"a.csv.2{packing}", range(100))
    write(f"a.csv.1{packing}", range(100, 250))
    write("a.csv", range(250, 300))
    assert [watch(), watch()] == [300, 300]
    kind = dm.EventHistory if "within" in span else dm.EventWindow
    assert kind.open(store, read_only=True).overview().total == 300


def test_a_refused_replacement_is_refused_again_by_the_next_run(write, store):
    log, new = write("a.csv", range(300)), write("new", [*range(200, 250), *range(251, 400)])
    with pytest.raises(dm.DriftmineError, match="overlap"):
        watch(store, log, change=lambda: new.replace(log), **TIMED)
    with pytest.raises(dm.DriftmineError, match="overlap"):
        watch(store, log)
    assert total(store) == 300


def test_a_refusal_in_the_middle_of_a_backlog_is_repeated(write, store):
    ingest(store, write("old.csv", range(300)), **UNTIMED)
    log, later = write("a.csv", range(1000, 1100)), as_csv(range(50)).partition("\n")[2]

    def grow():
        with log.open("a") as file:
            file.write(later)

    for change in (grow, None):
        with pytest.raises(dm.DriftmineError, match="overlap"):
            watch(store, log, change=change)
    assert total(store) == 400


def test_two_files_that_are_replaced_by_overlapping_ones_count_once(write, store):
    files = [write("a.csv", range(100)), write("b.csv", range(100), "b")]
    new = [write("x", range(200, 300)), write("y", range(250, 350))]
    with suppress(dm.DriftmineError):  # "Start again", unless one is read before the other comes
        watch(store, files, change=lambda: list(map(Path.replace, new, files)), **TIMED)
    watch(store, files)
    assert total(store) == 350


def test_a_replaced_file_waits_while_another_is_inside_a_record(tmp_path, store, monkeypatch):
    def write(name, host, length):
        lines = (f"2024-05-01T12:00:{n:02}Z {host} app[7]: {host} {n}\n" for n in range(length))
        (tmp_path / name).write_text("".join(lines))
        return tmp_path / name

    monkeypatch.setattr("driftmine.live.follow.CHUNK_BYTES", 200)
    log, backlog, longer = write("a.log", "a", 3), write("b.log", "b", 60), write("new", "a", 20)
    polls, monitor = count(), dm.Monitor(every="1h", top=1, store=store)

    def is_stopping():
        if (poll := next(polls)) == 2:
            longer.replace(log)
        return poll > 25

    with monitor.watch([log, backlog], fields="message") as watcher:
        list(watcher.reports(is_stopping))
    assert total(store) == 80


@pytest.mark.parametrize("first", [ingest, watch])
@pytest.mark.parametrize("second", [ingest, watch])
@pytest.mark.parametrize("numbers", [range(251, 400), [*range(500, 601), *range(50)]])
def test_buckets_without_times_are_no_disguise_for_a_repeat(write, store, first, second, numbers):
    first(store, write("a.csv", range(300)), bucket=4, item="v")
    with pytest.raises(dm.DriftmineError, match="repeats a stretch"):
        second(store, write("b.csv", numbers))
    assert total(store) == 75


def test_a_copy_among_files_with_buckets_and_no_times_counts_once(write, store):
    files = [write("a.csv", range(302)), write("b.csv.gz", range(302)), write("c.csv", range(400))]
    with pytest.raises(dm.DriftmineError, match="Add them with ingest"):
        watch(store, files, bucket=4, item="v")
    assert not store.exists()
    ingest(store, files, bucket=4, item="v")
    assert total(store) == 100


def test_a_line_that_a_log_repeats_after_its_rotation_counts_twice(write, store):
    files = [write("a.csv.1", range(100)), write("a.csv", range(99, 200))]
    assert watch(store, files, **TIMED)[-1].total == total(store) == 201


def test_an_export_that_is_named_like_a_rotation_is_still_compared(write, store):
    watch(store, [write("a-2025-01-31.csv", range(100)), write("a.csv", range(50, 200))], **TIMED)
    assert total(store) == 200


def test_servers_that_come_to_share_lines_are_resumed_after_a_rotation(write, store):
    watch(store, [write("a.csv", range(100)), write("b.csv", range(100), "b")], **TIMED)
    for name, start in [("a.csv", 100), ("b.csv", 105)]:
        store.with_name(name).rename(store.with_name(f"{name}.1"))
        write(name, range(start, 120), "health")
    watch(store, f"{store.parent}/?.csv*")
    assert total(store) == 235


def test_rotations_that_a_first_run_passed_over_are_added_once_they_are_named(write, store):
    write("a.csv.1.gz", range(100))
    watch(store, write("a.csv", range(100, 200)), **TIMED)
    for _ in range(2):
        watch(store, f"{store.parent}/a.csv*")
        assert total(store) == 200


def test_a_rotation_in_another_folder_is_read_once(write, store):
    store.with_name("old").mkdir()
    files = [write("old/a.csv.1", range(100)), write("a.csv", range(100, 200))]
    watch(store, files, **UNTIMED)
    files[0].rename(older := store.with_name("old") / "a.csv.2")
    write("a.csv", range(100, 230)).rename(files[0])
    watch(store, [older, files[0], write("a.csv", range(230, 300))])
    assert total(store) == 300


def test_a_server_can_be_added_to_a_run_that_starts_at_the_latest(write, store):
    for length in (100, 150):
        watch(store, write("a.csv", range(length)), start_at="latest", **TIMED)
    watch(store, [write("a.csv", range(160)), write("b.csv", range(160), "b")], start_at="latest")
    assert total(store) == 60


def test_deleted_rows_of_a_named_rotation_stay_deleted(write, store):
    old, log = write("a.csv.1", range(100)), write("a.csv", range(100, 200))
    watch(store, [old, log], **TIMED)
    with dm.BasketHistory.open(store) as history:
        history.delete(end=1100)
    watch(store, [old.rename(store.with_name("a.csv.2")), log])
    assert total(store) == 100


def test_files_that_are_only_named_like_rotations_are_reported_side_by_side(write, store):
    files = [write(f"a{part}.csv", range(300), f"h{part}") for part in ("", ".1", ".2")]
    monitor = dm.Monitor(every="1m", top=1, store=store)
    with monitor.watch(files, follow=False, **TIMED) as watcher:
        assert sum(report.total for report in watcher.reports()) == total(store) == 900


def test_a_lone_backlog_behind_the_streams_time_keeps_its_baskets_whole(store, monkeypatch):
    def write(name, times):
        lines = (f"{1_700_000_000 + time},{time // 3},{time % 3}\n" for time in times)
        store.with_name(name).write_text("".join(["t,order,v\n", *lines]))
        return store.with_name(name)

    monkeypatch.setattr("driftmine.live.follow.CHUNK_BYTES", 2000)
    files, polls = [write("a.csv", range(3000)), write("b.csv", range(90_000, 90_030))], count()
    for is_stopping in (lambda: next(polls) > 2, lambda: False):
        monitor = dm.Monitor(every="1m", top=1, store=store)
        with monitor.watch(files, follow=False, basket="order", item="v", time="t") as watcher:
            list(watcher.reports(is_stopping))
    assert total(store) == 1010
