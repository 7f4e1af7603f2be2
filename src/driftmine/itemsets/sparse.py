"""Rows as lists of items: the form for data in which most items are absent from most rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftmine.core.arrays import Codes, Ints
from driftmine.core.jit import helper, inline, prefetch
from driftmine.itemsets.rows import Rows

Cells = NDArray[np.uint32]  # unsigned, so that indexing by one needs no test for a negative

_AHEAD = 8  # how many rows ahead memory is fetched


class Table(NamedTuple):
    """Row `i` holds `items[offsets[i] : offsets[i + 1]]`. Without weights, each row weighs 1."""

    offsets: Ints
    items: Cells
    weights: Ints

    @classmethod
    def of(cls, rows: Rows, weights: Ints) -> "Table":
        """Weighted rows under one of their weights."""
        plain = bool((weights == 1).all())
        return cls(rows.offsets, rows.codes.view(np.uint32), weights[:0] if plain else weights)

    def room(self) -> "Table":
        """Unwritten arrays that any projection of this table fits in."""
        items = np.empty(len(self.items) + 1, np.uint32)
        return Table(np.empty_like(self.offsets), items, np.empty_like(self.weights))

    def head(self, rows: int) -> "Table":
        """The first so many rows, in the same arrays."""
        return Table(
            self.offsets[: rows + 1], self.items[: self.offsets[rows]], self.weights[:rows]
        )


@inline
def weight_of(table: Table, row: int) -> int:
    """What a row weighs."""
    return table.weights[row] if len(table.weights) else 1


@inline
def _fetch_ahead(table: Table, chosen: Cells, place: int) -> None:
    if place + 2 * _AHEAD < len(chosen):
        prefetch(table.offsets, chosen[place + 2 * _AHEAD])
        prefetch(table.items, table.offsets[chosen[place + _AHEAD]])


@helper
def tally(table: Table, chosen: Cells, tallies: Ints, met: Cells) -> tuple[int, int]:
    """Sum the weights of the chosen rows for each item; return how many items and cells it met.

    `tallies` starts as zeros and ends as `2 * sum + 1` for the items listed in `met`: the odd
    bit tells an item whose weights cancel from one that is still to be met.
    """
    distinct = np.uint64(0)
    cells = 0
    for place in range(len(chosen)):
        _fetch_ahead(table, chosen, place)
        row = chosen[place]
        doubled = 2 * weight_of(table, row)
        items = table.items[table.offsets[row] : table.offsets[row + 1]]
        cells += len(items)
        for cell in range(len(items)):
            item = items[cell]
            before = tallies[item]
            tallies[item] = (before + doubled) | 1
            met[distinct] = item
            distinct += np.uint64(before == 0)
    return int(distinct), cells


@helper
def project(table: Table, chosen: Cells, renamed: Codes, into: Table) -> int:
    """Copy the chosen rows, renaming their items and dropping those renamed to a negative.

    A row left with one item says nothing about any pair, and is dropped too. Returns the number
    of rows written; `into.items` needs one cell to spare.
    """
    rows = 0
    end = np.uint64(0)
    into.offsets[0] = 0
    for place in range(len(chosen)):
        _fetch_ahead(table, chosen, place)
        row = chosen[place]
        items = table.items[table.offsets[row] : table.offsets[row + 1]]
        start = end
        for cell in range(len(items)):
            name = renamed[items[cell]]
            into.items[end] = name
            end += np.uint64(name >= 0)
        if len(table.weights):
            into.weights[rows] = table.weights[row]
        kept = end > start + np.uint64(1)
        into.offsets[rows + 1] = end
        rows += kept
        end = end if kept else start
    return rows


@helper
def deliver(table: Table, starts: Ints, occurrences: Cells) -> None:
    """List the rows of each item `i`, ascending, as `occurrences[starts[i] : starts[i + 1]]`."""
    rows = len(table.offsets) - 1
    for item in range(len(starts)):
        starts[item] = 0
    for cell in range(table.offsets[rows]):
        starts[table.items[cell]] += 1
    for item in range(1, len(starts)):
        starts[item] += starts[item - 1]
    for row in range(rows - 1, -1, -1):
        items = table.items[table.offsets[row] : table.offsets[row + 1]]
        for cell in range(len(items)):
            place = starts[items[cell]] - 1
            starts[items[cell]] = place
            occurrences[np.uint64(place)] = row


def holding(table: Table, items: Codes, label_count: int) -> Cells:
    """The rows that hold all of some distinct items. None holds `MISSING`."""
    if not len(items):
        return np.arange(len(table.offsets) - 1, dtype=np.uint32)
    wanted = np.zeros(label_count + 1, np.bool_)
    wanted[items] = True
    rows = np.searchsorted(table.offsets, np.flatnonzero(wanted[table.items]), "right") - 1
    first, last = rows[: max(0, len(rows) - len(items) + 1)], rows[len(items) - 1 :]
    return first[first == last].astype(np.uint32)
