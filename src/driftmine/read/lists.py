"""Python baskets as arrays."""

from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import pairwise
from operator import iadd
from typing import Any

import numpy as np
import polars as pl

from driftmine.core.arrays import Codes, Ints, offsets_of
from driftmine.core.encoder import Encoder
from driftmine.core.errors import DriftmineError, quote
from driftmine.core.jit import lean_kernel
from driftmine.core.labels import encode, from_values

_PIECE = 1 << 15  # items at a time: few enough to stay in the processor's cache


def baskets_from_lists(baskets: Iterable[Any]) -> tuple[Ints, Codes, pl.Series]:
    """The offsets, codes and dictionary of some baskets, each an iterable of items."""
    rows = baskets if isinstance(baskets, list) else list(baskets)
    if not set(map(type, rows)) <= {list, tuple, set, frozenset}:
        rows = [_items(basket) for basket in rows]
    offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    codes, labels = _encode_in_pieces(rows, offsets) or encode(_column(rows))
    return *without_repeats(offsets, codes, len(labels)), labels


def _encode_in_pieces(rows: list[Any], offsets: Ints) -> tuple[Codes, pl.Series] | None:
    """Encode without ever holding a second copy of all items, unless their type changes."""
    encoder, codes, dtypes = Encoder(), np.empty(offsets[-1], np.int32), set()
    cuts = np.unique(np.searchsorted(offsets, np.arange(0, offsets[-1], _PIECE)))
    for first, end in pairwise([*cuts, len(rows)]):
        values = _column(rows[first:end])
        dtypes.add(values.dtype)
        if len(dtypes) > 1:
            return None
        encoder.write(values, codes[offsets[first] : offsets[end]])
    return (codes, encoder.labels()) if dtypes else None


def _column(rows: list[Any]) -> pl.Series:
    return from_values(reduce(iadd, rows, []))


def _items(basket: Any) -> list[Any]:
    basket = basket.tolist() if isinstance(basket, np.ndarray) else basket
    if basket is None or (isinstance(basket, float) and basket != basket):
        return []
    if isinstance(basket, str | bytes | Mapping) or not isinstance(basket, Iterable):
        raise DriftmineError(f"A basket must be a list of items, not {quote(basket)}.")
    return list(basket)


def without_repeats(offsets: Ints, codes: Codes, label_count: int) -> tuple[Ints, Codes]:
    """Drop `MISSING` and repeated codes within each row. Overwrites both arrays."""
    _drop_repeats(offsets, codes, np.full(label_count, -1, np.int64))
    return offsets, codes[: offsets[-1]]


@lean_kernel
def _drop_repeats(offsets: Ints, codes: Codes, last_row: Ints) -> None:
    cell, size, one = np.uint64(0), np.uint64(0), np.uint64(1)
    for row in range(len(offsets) - 1):
        end = np.uint64(offsets[row + 1])
        while cell < end:
            code = codes[cell]
            if code >= 0 and last_row[np.uint32(code)] != row:
                last_row[np.uint32(code)] = row
                codes[size] = code
                size += one
            cell += one
        offsets[row + 1] = size
