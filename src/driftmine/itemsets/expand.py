"""The kernels that list the itemsets of families, in order."""

from typing import NamedTuple

import numpy as np

from driftmine.core.arrays import Codes, Flags, Ints
from driftmine.core.jit import (
    helper,
    inline,
    kernel,
    lean_kernel,
    lowest_bit,
    part,
    popcount,
    prefetch,
)
from driftmine.core.work import claim
from driftmine.itemsets.families import MANY, Bounds, Families, binomial, size_of, wanted_lengths
from driftmine.itemsets.sorting import DIGITS, sort_distinct, sort_keys, sort_rows

_SKIPPED = -1  # a length that another task lists
_LAST = np.int32(2**31 - 1)


class Ranks(NamedTuple):
    """The places of the labels that are in use, in their ascending order."""

    of_code: Codes
    size: int


class Runs(NamedTuple):
    """Families in order of falling count, cut where the count changes."""

    order: Ints
    starts: Ints  # of each run, in `order`
    first_row: Ints  # and in the output
    first_cell: Ints
    tasks: Ints  # a run each. A large run is several tasks, among which its lengths are dealt out
    shares: Ints  # how many tasks each run is


@lean_kernel
def mark(codes: Codes, seen: Flags) -> None:
    """Flag the codes that occur."""
    for place in range(len(codes)):
        seen[np.uint32(codes[place])] = True


@lean_kernel
def cut(
    families: Families, bounds: Bounds, order: Ints, starts: Ints, rows: Ints, cells: Ints
) -> int:
    """Write where each run starts, and where the last one ends. Returns how many there are."""
    run = starts[0] = rows[0] = cells[0] = row = cell = 0
    for place in range(len(order)):
        own_rows, own_cells = size_of(families, order[place], bounds)
        row, cell = row + own_rows, cell + own_cells
        run += place == 0 or families.count[order[place]] != families.count[order[place - 1]]
        starts[run], rows[run], cells[run] = place + 1, row, cell
    return run


@kernel
def expand(
    families: Families,
    ranks: Ranks,
    bounds: Bounds,
    runs: Runs,
    into: Families,
    signals: Ints,
) -> None:
    """List the itemsets of each claimed run, as ranks: shortest first, then in order of ranks.

    The itemsets of one run and length lie together as a matrix, which is filled and then sorted.
    Where all ranks fit in a word, and nearly all subsets are wanted, each is a word until then.
    """
    in_words = ranks.size < 64 and bounds.max_len >= ranks.size and bounds.min_len <= 2
    in_words &= bounds.limit == MANY
    rows = np.zeros(ranks.size + 2, np.int64)  # of each length, in this run
    ends = np.empty(ranks.size + 2, np.int64)  # how far each length's matrix is filled
    spare, buckets = np.empty(3 * ranks.size + 4, np.int32), np.empty(DIGITS, np.int64)
    while True:
        task = claim(signals)
        if task >= len(runs.tasks):
            return
        run = runs.tasks[task]
        members = runs.order[runs.starts[run] : runs.starts[run + 1]]
        longest = _count_lengths(families, members, bounds, rows)
        filled = runs.first_row[run] if in_words else runs.first_cell[run]
        for length in range(longest + 1):
            is_own = (task + length) % runs.shares[run] == 0 and rows[length] > 0
            ends[length] = filled if is_own else _SKIPPED
            filled += rows[length] * (1 if in_words else length)
        for family in members if longest else members[:0]:
            if in_words:
                _write_words(families, family, ranks, ends, into.count)
            else:
                _write_family(families, family, ranks, bounds, spare, ends, into.codes)
        row, start = runs.first_row[run], runs.first_cell[run]
        for length in range(1, longest + 1):
            height, rows[length] = rows[length], 0
            matrix = into.codes[start : start + length * height]
            counts, offsets = into.count[row : row + height], into.offsets[row + 1 :]
            if ends[length] != _SKIPPED:
                if in_words:
                    sort_keys(counts, offsets, buckets, 0, ranks.size)
                    _spell(counts, length, ranks.size, matrix)
                elif height > 1 and len(members) > 1:
                    sort_rows(matrix, length, ranks.size, buckets)
                for place in range(height):
                    offsets[place] = start + (place + 1) * length
                    counts[place] = families.count[members[0]]
            row, start = row + height, start + length * height


@helper
def _write_words(families: Families, family: int, ranks: Ranks, ends: Ints, out: Ints) -> None:
    """A word has a bit for each rank that its itemset lacks, rank 0 highest, to sort by."""
    first, fixed, free = families.offsets[family], 0, 0
    for place in range(first, families.offsets[family + 1]):
        bit = 1 << ranks.size - 1 - ranks.of_code[np.uint32(families.codes[np.uint64(place)])]
        free |= bit
        fixed |= bit if place < first + families.required[family] else 0
    free, lacking, choice = free ^ fixed, (1 << ranks.size) - 1 ^ fixed, 0
    while True:
        length = np.uint64(popcount(fixed | choice))
        if ends[length] != _SKIPPED:
            out[np.uint64(ends[length])] = lacking ^ choice
            ends[length] += 1
        choice = choice - free & free
        if not choice:
            return


@helper
def _spell(words: Ints, length: int, ranks: int, matrix: Codes) -> None:
    for row in range(len(words)):
        held, itemset = ~words[row], part(matrix, row * length, length)
        for place in range(length - 1, -1, -1):
            itemset[np.uint64(place)] = ranks - 1 - lowest_bit(held)
            held &= held - 1


@inline
def _count_lengths(families: Families, members: Ints, bounds: Bounds, rows: Ints) -> int:
    longest = 0
    for family in members:
        required, optional, length, end = wanted_lengths(families, family, bounds)
        prefetch(families.codes, families.offsets[family])
        prefetch(families.codes, families.offsets[family + 1] - 1)
        left = bounds.limit
        while left and length < end:
            ways = min(binomial(optional, length - required), left)
            rows[length] += ways
            longest, left, length = max(longest, length), left - ways, length + 1
    return longest


@inline
def _write_family(
    families: Families,
    family: int,
    ranks: Ranks,
    bounds: Bounds,
    spare: Codes,
    ends: Ints,
    out: Codes,
) -> None:
    """Merge the required items with each choice of the optional ones, in order of choices."""
    required, optional, shortest, end = wanted_lengths(families, family, bounds)
    codes = families.codes[families.offsets[family] : families.offsets[family + 1]]
    fixed, free, choice = spare, spare[required + 1 :], spare[len(codes) + 2 :]
    if not optional and (shortest >= end or ends[required] == _SKIPPED):
        return
    for place in range(len(codes)):
        choice[place] = ranks.of_code[np.uint32(codes[place])]
    if not optional:
        sort_distinct(choice[:required], out[ends[required] :])
        ends[required] += required
        return
    sort_distinct(choice[:required], fixed)
    sort_distinct(choice[required : len(codes)], free)
    fixed[required] = free[optional] = _LAST
    left = bounds.limit
    for length in range(shortest, end):
        chosen = length - required
        for place in range(chosen):
            choice[place] = place
        choice[chosen] = optional
        if ends[length] == _SKIPPED:
            left -= min(left, binomial(optional, chosen))
        while left and ends[length] != _SKIPPED:
            left -= 1
            itemset = out[ends[length] : ends[length] + length]
            ends[length] += length
            from_fixed = from_free = np.uint64(0)
            for place in range(length):
                one, other = fixed[from_fixed], free[np.uint32(choice[from_free])]
                itemset[place] = min(one, other)
                from_fixed += np.uint64(one < other)
                from_free += np.uint64(one >= other)
            last = chosen - 1
            while last >= 0 and choice[last] == optional - chosen + last:
                last -= 1
            if last < 0:
                break
            choice[last] += 1
            for place in range(last + 1, chosen):
                choice[place] = choice[place - 1] + 1
        if not left:
            break
