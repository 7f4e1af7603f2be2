"""Python baskets as arrays."""

from collections.abc import Iterable, Mapping
from functools import reduce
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
_PLAIN = {list, tuple, set, frozenset}


def baskets_from_lists(baskets: Iterable[Any]) -> tuple[Ints, Codes, pl.Series]:
    """The offsets, codes and dictionary of some baskets, each an iterable of items."""
    rows = baskets if isinstance(baskets, list) else list(baskets)
    if (read := _in_pieces(rows)) is None:
        rows = rows if set(map(type, rows)) <= _PLAIN else [_items(basket) for basket in rows]
        read = _in_pieces(rows) or (_lengths(rows), *encode(_column(rows)))
    lengths, codes, labels = read
    return *without_repeats(offsets_of(lengths), codes, len(labels)), labels


def _in_pieces(rows: list[Any]) -> tuple[Ints, Codes, pl.Series] | None:
    """The lengths, codes and labels of plain rows, unless the type of their items changes."""
    encoder, lengths, codes, dtypes = Encoder(), [], [], set()
    first, count = 0, 1024
    while piece := rows[first : first + count]:
        if not set(map(type, piece)) <= _PLAIN:
            return None
        lengths.append(_lengths(piece))
        values = _column(piece)
        codes.append(np.empty(len(values), np.int32))
        if len(values):
            dtypes.add(values.dtype)
            if len(dtypes) > 1:
                return None
            encoder.write(values, codes[-1])
        first, count = first + count, 1 + _PIECE * count // (count + len(values))
    return (np.concatenate(lengths), np.concatenate(codes), encoder.labels()) if dtypes else None


def _lengths(rows: list[Any]) -> Ints:
    return np.fromiter(map(len, rows), np.int64, len(rows))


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
