"""Rows as bits: each item has a set of rows, 64 to a word, and counting is AND and popcount.

All rows of one word weigh the same. A row of any other weight takes one bit for each binary
digit of it, so that weights cost one multiplication a word.
"""

import numpy as np

from driftmine.core.arrays import Ints, Masks
from driftmine.core.jit import helper, inline, lowest_bit, part, popcount
from driftmine.itemsets.sparse import ONE, Table, cells_of, weight_of

WEIGHT_CLASSES = 128  # the 64 powers of two, and their negatives


@inline
def bits_pay(rows: int, cells: int, items: int, words: int) -> bool:
    """Whether meeting every pair of items is cheaper by bits than by lists.

    Also promises that the bits, with a word of weights, fit in `cells / 2 + 2 * items + 128` words.
    """
    by_bits = 0.25 * items * items * (words + 8)
    by_lists = cells * (10 + 3 * cells / max(rows, 1))
    return by_bits <= by_lists and (items + 1) * words <= cells // 2 + 2 * items + 128


@helper
def lay_out(table: Table, classes: Ints) -> int:
    """Give each class of weight whole words. Sets its first bit, and returns the words in all."""
    rows = len(table.offsets) - 1
    if not len(table.weights):
        classes[0] = 0
        return (rows + 63) >> 6
    for index in range(WEIGHT_CLASSES):
        classes[index] = 0
    for row in range(rows):
        digits = np.uint64(abs(table.weights[row]))
        while digits:
            classes[lowest_bit(digits) + 64 * (table.weights[row] < 0)] += 1
            digits &= digits - ONE
    words = 0
    for index in range(WEIGHT_CLASSES):
        size = classes[index]
        classes[index] = 64 * words
        words += (size + 63) >> 6
    return words


@helper
def to_bits(table: Table, classes: Ints, weights: Ints, bits: Masks) -> None:
    """Write each word's weight, and item `i`'s rows at `bits[i * words :]`, as laid out."""
    words = np.uint64(len(weights))
    for word in range(len(bits)):
        bits[word] = 0
    for row in range(len(table.offsets) - 1):
        weight = weight_of(table, row)
        digits = np.uint64(abs(weight))
        while digits:
            power = lowest_bit(digits)
            digits &= digits - ONE
            place = np.uint64(classes[power + 64 * (weight < 0)])
            classes[power + 64 * (weight < 0)] += 1
            home, bit = place >> np.uint64(6), ONE << (place & np.uint64(63))
            weights[home] = -(1 << power) if weight < 0 else 1 << power
            cell, end = cells_of(table, row)
            while cell < end:
                bits[table.items[cell] * words + home] |= bit
                cell += ONE


@helper
def transpose(masks: Masks, items: int, bits: Masks) -> None:
    """As `to_bits`, from rows that weigh 1 and are one word each."""
    words = (len(masks) + 63) >> 6
    for word in range(words):
        rows = part(masks, 64 * word, min(64, len(masks) - 64 * word))
        for item in range(items):
            column = np.uint64(0)
            for row in range(len(rows)):
                column |= (rows[row] >> np.uint64(item) & ONE) << np.uint64(row)
            bits[item * words + word] = column


@inline
def intersect(left: Masks, right: Masks, into: Masks, weights: Ints) -> int:
    """Write the rows that are in both sets, and return their weight; no `weights` means 1 each."""
    total = 0
    if len(weights):
        for word in range(len(left)):
            into[word] = both = left[word] & right[word]
            total += popcount(both) * weights[word]
    else:
        for word in range(len(left)):
            into[word] = both = left[word] & right[word]
            total += popcount(both)
    return total


@inline
def is_subset(small: Masks, large: Masks) -> bool:
    """Whether every row of one set is in the other."""
    word = np.uint64(0)
    while word < np.uint64(len(small)) and not small[word] & ~large[word]:
        word += ONE
    return bool(word == np.uint64(len(small)))


@inline
def size_of(rows: Masks) -> int:
    """How many bits a set has."""
    size = 0
    for word in range(len(rows)):
        size += popcount(rows[word])
    return size


@helper
def squeeze(kept: Masks, bits: Masks, weights: Ints, packed_weights: Ints, spare: Masks) -> int:
    """Close up the gaps that rows outside `kept` leave in `bits`, which holds subsets of it.

    Each set stays where it starts, and shrinks to the returned number of words. `spare` is three
    times as long as `kept`.
    """
    words = len(kept)
    _gather_low(kept, bits, spare)
    starts = spare[:words]
    end = 0
    for word in range(words):
        if len(weights) and kept[word]:
            if end & 63 and packed_weights[end >> 6] != weights[word]:
                end = (end | 63) + 1
            packed_weights[end >> 6] = weights[word]
            packed_weights[(end + popcount(kept[word]) - 1) >> 6] = weights[word]
        starts[word] = end
        end += popcount(kept[word])
    for first in range(0, len(bits), words):
        _pack(bits[first : first + words], starts)
    return (end + 63) >> 6


@inline
def _pack(rows: Masks, starts: Masks) -> None:
    """Move the low bits of each word down to the bit where they are to start."""
    for word in range(len(rows)):
        low = rows[word]
        rows[word] = 0
        home, shift = starts[word] >> np.uint64(6), starts[word] & np.uint64(63)
        rows[home] |= low << shift
        over = low >> ONE >> (np.uint64(63) - shift)
        if over:
            rows[home + ONE] |= over


@inline
def _gather_low(kept: Masks, bits: Masks, spare: Masks) -> None:
    """Move the kept bits of each word to its low end: Warren's parallel-suffix "compress".

    In round `r`, a bit moves `2**r` places if that digit is set in the number of gaps below it.
    """
    words = len(kept)
    left, gaps, moving = spare[:words], spare[words : 2 * words], spare[2 * words : 3 * words]
    for word in range(words):
        left[word] = kept[word]
        gaps[word] = ~kept[word] << ONE
    for digit in range(6):
        distance = ONE << np.uint64(digit)
        for word in range(words):
            odd = gaps[word]
            for step in range(6):
                odd ^= odd << (ONE << np.uint64(step))
            moving[word] = odd & left[word]
            left[word] = left[word] ^ moving[word] | moving[word] >> distance
            gaps[word] &= ~odd
        for first in range(0, len(bits), words):
            own = bits[first : first + words]
            for word in range(words):
                moved = own[word] & moving[word]
                own[word] = own[word] ^ moved | moved >> distance
