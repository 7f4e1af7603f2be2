"""64-bit hashes of labels and rows. Stores hold them, so they must never change."""

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from driftmine.core.arrays import Codes, Ints, Masks, plain
from driftmine.core.jit import inline, kernel


@inline
def _mix(word: np.uint64) -> np.uint64:
    """One step of SplitMix64."""
    word += np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def mixed(words: Masks) -> Masks:
    """A hash of each word."""
    hashes = np.empty(len(words), np.uint64)
    for place in range(len(words)):
        hashes[place] = _mix(words[place])
    return hashes


@kernel
def row_hashes(offsets: Ints, codes: Codes, label_hashes: Masks) -> Masks:
    """A hash of each row, whatever the order of its items."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        total = np.uint64(0)
        for place in range(offsets[row], offsets[row + 1]):
            total += label_hashes[np.uint32(codes[place])]
        hashes[row] = _mix(total)
    return hashes


def text_hashes(text: pl.Series) -> Masks:
    """A hash of each string. Polars' own hashes differ from one version to the next."""
    array = text.fill_null("").rechunk().to_arrow().cast(pa.large_string())
    _, offsets, data = array.buffers()
    ends = np.frombuffer(offsets, np.int64)[array.offset :][: len(text) + 1]
    return _byte_hashes(
        plain(ends, np.int64), plain(np.frombuffer(data or b"", np.uint8), np.uint8)
    )


@kernel
def _byte_hashes(offsets: Ints, data: NDArray[np.uint8]) -> Masks:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        word = np.uint64(0)
        for place in range(offsets[row], offsets[row + 1]):
            word = _mix(word) ^ np.uint64(data[place])
        hashes[row] = _mix(word)
    return hashes
