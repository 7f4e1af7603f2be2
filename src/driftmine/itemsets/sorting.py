"""Sorting inside kernels: millions of very short lists, and matrices by their rows."""

import numpy as np

from driftmine.core.arrays import Codes, Ints
from driftmine.core.jit import helper, highest_bit, inline, kernel

DIGITS = 1 << 11  # the most buckets of a radix sort

_FEW = 96  # up to here, counting the smaller values beats any sort that branches


@inline
def _by_counting(values: Codes | Ints, into: Codes | Ints) -> None:
    for place in range(len(values)):
        smaller = np.uint32(0)
        for other in range(len(values)):
            smaller = np.uint32(smaller + (values[other] < values[place]))
        into[smaller] = values[place]


@helper
def sort_distinct(values: Codes, into: Codes) -> None:
    """Write distinct values in ascending order."""
    if len(values) <= _FEW:
        _by_counting(values, into)
        return
    for place in range(len(values)):
        into[place] = values[place]
    gap = len(values)
    while gap > 1:  # Shell sort
        gap = gap // 3 + 1
        for place in range(gap, len(values)):
            value, hole = into[place], place
            while hole >= gap and into[hole - gap] > value:
                into[hole] = into[hole - gap]
                hole -= gap
            into[hole] = value


@kernel
def sort_rows(matrix: Codes, width: int, limit: int, buckets: Ints) -> None:
    """Sort the rows of a flat matrix of values below `limit`.

    As many columns as fit are packed into one key above the row's number, last columns first.
    """
    height = len(matrix) // width
    value_bits, row_bits = highest_bit(limit) + 1, highest_bit(height) + 1
    at_once = (63 - row_bits) // value_bits
    keys, spare = np.empty(height, np.int64), np.empty(height, np.int64)
    copy = np.empty(len(matrix), np.int32)
    for end in range(width, 0, -at_once):
        start = max(0, end - at_once)
        for cell in range(len(matrix)):
            copy[cell] = matrix[cell]
        for row in range(height):
            key = 0
            for column in range(start, end):
                key = key << value_bits | matrix[np.uint64(row * width + column)]
            keys[row] = key << row_bits | row
        sort_keys(keys, spare, buckets, row_bits, row_bits + (end - start) * value_bits)
        for row in range(height):
            source, cell = np.uint64((keys[row] & (1 << row_bits) - 1) * width), row * width
            stop = source + np.uint64(width)
            while source < stop:
                matrix[np.uint64(cell)] = copy[source]
                source, cell = source + np.uint64(1), cell + 1


@helper
def sort_keys(keys: Ints, spare: Ints, buckets: Ints, low: int, high: int) -> None:
    """Sort distinct keys that are in order of the bits below `low`, and have none from `high`."""
    source, target = keys, spare[: len(keys)]
    if len(keys) <= _FEW:
        _by_counting(source, target)
        source = target
    else:
        bits = highest_bit(min(DIGITS, len(keys)))
        for shift in range(low, high, bits):
            _by_digit(source, target, buckets[: 1 << bits], shift)
            source, target = target, source
    for place in range(len(keys)):
        keys[place] = source[place]


@inline
def _by_digit(keys: Ints, into: Ints, buckets: Ints, shift: int) -> None:
    """One stable pass of radix sort."""
    last = len(buckets) - 1
    for digit in range(len(buckets)):
        buckets[digit] = 0
    for place in range(len(keys)):
        buckets[np.uint64(keys[place] >> shift & last)] += 1
    start = 0
    for digit in range(len(buckets)):
        buckets[digit], start = start, start + buckets[digit]
    for place in range(len(keys)):
        home = np.uint64(keys[place] >> shift & last)
        into[np.uint64(buckets[home])] = keys[place]
        buckets[home] += 1
