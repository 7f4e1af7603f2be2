"""Dictionaries that grow with a stream, at a cost that follows each batch and not their size."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftmine.core.arrays import Codes, Ints, plain
from driftmine.core.jit import inline, kernel
from driftmine.core.labels import MISSING, concat

_SLOTS_PER_LABEL = 4
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


@dataclass(slots=True)
class Values:
    """A column of labels: codes into a dictionary, or without one, integers that are the labels."""

    codes: NDArray[Any]
    labels: pl.Series | None = None

    def __getitem__(self, rows: slice | Ints) -> "Values":
        return Values(self.codes[rows], self.labels)

    def dense(self) -> tuple[NDArray[Any], pl.Series]:
        """Codes, and a dictionary that is no longer than they are."""
        if self.labels is not None and len(self.labels) <= len(self.codes):
            return self.codes, self.labels
        used, codes = np.unique(self.codes, return_inverse=True)
        return codes, pl.Series(used) if self.labels is None else self.labels.gather(used)


class Dictionary:
    """Distinct labels of one type; a label's code is its place in the order of arrival."""

    def __init__(self, labels: pl.Series) -> None:
        self.name = labels.name
        self._hold(labels)

    def __len__(self) -> int:
        return self._table.size

    def labels(self, codes: NDArray[Any] | None = None) -> pl.Series:
        """The labels of these codes, or all of them."""
        codes = np.arange(len(self)) if codes is None else codes
        return self._table.decode(codes, self.dtype).alias(self.name)

    def find(self, labels: pl.Series) -> Codes:
        """The codes of labels of the dictionary's own type; `MISSING` for a null or unseen one."""
        return self._table.find(labels)

    def encode(self, values: Values) -> Codes:
        """The code of each value. New labels are added; a mix of types is joined as by `concat`."""
        table = self._table
        same_type = values.labels is None and self.dtype == _Integers.like(values.codes.dtype)
        if same_type and isinstance(table, _Integers):
            return table.encode(values.codes)
        codes, labels = values.dense()
        if labels.dtype != self.dtype:
            labels = self._joined(labels)
        return self._table.encode(labels).take(codes)

    def _hold(self, labels: pl.Series) -> None:
        self.dtype = labels.dtype
        self._table = _Integers() if self.dtype in _Integers.TYPES else _Objects()
        self._table.encode(labels)

    def _joined(self, labels: pl.Series) -> pl.Series:
        """The labels in a type that they share with the dictionary, which it then takes on."""
        is_widest = self.dtype == pl.String or (
            self.dtype == pl.Int64 and labels.dtype.is_integer()
        )
        own = self.labels(np.arange(min(len(self), 1)) if is_widest else None)
        both = concat([own, labels])
        if both.dtype != self.dtype:
            self._hold(concat([self.labels(), labels])[: len(self)])
        return both[len(own) :]


class _Objects:
    """Labels as Python objects. Those of several columns are tuples."""

    def __init__(self) -> None:
        self._codes: dict[Any, int] = {}
        self._labels: list[Any] = []

    @property
    def size(self) -> int:
        return len(self._labels)

    def encode(self, distinct: pl.Series) -> Codes:
        known, given = self._codes, _as_objects(distinct)
        new = [label for label in given if label not in known]
        known.update(zip(new, range(self.size, self.size + len(new)), strict=True))
        self._labels += new
        return np.fromiter(map(known.__getitem__, given), np.int32, len(given))

    def find(self, labels: pl.Series) -> Codes:
        return np.array([self._codes.get(x, MISSING) for x in _as_objects(labels)], np.int32)

    def decode(self, codes: NDArray[Any], dtype: pl.DataType) -> pl.Series:
        labels = list(map(self._labels.__getitem__, codes.tolist()))
        if isinstance(dtype, pl.Struct):
            return pl.DataFrame(labels, dtype.to_schema(), orient="row").to_struct()
        return pl.Series(labels, dtype=dtype)


class _Integers:
    """Labels in an open-addressed hash table, so that a kernel can code an array."""

    TYPES = (pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt64, pl.UInt32, pl.UInt16, pl.UInt8)
    like = {np.dtype(dtype.__name__.lower()): dtype for dtype in TYPES}.get

    def __init__(self) -> None:
        self.size = 0
        self._labels = np.empty(0, np.int64)
        self._grow()

    def encode(self, values: pl.Series | NDArray[Any]) -> Codes:
        labels = plain(values, np.int64)
        codes, done = np.empty(len(labels), np.int32), 0
        while True:
            done, self.size = _encode(self._slots, self._labels, self.size, labels, codes, done)
            if done == len(labels):
                return codes
            self._grow()

    def find(self, labels: pl.Series) -> Codes:
        codes = np.empty(len(labels), np.int32)
        _find(self._slots, self._labels, plain(labels.fill_null(0), np.int64), codes)
        return np.where(labels.is_null().to_numpy(), MISSING, codes)

    def decode(self, codes: NDArray[Any], dtype: pl.DataType) -> pl.Series:
        return pl.Series(self._labels[codes]).cast(dtype, wrap_numerical=True)

    def _grow(self) -> None:
        held, room = self._labels[: self.size], max(256, 2 * self.size)
        self._labels = np.empty(room, np.int64)
        self._slots = np.full(_SLOTS_PER_LABEL * room, MISSING, np.int32)
        self.size = 0
        self.encode(held)


def _as_objects(labels: pl.Series) -> list[Any]:
    return labels.struct.unnest().rows() if labels.dtype == pl.Struct else labels.to_list()


@kernel
def _encode(
    slots: Codes, labels: Ints, size: int, values: Ints, codes: Codes, start: int
) -> tuple[int, int]:
    """Code the values from `start` on, until the table is full. Returns how far, and its size."""
    for i in range(start, len(values)):
        slot = _slot(slots, labels, values[i])
        if slots[slot] == MISSING:
            if size == len(labels):
                return i, size
            slots[slot], labels[size] = size, values[i]
            size += 1
        codes[i] = slots[slot]
    return len(values), size


@kernel
def _find(slots: Codes, labels: Ints, values: Ints, codes: Codes) -> None:
    for i in range(len(values)):
        codes[i] = slots[_slot(slots, labels, values[i])]


@inline
def _slot(slots: Codes, labels: Ints, value: int) -> np.uint64:
    """The slot that holds the value's code, or else the free one where it belongs."""
    size = np.uint64(len(slots))
    slot = (np.uint64(value) * np.uint64(_GOLDEN_RATIO) >> np.uint64(32)) * size >> np.uint64(32)
    while slots[slot] != MISSING and labels[np.uint32(slots[slot])] != value:
        slot = (slot + np.uint64(1)) & (size - np.uint64(1))
    return slot
