"""From families to the rows of an answer: by falling count, shortest first, then by labels."""

from bisect import bisect_left

import numpy as np
import polars as pl

from driftmine.core import work
from driftmine.core.arrays import Ints, offsets_of, ranked, stable_order
from driftmine.itemsets.expand import Ranks, Runs, cut, expand, mark
from driftmine.itemsets.families import Bounds, Families, measure

_THREADED_CELLS = 50_000
_TIED_CELLS = 20_000_000  # the most items that are listed at once only to break ties


class TooLarge(Exception):
    """A search, or its answer, passed one of its limits."""


def sizes(families: Families, bounds: Bounds) -> tuple[Ints, Ints]:
    """For each family, its number of itemsets and of items in them."""
    rows, cells = np.empty((2, len(families.count)), np.int64)
    measure(families, bounds, rows, cells)
    return rows, cells


def totals(families: Families, bounds: Bounds) -> tuple[float, float]:
    """The number of itemsets, and of items in them."""
    rows, cells = sizes(families, bounds)
    return float(rows.sum(dtype=float)), float(cells.sum(dtype=float))


def _by_falling(counts: Ints) -> Ints:
    return stable_order(counts.max(initial=0) - counts)


def _runs(families: Families, bounds: Bounds, threads: int) -> Runs:
    order = _by_falling(families.count)
    edges = np.empty((3, len(order) + 1), np.int64)
    count = cut(families, bounds, order, *edges)
    starts, first_row, first_cell = edges[:, : count + 1]
    shares = np.where(np.diff(first_cell) * 4 * threads > first_cell[-1], 2 * threads - 1, 1)
    tasks = np.repeat(np.arange(count), shares)[::-1].copy()  # low counts are the most
    return Runs(order, starts, first_row, first_cell, tasks, shares)


def listed(
    families: Families, labels: pl.Series, bounds: Bounds, threads: int
) -> tuple[Families, Ints]:
    """Every itemset in order, as codes of a new dictionary; and the old code of each new one."""
    seen = np.zeros(len(labels), np.bool_)
    mark(families.codes, seen)
    used, rank = ranked(labels, np.flatnonzero(seen))

    runs = _runs(families, bounds, threads)
    into, signals = Families.empty(runs.first_row[-1], runs.first_cell[-1]), work.new_signals()

    def worker() -> bool:
        expand(families, Ranks(rank, len(used)), bounds, runs, into, signals)
        return True

    threads = threads if len(into.codes) >= _THREADED_CELLS else 1
    work.run(worker, signals, threads, len(runs.tasks), "Sorting", step=worker)
    return into, used


def first(
    families: Families, labels: pl.Series, bounds: Bounds, top: int, max_cells: float
) -> Families:
    """The first `top` itemsets, each a family, without listing all that tie with the last."""

    def singles(some: Families, bounds: Bounds) -> Families:
        rows, cells = totals(some, bounds)
        if cells > min(_TIED_CELLS, max_cells) and rows > 2 * bounds.limit:
            halves = np.array_split(np.arange(len(some.count)), 2)
            some = Families.join([singles(some.take(half), bounds) for half in halves])
            work.progress("Sorting", 0, None)
        elif cells > max_cells * max(1, rows / bounds.limit):
            raise TooLarge
        found, used = listed(some, labels, bounds, 1)
        found = found.head(min(bounds.limit, len(found.count)))
        return Families.single(found.offsets, used[found.codes].astype(np.int32), found.count)

    bounds = bounds._replace(limit=top)
    order = _by_falling(families.count)
    rows = offsets_of(sizes(families, bounds)[0][order])
    if rows[-1] <= top:
        return singles(families, bounds)
    last = families.count[order[np.searchsorted(rows, top) - 1]]
    above = singles(families.take(np.flatnonzero(families.count > last)), bounds)
    tied, wanted = families.take(np.flatnonzero(families.count == last)), top - len(above.count)
    lengths = range(bounds.min_len, min(bounds.max_len, int(np.diff(tied.offsets).max())) + 1)
    enough = bisect_left(
        lengths, float(wanted), key=lambda n: totals(tied, Bounds(lengths[0], n))[0]
    )
    return Families.join([above, singles(tied, Bounds(lengths[0], lengths[enough], wanted))])
