"""Episodes beside Desbordante and SPMF: all, top and maximal ones, the measures, and scale.

The peers know no keys, so each log is one sequence of integer events. Both sides get two threads
and are timed from their input in memory (a table for us, lists for Desbordante) to their answer.
A case's threshold is the count of its 2,000th or 20,000th episode.
"""

from functools import partial
from pathlib import Path

import desbordante
import polars as pl

import driftmine as dm
from benchmarks import spmf
from benchmarks.harness import Bench, best_of, geometric_mean, in_new_process, peak_mb, show
from driftmine import generate

WIDTHS = (5, 8, 12)
MEASURES = ("head", "total", "minimal", "disjoint", "windows", "keys")
PEERS = {
    "AFEM": "get_frequent_episodes",
    "MaxFEM": "get_max_frequent_episodes",
    "TKE": "get_top_k_frequent_episodes",
}


def run(bench: Bench) -> None:
    logs = _real_logs(bench.data / "events") if bench.data else _generated_logs()
    sizes = (2_000, 20_000, 200_000) if bench.full else (2_000, 20_000)
    header = ["data", "width", "count from", "episodes", "ours, ms", "peer, ms", "ratio"]
    for peer in PEERS:
        show(f"Beside {peer}", header, _beside(peer, logs, sizes))
    show("Beside SPMF's EMMA", ["data", "episodes that agree"], _beside_emma(logs, bench.scratch))
    show("Time for 20,000 episodes, over that of head", ["data", *MEASURES], _measures(logs))
    show("Scale", ["events", "episodes", "ms", "over the row before"], _scale(bench.full))
    show("Explosive input", ["input", "query", "outcome", "seconds", "peak MB"], _explosive())


def _generated_logs() -> dict[str, pl.DataFrame]:
    process = generate.skewed_events(15_000, kinds=16, keys=1_000, ties=0.3)
    return {
        "alarms": _sequence(generate.alarm_log(), "alarm", "device", ["time"]),
        "requests": _sequence(
            generate.skewed_events(30_000, kinds=2_000, keys=500), "event", "key"
        ),
        "process": _sequence(process, "event", "key", ["key", "time"]),
    }


def _real_logs(folder: Path) -> dict[str, pl.DataFrame]:
    def read(name: str, separator: str = ",", **options) -> pl.DataFrame:
        return pl.read_csv(folder / name, separator=separator, **options)

    logs = {
        f"{kind} alarms": _sequence(
            read(f"alarms_{kind}.csv.gz"), "alarm_id", "device_id", ["start_timestamp"]
        )
        for kind in ("wireless", "microwave")
    }
    requests = read("nasa_requests.tsv.gz", "\t", quote_char=None, encoding="utf8-lossy")
    sepsis = read("sepsis.csv.gz", ";", infer_schema=False)
    return logs | {
        "NASA requests": _sequence(requests, "url", "host"),
        "sepsis": _sequence(sepsis, "activity", "case_id", ["case_id", "timestamp"]),
    }


def _sequence(log: pl.DataFrame, event: str, key: str, step: list[str] | None = None):
    """Integer `step`, `event` and `key`. Without `step` columns, each row is a step."""
    number = pl.struct(step).rle_id() if step else pl.int_range(pl.len())
    return (log.sort(step) if step else log).select(
        step=number.cast(pl.Int64),
        event=pl.col(event).rank("dense").cast(pl.Int64),
        key=pl.col(key).rank("dense"),
    )


def _ours(log: pl.DataFrame, by: str | None = None, **options) -> pl.DataFrame:
    events = dm.Events(log, event="event", time="step", by=by)
    return events.episodes(**{"measure": "head", "threads": 2} | options)


def _lists(log: pl.DataFrame) -> list[list[int]]:
    steps = log.group_by("step", maintain_order=True).agg(pl.col("event").unique().sort())
    return steps["event"].to_list()


def _theirs(peer: str, steps: list[list[int]], **options) -> list:
    miner = getattr(desbordante.fem, peer)()
    miner.load_data(sequence=steps)
    miner.execute(threads=2, **options)
    return getattr(miner, PEERS[peer])()


def _as_dict(rows) -> dict:
    return {tuple(tuple(sorted(step)) for step in episode): count for episode, count, *_ in rows}


def _seen_by_peers(log: pl.DataFrame, least: int, width: int) -> dict:
    """Our answer without the episodes that hold a step under the threshold: the peers miss them."""
    ours = _as_dict(_ours(log, min_count=least, width=width).rows())
    return {episode: n for episode, n in ours.items() if all((step,) in ours for step in episode)}


def _beside(peer: str, logs: dict[str, pl.DataFrame], sizes: tuple[int, ...]):
    ratios = []
    for name, log in logs.items():
        steps = _lists(log)
        for width in WIDTHS:
            for size in sizes:
                top = size // 10 if peer == "TKE" else size
                least = _ours(log, width=width, top=top)["count"][-1]
                kind = "maximal" if peer == "MaxFEM" else "all"
                asked = {"top": top} if peer == "TKE" else {"min_count": least, "kind": kind}
                limit = {"episodes_num": top} if peer == "TKE" else {"minsup": least}
                ours, table = best_of(partial(_ours, log, width=width, **asked))
                call = partial(_theirs, peer, steps, window_size=width, **limit)
                theirs, rows = best_of(call, 3, budget=0.4)
                _check(peer, _as_dict(rows), log, width)
                ratios.append(theirs / ours)
                yield name, width, least, len(table), 1000 * ours, 1000 * theirs, ratios[-1]
    yield "geometric mean", "", "", "", "", "", geometric_mean(ratios)


def _check(peer: str, theirs: dict, log: pl.DataFrame, width: int) -> None:
    """All that the peer has is ours too, and it has all of ours that it can see."""
    least = min(theirs.values())
    ours = _as_dict(_ours(log, width=width, min_count=least).rows())
    assert theirs.items() <= ours.items(), f"{peer} has other counts"
    tied = peer == "TKE"  # it breaks ties in its own way
    expected = _seen_by_peers(log, least + tied, width).keys()
    if peer == "MaxFEM":  # where it misses an episode, it takes parts of that one for maximal
        expected &= _as_dict(_ours(log, width=width, min_count=least, kind="maximal").rows())
    assert expected <= theirs.keys(), f"{peer} lacks {len(expected - theirs.keys())} episodes"


def _beside_emma(logs: dict[str, pl.DataFrame], scratch: Path):
    if not spmf.available():
        yield "skipped: it needs Java", ""
        return
    for name, log in logs.items():
        least = _ours(log, width=6, top=1_000)["count"][-1]
        theirs = spmf.mine("EMMA", _lists(log), least, 6, scratch).episodes
        assert theirs == _seen_by_peers(log, least, 6), name
        yield name, len(theirs)


def _measures(logs: dict[str, pl.DataFrame]):
    for name, log in logs.items():
        times = []
        for measure in MEASURES:
            mine = partial(_ours, log, by="key", width=8, measure=measure)
            seconds, table = best_of(partial(mine, min_count=mine(top=20_000)["count"][-1]))
            times.append(seconds / len(table))
        yield name, *(time / times[0] for time in times)


def _scale(full: bool):
    before = None
    for count in (100_000, 1_000_000, 10_000_000)[: 3 if full else 2]:
        log = generate.skewed_events(count, kinds=200, keys=100, ties=0.1)
        log = _sequence(log, "event", "key", ["time"])
        seconds, table = best_of(partial(_ours, log, by="key", width=8, min_support=0.001))
        yield count, len(table), 1000 * seconds, seconds / before if before else ""
        before = seconds


def _explosive():
    queries = [{"min_count": 1, "kind": kind} for kind in ("all", "closed", "maximal")]
    queries += [{"top": 5}, {"top": 5, "kind": "closed"}]
    for name in ("40 events at one instant", "one event a million times"):
        for query in queries:
            yield name, query, *in_new_process(_outcome, name, query)


def _outcome(name: str, query: dict) -> tuple[str, float, float]:
    steps, events = (0, pl.int_range(40)) if "40" in name else (pl.int_range(10**6), 0)
    log = pl.select(step=steps, event=events)
    _ours(log.head(3), width=2, min_count=1, kind="closed")
    outcome = []

    def ask() -> str:
        try:
            return f"{len(_ours(log, width=10**6, measure='total', **query))} rows"
        except dm.DriftmineError:
            return "refused"

    megabytes = peak_mb(lambda: outcome.extend(best_of(ask, repeats=1)))
    return outcome[1], outcome[0], megabytes
