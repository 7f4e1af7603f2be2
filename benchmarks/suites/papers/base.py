"""Figures 6 to 8 of Gan and Dai: the size of the base, and the time and memory of keeping it.

The stream is theirs, S10I20N5000: 10,000 events of 20 kinds, made by joining transactions of the
Quest generator, and a window of 5,000. They give neither its other settings nor the width that
their peers ran with, so the sizes are shown for several widths.
"""

import math
import tracemalloc
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import driftmine as dm
from benchmarks import spmf
from benchmarks.harness import Bench, best_of, show
from benchmarks.suites.papers.figures import lines, save
from driftmine import generate

EVENTS, KINDS, WINDOW, PERCENT = 10_000, 20, 5_000, 6
SIZE_WIDTH, TIME_WIDTH = 20, 10
PERCENTS = (2, 4, 6, 8, 10)
PEERS = ("MINEPI", "EMMA")
SETS = ("base", "closed", "complete")
OURS = ("phase 1", "one update", "one update and base()", "one update and episodes()")


def run(bench: Bench, folder: Path) -> None:
    sizes = [
        _sweep("Size", "support, %", PERCENTS[1:], lambda percent: _sizes(percent=percent)),
        _sweep("Size", "kinds", (5, 10, 20, 50, 100), lambda kinds: _sizes(kinds=kinds)),
        _sweep("Size", "width", (10, 20, 30, 40), lambda width: _sizes(width=width)),
    ]
    in_events = [f"{name}, events" for name in SETS]
    charts = [lines(table, SETS, "episodes") for table in sizes]
    charts.append(
        lines(
            sizes[0].drop(SETS).rename(dict(zip(in_events, SETS, strict=True))),
            SETS,
            "events in all episodes",
        )
    )
    save(folder / "base-size.svg", *charts)
    _sweep("The complete set with no width", "support, %", PERCENTS, _without_width)

    timed = partial(_times, bench.scratch)
    times = [
        _sweep("Milliseconds", "support, %", PERCENTS, lambda percent: timed(percent=percent)),
        _sweep("Milliseconds", "N", (100, 1_000, 5_000, 10_000), lambda size: timed(size=size)),
    ]
    series = [name for name in (*PEERS, *OURS) if name in times[0].columns]
    save(folder / "base-time.svg", *(lines(table, series, "ms") for table in times))

    memory = _sweep("Memory", "N", (1_000, 5_000, 10_000, 100_000, 1_000_000), _memory)
    save(folder / "base-memory.svg", lines(memory, memory.columns[1:], "MB"))


def _sweep(title: str, name: str, values: Iterable[int], measure: Callable) -> pl.DataFrame:
    table = pl.DataFrame([{name: value} | measure(value) for value in values])
    show(f"{title}, by {name}", table.columns, table.rows())
    return table


def _stream(events: int = EVENTS, kinds: int = KINDS) -> np.ndarray:
    transactions = generate.quest_baskets(events, items=kinds, length=4, patterns=20)
    return transactions["items"].explode(empty_as_null=False).head(events).to_numpy() + 1


def _window(stream: np.ndarray, size: int = WINDOW) -> dm.EventWindow:
    window = dm.EventWindow(last_events=size)
    window.update(stream)
    return window


def _sizes(percent: int = PERCENT, kinds: int = KINDS, width: int = SIZE_WIDTH) -> dict:
    """How many episodes each set has, and how many events it takes to write them down."""
    window, support = _window(_stream(kinds=kinds)), percent / 100
    mined = partial(window.episodes, min_support=support, width=width)
    sets = (
        window.base(min_support=support)["events"],
        mined(kind="closed")["episode"],
        mined()["episode"],
    )
    named = dict(zip(SETS, sets, strict=True))
    events = {f"{name}, events": each.list.len().sum() for name, each in named.items()}
    return {name: len(each) for name, each in named.items()} | events


def _without_width(percent: int) -> dict:
    """Under the base's own measure, the frequent episodes are the subsequences of its longest."""
    longest = _window(_stream()).base(min_support=percent / 100)["events"][-1]
    ending_with: dict[int, int] = {}
    for event in longest:
        ending_with[event] = 1 + sum(ending_with.values())
    return {
        "longest episode": len(longest),
        "log10 of the count": math.log10(sum(ending_with.values())),
    }


def _times(scratch: Path, percent: int = PERCENT, size: int = WINDOW) -> dict:
    """Ours are means over the events that follow the first window; the peers mine that afresh."""
    stream, least = _stream(2 * size), math.ceil(size * percent / 100)
    first, rest = stream[:size], stream[size:].tolist()
    episodes = partial(dm.EventWindow.episodes, min_count=least, width=TIME_WIDTH, measure="head")
    base = partial(dm.EventWindow.base, min_count=least)
    seconds = [
        best_of(lambda: base(_window(first, size)))[0],
        _per_event(_window(first, size), rest, query=None),
        _per_event(_window(first, size), rest[:100], base),
        _per_event(_window(first, size), rest[:100], episodes),
    ]
    times = dict(zip(OURS, seconds, strict=True))
    for peer in PEERS if spmf.available() else ():
        theirs = spmf.mine(peer, first[:, None], least, TIME_WIDTH, scratch)
        times[peer] = theirs.seconds
        if peer == "EMMA":  # MINEPI counts minimal occurrences, and misses some
            _check(theirs.episodes, episodes(_window(first, size)))
    return {name: 1000 * each for name, each in times.items()}


def _per_event(window: dm.EventWindow, events: list[int], query: Callable | None) -> float:
    def slide() -> int:
        for event in events:
            window.add(event)
            if query:
                query(window)
        return len(window)  # which takes in whatever `add` has put off

    return best_of(slide, repeats=3, budget=0.3)[0] / len(events)


def _check(theirs: dict, found: pl.DataFrame) -> None:
    """EMMA finds our episodes, but for those that hold an event under the threshold."""
    ours = {tuple(map(tuple, episode)): count for episode, count, _ in found.rows()}
    assert theirs == {e: n for e, n in ours.items() if all((step,) in ours for step in e)}


def _memory(size: int) -> dict:
    """What a window holds after sliding by its length, and the size of all levels written out."""
    stream = _stream(2 * size)
    tracemalloc.start()
    window = dm.EventWindow(last_events=size)
    for part in np.split(stream, 20):
        window.update(part)
    assert len(window) == size
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    levels = (np.bincount(stream[size:]) - math.ceil(size * PERCENT / 100) + 1).clip(0)
    written = int((levels * (levels + 1) // 2).sum())
    return {"EventWindow": held / 1e6, "the base written out, a byte an event": written / 1e6}
