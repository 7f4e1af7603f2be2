"""What blocks of baskets and summaries share: each has its own dictionary and is never changed."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np
import polars as pl

from driftmine.core.arrays import Codes, Flags, Ints, offsets_of
from driftmine.core.jit import kernel
from driftmine.core.labels import union

SMALL = 2**17  # bytes. A larger piece costs little more to keep apart than to join to another


class Sized(Protocol):
    @property
    def size(self) -> int:
        """In bytes."""


Piece = TypeVar("Piece", bound=Sized)


def stacked(
    pieces: Sequence[Piece], join: Callable[[Sequence[Piece]], Piece], most: float = np.inf
) -> tuple[Piece, ...]:
    """Join the last pieces until the one before them is over twice their size, or past `most`.

    As in a log-structured tree, there are few pieces and a byte is rewritten only a few times.
    """
    first, size = len(pieces) - 1, pieces[-1].size
    while first and pieces[first - 1].size <= min(2 * size, most - size):
        first -= 1
        size += pieces[first].size
    return tuple(pieces) if first == len(pieces) - 1 else (*pieces[:first], join(pieces[first:]))


def concatenated(parts: Sequence[tuple[Ints, Codes, pl.Series]]) -> tuple[Ints, Codes, pl.Series]:
    """The offsets, codes and dictionary of several sets of rows, one after the other."""
    if len(parts) == 1:
        return parts[0]
    labels, recodings = union([labels for _, _, labels in parts])
    starts = offsets_of(np.array([len(codes) for _, codes, _ in parts]))
    codes = np.empty(starts[-1], np.int32)
    for (_, old, _), recoding, start in zip(parts, recodings, starts, strict=False):
        recode(old, recoding, codes[start : start + len(old)])
    ends = [offsets[1:] + start for (offsets, _, _), start in zip(parts, starts, strict=False)]
    return np.concatenate([starts[:1], *ends]), codes, labels


def compacted(codes: Codes, labels: pl.Series) -> tuple[Codes, pl.Series]:
    """A copy of the codes, into a dictionary of only the labels that they use."""
    used = _used(codes, len(labels))
    if used.all():
        return codes.copy(), labels
    fewer = np.empty_like(codes)
    recode(codes, np.cumsum(used, dtype=np.int32) - 1, fewer)
    return fewer, labels.filter(used)


@kernel
def _used(codes: Codes, label_count: int) -> Flags:
    used = np.zeros(label_count, np.bool_)
    for code in codes:
        used[np.uint32(code)] = True
    return used


@kernel
def recode(codes: Codes, recoding: Codes, out: Codes) -> None:
    """`recoding[codes]`, without the copy of `codes` in 64 bits that NumPy would make."""
    for place in range(len(codes)):
        out[place] = recoding[np.uint32(codes[place])]


def column_size(column: pl.Series | None) -> int:
    """The bytes of a column's own values, whatever buffers it shares."""
    if column is None:
        return 0
    if column.dtype == pl.Struct:
        return sum(map(column_size, column.struct.unnest()))
    if column.dtype == pl.String:
        return 16 * len(column) + int(column.str.len_bytes().cast(pl.Int64).sum())
    return 8 * len(column)
