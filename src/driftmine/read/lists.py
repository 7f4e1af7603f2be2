"""Python baskets as arrays."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from driftmine.core.arrays import Codes, Ints, offsets_of
from driftmine.core.errors import DriftmineError, quote
from driftmine.core.jit import kernel
from driftmine.core.labels import MISSING, encode, from_values


def baskets_from_lists(baskets: Iterable[Any]) -> tuple[Ints, Codes, pl.Series]:
    """The offsets, codes and dictionary of some baskets, each an iterable of items."""
    rows = [_items(basket) for basket in baskets]
    offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    codes, labels = encode(from_values(chain.from_iterable(rows)))
    return *without_repeats(offsets, codes, len(labels)), labels


def _items(basket: Any) -> list[Any]:
    if basket is None:
        return []
    if isinstance(basket, str | bytes) or not isinstance(basket, Iterable):
        raise DriftmineError(f"A basket must be a list of items, not {quote(basket)}.")
    return list(basket)


@kernel
def without_repeats(offsets: Ints, codes: Codes, label_count: int) -> tuple[Ints, Codes]:
    """Drop `MISSING` and repeated codes within each row."""
    last_row = np.full(label_count, -1, np.int64)
    kept_offsets = np.zeros(len(offsets), np.int64)
    kept = np.empty(len(codes), np.int32)
    size = 0
    for row in range(len(offsets) - 1):
        for place in range(offsets[row], offsets[row + 1]):
            code = codes[place]
            if code != MISSING and last_row[code] != row:
                last_row[code] = row
                kept[size] = code
                size += 1
        kept_offsets[row + 1] = size
    return kept_offsets, kept[:size]
