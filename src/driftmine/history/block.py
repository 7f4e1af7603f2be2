"""Baskets that are still held as they came, with their times and keys."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftmine.core.arrays import take_rows
from driftmine.core.data import BasketData
from driftmine.core.labels import as_text, concat
from driftmine.history.pieces import column_size, compacted, concatenated
from driftmine.store import new_name


@dataclass(frozen=True, eq=False)
class Block:
    """At least one basket, in arrays of its own. Blocks may overlap in time."""

    data: BasketData
    name: str = field(default_factory=new_name)

    @classmethod
    def of(cls, data: BasketData) -> "Block":
        codes, labels = compacted(data.codes, data.labels)
        offsets, times = data.offsets.copy(), data.times.copy()
        return cls(with_own_text(BasketData(offsets, codes, labels, times, data.clock, data.keys)))

    @classmethod
    def join(cls, blocks: Sequence["Block"]) -> "Block":
        return cls(joined([block.data for block in blocks]))

    @cached_property
    def size(self) -> int:
        return data_size(self.data)


def with_own_text(data: BasketData) -> BasketData:
    """Polars' strings are views, and a few of them would keep a whole source's text in memory."""
    keys = None if data.keys is None else _copied(data.keys)
    return replace(data, labels=_copied(data.labels), keys=keys)


def _copied(column: pl.Series) -> pl.Series:
    is_text = column.dtype in (pl.String, pl.Struct)
    return pl.Series(column.name, column.to_arrow()) if is_text else column


def blocks_of(data: BasketData, most: int) -> Iterator[Block]:
    """Cut baskets into blocks of about `most` bytes at most."""
    count = min(len(data), -(-data_size(data) // most))
    for first, last in pairwise(np.linspace(0, len(data), count + 1, dtype=np.int64).tolist()):
        yield Block.of(data.between(first, last))


def taken(data: BasketData, rows: NDArray[Any]) -> BasketData:
    """The baskets that an array of flags or of row numbers chooses."""
    if rows.dtype == np.bool_:
        rows = np.flatnonzero(rows)
        if len(rows) and rows[-1] - rows[0] == len(rows) - 1:
            return data.between(int(rows[0]), int(rows[-1]) + 1)
    offsets, places = take_rows(data.offsets, rows)
    keys = None if data.keys is None else data.keys.gather(rows)
    times = data.times[rows]
    return BasketData(offsets, data.codes[places], data.labels, times, data.clock, keys)


def joined(parts: Sequence[BasketData]) -> BasketData:
    """All of their baskets in order of time; those with one time stay in the order given."""
    if len(parts) == 1:
        return parts[0]
    offsets, codes, labels = concatenated([(p.offsets, p.codes, p.labels) for p in parts])
    times = np.concatenate([part.times for part in parts])
    data = BasketData(offsets, codes, labels, times, parts[0].clock)
    if any(part.keys is not None for part in parts):
        keys = [
            pl.Series([None]).new_from_index(0, len(p)) if p.keys is None else p.keys for p in parts
        ]
        data = replace(data, keys=_joined_keys(keys))
    return data if (times[1:] >= times[:-1]).all() else taken(data, times.argsort(kind="stable"))


def key_text(keys: pl.Series) -> pl.Series:
    """Keys as text, so that those from a CSV file equal those from a typed table."""
    if keys.dtype != pl.Struct:
        return as_text(keys)
    fields = pl.DataFrame(list(map(as_text, keys.struct.unnest())))
    return fields.select(pl.concat_str(pl.all(), separator="\x1f")).to_series()


def _joined_keys(parts: list[pl.Series]) -> pl.Series:
    """Keys made of different numbers of columns become text."""
    real = [part for part in parts if part.dtype != pl.Null] or parts
    widths = {len(part.struct.fields) if part.dtype == pl.Struct else 0 for part in real}
    return concat(parts if len(widths) == 1 else list(map(key_text, parts))).alias(real[0].name)


def data_size(data: BasketData) -> int:
    arrays = data.offsets.nbytes + data.codes.nbytes + data.times.nbytes
    return arrays + column_size(data.labels) + column_size(data.keys)
