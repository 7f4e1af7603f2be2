"""Take patterns apart and put them together. Here an itemset is an episode of one step."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from driftmine.core.arrays import Codes, Flags, Floats, Ints, offsets_of, plain, ranked
from driftmine.core.jit import inline, lean_kernel
from driftmine.core.labels import from_values, lookup, union
from driftmine.core.patterns import Patterns

BATCH = 1 << 21  # labels over all the patterns that are made at once


def owners(patterns: Patterns) -> Ints:
    """For each label, the row of its pattern."""
    return np.repeat(np.arange(len(patterns)), patterns.lengths)


def places(patterns: Patterns) -> Ints:
    """For each label, how many come before it in its pattern."""
    return np.arange(len(patterns.codes)) - np.repeat(patterns.offsets[:-1], patterns.lengths)


def steps(patterns: Patterns) -> Ints:
    """For each label, how many steps come before its own."""
    if patterns.opens is None:
        return np.zeros(len(patterns.codes), np.int64)
    opened = offsets_of(patterns.opens)
    return opened[1:] - 1 - np.repeat(opened[patterns.offsets[:-1]], patterns.lengths)


def tally(patterns: Patterns, flags: Flags) -> Ints:
    """How many labels of each pattern are flagged."""
    return np.diff(offsets_of(flags)[patterns.offsets])


def named(patterns: Patterns, labels: tuple[Any, ...]) -> Flags:
    """For each label of each pattern, whether it is one of these."""
    if not labels:
        return np.zeros(len(patterns.codes), np.bool_)
    return np.isin(patterns.codes, lookup(patterns.labels, from_values(labels)))


def select(patterns: Patterns, kept: Flags) -> Patterns:
    """Each pattern with only its flagged labels."""
    opens = patterns.opens
    if opens is not None:
        opens = np.diff(np.cumsum(opens)[kept], prepend=0) != 0
    offsets = offsets_of(kept)[patterns.offsets]
    return Patterns(offsets, patterns.codes[kept], patterns.labels, opens)


def singles(labels: pl.Series, episodes: bool) -> Patterns:
    """A pattern for each label."""
    offsets = np.arange(len(labels) + 1)
    opens = np.ones(len(labels), np.bool_) if episodes else None
    return Patterns(offsets, offsets[:-1].astype(np.int32), labels, opens)


def arranged(like: Patterns, rows: Ints, order: Ints, codes: Codes) -> Patterns:
    """Patterns from loose labels, each with its row and a number that orders the row's steps.

    A step is ascending if the dictionary is.
    """
    ascending = np.lexsort((codes, order, rows))
    rows, order, codes = rows[ascending], order[ascending], codes[ascending]
    opens = (np.diff(rows, prepend=-1) != 0) | (np.diff(order, prepend=-1) != 0)
    new = opens | (np.diff(codes, prepend=-1) != 0)
    offsets = offsets_of(np.bincount(rows[new]))
    return Patterns(offsets, codes[new], like.labels, None if like.opens is None else opens[new])


def with_label(patterns: Patterns, codes: Codes, slots: Ints | int = 1) -> Patterns:
    """Each pattern with one more label. Slot `2s` is before step `s`, and `2s + 1` is in it."""
    return arranged(
        patterns,
        np.append(owners(patterns), np.arange(len(patterns))),
        np.append(2 * steps(patterns) + 1, np.broadcast_to(slots, len(patterns))),
        np.append(patterns.codes, codes),
    )


def numbered(sizes: Ints) -> tuple[Ints, Ints]:
    """For each member of groups of these sizes, its group and its number in it from 0."""
    rows = np.repeat(np.arange(len(sizes)), sizes)
    return rows, np.arange(len(rows)) - offsets_of(sizes)[rows]


def copies(patterns: Patterns, sizes: Ints) -> tuple[Ints, Ints, Patterns]:
    """So many copies of each pattern: the row of each copy, its number from 0, and the copies."""
    rows, numbers = numbered(sizes)
    return rows, numbers, patterns.take(rows)


def without(patterns: Patterns, rows: Ints, left_out: Ints) -> Patterns:
    """The patterns of these rows, each without the label at one of its places."""
    whole = patterns.take(rows)
    kept = np.ones(len(whole.codes), np.bool_)
    kept[whole.offsets[:-1] + left_out] = False
    if whole.opens is not None:
        return select(whole, kept)
    return Patterns(whole.offsets - np.arange(len(rows) + 1), whole.codes[kept], whole.labels)


def each_left_out(patterns: Patterns) -> Patterns:
    """For each label of each pattern, that pattern without it."""
    return without(patterns, *numbered(patterns.lengths))


def concat(parts: Sequence[Patterns]) -> Patterns:
    """The rows of one part after another. They all have one dictionary."""
    opens = [part.opens for part in parts if part.opens is not None]
    return Patterns(
        offsets_of(np.concatenate([part.lengths for part in parts])),
        np.concatenate([part.codes for part in parts]),
        parts[0].labels,
        np.concatenate(opens) if opens else None,
    )


def recoded(parts: Sequence[Patterns]) -> list[Patterns]:
    """The same patterns with one ascending dictionary, of only the labels in use."""
    labels, mappings = union([part.labels for part in parts])
    codes = [mapping[part.codes] for mapping, part in zip(mappings, parts, strict=True)]
    used, ranks = ranked(labels, np.flatnonzero(np.bincount(np.concatenate(codes))))
    labels = labels.gather(used)
    return [
        replace(part, codes=ranks[own], labels=labels)
        for part, own in zip(parts, codes, strict=True)
    ]


def label_sets(patterns: Patterns) -> list[frozenset[int]]:
    """The codes in each pattern."""
    codes = patterns.codes.tolist()
    return [frozenset(codes[first:end]) for first, end in pairwise(patterns.offsets.tolist())]


def batches(sizes: Ints | Floats) -> list[Ints]:
    """Runs of rows whose sizes add up to about `BATCH`. There is always at least one run."""
    before = np.cumsum(np.minimum(sizes, BATCH))[:-1] // BATCH
    return np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(before, prepend=0)) + 1)


def distinct(patterns: Patterns) -> tuple[Ints, Ints]:
    """The rows that repeat no earlier one, and for each row which of those it equals."""
    tokens = patterns.codes if patterns.opens is None else 2 * patterns.codes + patterns.opens
    table = np.full(2 << len(patterns).bit_length(), -1, np.int32)
    firsts, numbers = np.empty((2, len(patterns)), np.int64)
    size = _number(
        plain(patterns.offsets, np.int64), plain(tokens, np.int32), table, firsts, numbers
    )
    return firsts[:size], numbers


@lean_kernel
def _number(offsets: Ints, tokens: Codes, table: Codes, firsts: Ints, numbers: Ints) -> int:
    """`table` is a hash table, never over half full, of places in `firsts`. Returns their count."""
    size, mask = 0, len(table) - 1
    for row in range(len(numbers)):
        mixed = 0
        for place in range(offsets[row], offsets[row + 1]):
            mixed = (mixed + tokens[place] + 1) * 0x2545F4914F6CDD1D
            mixed ^= mixed >> 29
        slot = mixed & mask
        while table[slot] >= 0 and not _equal(offsets, tokens, row, firsts[table[slot]]):
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot], firsts[size] = size, row
            size += 1
        numbers[row] = table[slot]
    return size


@inline
def _equal(offsets: Ints, tokens: Codes, one: int, other: int) -> bool:
    length = offsets[one + 1] - offsets[one]
    if length != offsets[other + 1] - offsets[other]:
        return False
    place = 0
    while place < length and tokens[offsets[one] + place] == tokens[offsets[other] + place]:
        place += 1
    return bool(place == length)
