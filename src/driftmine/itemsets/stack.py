"""The state of one depth-first search, all in arrays, so that its kernel can pause and resume."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftmine.core.arrays import Codes, Ints, Masks
from driftmine.itemsets.dense import WEIGHT_CLASSES
from driftmine.itemsets.sparse import Cells

ALL, CLOSED, MAXIMAL = range(3)

# One itemset on the path from the root. Its slots are the items that are frequent beside it:
# first those that other branches answer for, then the candidates, rarest first.
LEVEL = np.dtype(
    [
        (name, np.int64)
        for name in (
            "sum",  # the weight of the rows that hold it
            "chosen",  # how many items of `Path.chosen` it has
            "perfect",  # and of `Path.perfect`
            "first_slot",
            "slots",
            "first_candidate",  # counted from `first_slot`
            "branches",  # how many candidates, from the first, get a branch
            "taken",  # how many of them have had it
            "rows",
            "words",  # in each slot's set of rows; 0 where the rows are lists
            "offsets_at",  # these four are places in the stack's memory
            "items_at",
            "weights_at",
            "occurrences_at",
            "top",  # the first free word of memory
            "slot_top",
            "room",  # the most words that a child can need
        )
    ]
)
PROGRESS = np.dtype([(name, np.int64) for name in ("depth", "steps", "families", "cells")])

Level = Any  # a record of LEVEL


class Goal(NamedTuple):
    """What to search for."""

    threshold: int
    kind: int
    min_len: int
    max_len: int


class Stack(NamedTuple):
    """The slots and rows of each level. Except in a seed, the last five view one block."""

    items: Codes  # a slot's item
    sums: Ints  # its weight beside the level's itemset; 0 unless it is a candidate
    places: Ints  # where its rows are, in `bits` or after the level's `occurrences_at`
    offsets: Ints
    cells: Cells
    weights: Ints  # empty where every row weighs 1
    occurrences: Cells
    bits: Masks

    @classmethod
    def empty(cls, slots: int, words: int, weighted: bool) -> "Stack":
        """Pages that the search never reaches are never touched, so room costs no memory."""
        bits = np.empty(words, np.uint64)
        ints, cells = bits.view(np.int64), bits.view(np.uint32)
        items, (sums, places) = np.empty(slots, np.int32), np.empty((2, slots), np.int64)
        return cls(items, sums, places, ints, cells, ints if weighted else ints[:0], cells, bits)

    def with_room_below(self, level: Level) -> "Stack":
        """A copy in which a child of this level is sure to fit."""
        slots, words = level["slot_top"], level["top"]
        grown = Stack.empty(
            max(2 * (slots + level["slots"] + 1), len(self.items)),
            max(2 * words + level["room"] + (level["room"] // 2 if words else 0), len(self.bits)),
            len(self.weights) > 0,
        )
        grown.items[:slots] = self.items[:slots]
        grown.sums[:slots], grown.places[:slots] = self.sums[:slots], self.places[:slots]
        grown.bits[:words] = self.bits[:words]
        return grown


class Path(NamedTuple):
    """Where the search is."""

    levels: NDArray[Any]
    chosen: Codes  # the items branched on
    perfect: Codes  # the items that came with them in every row
    progress: NDArray[Any]  # one record of PROGRESS


class Scratch(NamedTuple):
    """Working space by slot. Between uses `tallies` is all 0 and `renamed` all -1."""

    tallies: Ints
    frequent: Cells
    renamed: Codes
    classes: Ints

    @classmethod
    def empty(cls, slots: int) -> "Scratch":
        """For levels of up to this many slots."""
        return cls(
            np.zeros(slots, np.int64),
            np.empty(slots + 1, np.uint32),
            np.full(slots, -1, np.int32),
            np.empty(WEIGHT_CLASSES, np.int64),
        )
