"""Baskets and events as arrays: what readers make and miners take. Treat them as read-only."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from driftmine.core.arrays import Codes, Ints, plain
from driftmine.core.clock import Clock, Interval

Ties = Literal["simultaneous", "ordered"]


@dataclass(frozen=True, eq=False)
class BasketData:
    """Baskets in order of time. Basket `i` holds `codes[offsets[i] : offsets[i + 1]]`."""

    offsets: Ints  # starts at 0
    codes: Codes  # distinct within a basket, in any order
    labels: pl.Series
    times: Ints  # ascending; positions where the clock is not timed
    clock: Clock
    keys: pl.Series | None = None  # one for each basket; a struct if several columns form it
    bad_rows: int = 0
    arrival: Ints | None = None  # each one's first row in the source; None means 0, 1, 2...

    def __len__(self) -> int:
        return len(self.times)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Dask and joblib hand over read-only arrays, which the kernels do not take."""
        for name, value in state.items():
            is_array = isinstance(value, np.ndarray)
            vars(self)[name] = plain(value, value.dtype.type) if is_array else value

    def during(self, interval: Interval) -> "BasketData":
        """The baskets of an interval, with the same dictionary."""
        return self.between(*places(self.times, interval))

    def between(self, first: int, last: int) -> "BasketData":
        """The baskets from place `first` up to `last`, with the same dictionary."""
        if last - first == len(self):
            return self
        return replace(
            self,
            offsets=self.offsets[first : last + 1] - self.offsets[first],
            codes=self.codes[self.offsets[first] : self.offsets[last]],
            times=self.times[first:last],
            keys=None if self.keys is None else self.keys[first:last],
            arrival=None if self.arrival is None else self.arrival[first:last],
        )


@dataclass(frozen=True, eq=False)
class EventData:
    """Events in order of time; those with one time are in input order."""

    codes: Codes  # never MISSING: a row with no event is dropped
    labels: pl.Series
    times: Ints  # ascending; positions where the clock is not timed
    clock: Clock
    ties: Ties = "ordered"
    key_codes: Codes | None = None  # one for each event, into `keys`
    keys: pl.Series | None = None  # a dictionary; of structs if several columns form the key
    bad_rows: int = 0

    def __len__(self) -> int:
        return len(self.times)

    def during(self, interval: Interval) -> "EventData":
        """The events of an interval, with the same dictionaries."""
        rows = slice(*places(self.times, interval))
        key_codes = None if self.key_codes is None else self.key_codes[rows]
        return replace(self, codes=self.codes[rows], times=self.times[rows], key_codes=key_codes)


def places(times: Ints, interval: Interval) -> tuple[int, int]:
    """Where an interval starts and ends in ascending times."""
    first, last = np.searchsorted(times, interval).tolist()
    return first, last


def extent(times: Ints) -> Interval:
    """The shortest interval that holds all of the ascending times."""
    return Interval(int(times[0]), int(times[-1]) + 1) if len(times) else Interval(0, 0)
