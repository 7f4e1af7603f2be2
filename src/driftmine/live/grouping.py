"""Baskets that are made of several rows, while more of their rows may still come."""

from functools import cached_property

import numpy as np
import polars as pl

from driftmine.core.arrays import nest, plain
from driftmine.core.clock import LAST_TICK, Clock, Duration
from driftmine.core.data import BasketData
from driftmine.core.groups import GROUP
from driftmine.read import KEY, LABEL, TIME, BadRows, Reading, Rows, baskets_of, grouping
from driftmine.read.raw import concat_frames
from driftmine.read.rows import HASH, WEIGHT

_MANY = 100_000  # rows that may pile up before they are closed or thinned
_STRAGGLER = 100  # without times, a basket that stays open for so many lingers is closed


class OpenBaskets:
    """The rows of the baskets that are open.

    A basket is closed once the stream is `linger` past its last row, its bucket's end, or the gap
    after its last row. Without times, a row's time is its number, and baskets close in the order
    in which they began, since that order gives them their positions.
    """

    def __init__(self, reading: Reading, clock: Clock, linger: Duration) -> None:
        self._reading, self._clock = reading, clock
        self._gap = clock.duration(reading.gap or 0, "gap", zero=True)
        self.lifetime = linger.longest + self._gap.longest  # of a basket, after its last row
        self.numbered = 0  # rows, where they have no times
        self._frames: list[pl.DataFrame] = []
        self._height = self._kept = self._thinned = 0  # now, after closing, and after thinning

    @property
    def is_crowded(self) -> bool:
        """Whether enough rows have come since the last `close` to pay for another."""
        return self._height > 2 * self._kept + _MANY

    @property
    def rows(self) -> pl.DataFrame:
        """The rows of the open baskets. Passing them to `add` makes those baskets again."""
        return concat_frames(self._frames) if self._frames else pl.DataFrame()

    @cached_property
    def baskets(self) -> BasketData | None:
        """The open baskets as they stand."""
        return self._assembled(self.rows)

    def start_of(self, tick: int) -> int:
        """The earliest time that a new basket with a row at this tick can have."""
        if self._reading.bucket is None or not self._clock.timed:
            return tick
        bucket = self._clock.duration(self._reading.bucket, "bucket")
        return int(self._clock.floor(np.array([tick]), bucket)[0])

    def add(self, frame: pl.DataFrame) -> None:
        """Take some canonical rows."""
        if len(frame):
            if TIME not in frame.columns:
                numbers = pl.int_range(self.numbered, self.numbered + len(frame), eager=True)
                frame = frame.with_columns(numbers.alias(TIME))
            self.numbered = int(frame[TIME][-1]) + 1
            self._hold([*self._frames, frame.select(sorted({*frame.columns} - {HASH}))])

    def add_baskets(self, baskets: BasketData) -> None:
        """Take baskets that are open, by making up rows from which they would have formed."""
        reading, ends = self._reading, baskets.times if baskets.ends is None else baskets.ends
        frame = basket_rows(baskets)
        if reading.basket or reading.by or reading.group:
            frame = frame.with_columns(**{KEY: baskets.keys})
        if self._clock.timed:  # rows at both ends, and enough between to bridge any gap
            step = self._gap.shortest or LAST_TICK
            spans = pl.DataFrame({"start": baskets.times, "end": ends})
            times = pl.concat_list(pl.int_ranges("start", "end", step), "end")
            frame = frame.with_columns(spans.select(times.alias(TIME))).explode(TIME)
        self.add(frame)

    def close(self, now: int | None) -> BasketData | None:
        """Remove and return the baskets that are closed at this time; with `None`, all."""
        frame = self.rows.rechunk()
        if now is None or not len(frame):
            self._hold([])
            return self._assembled(frame)
        baskets, first_rows, starts, _ = grouping(frame, self._clock, self._reading)
        times = plain(frame[TIME], np.int64)
        if self._reading.bucket is None:
            np.maximum.at(ends := starts.copy(), baskets, times)
        else:
            ends = self._clock.ceiling(starts, self._clock.duration(self._reading.bucket, "bucket"))
        stays = ends >= (now if self._clock.timed else self.numbered) - self.lifetime
        if not self._clock.timed:
            order = np.lexsort((first_rows, starts))
            stays &= ends - starts < _STRAGGLER * self.lifetime
            stays[order] = np.logical_or.accumulate(stays[order])
        is_open = pl.Series(stays[baskets])
        kept = frame.filter(is_open)
        if len(kept) > 2 * self._thinned + _MANY:
            kept = self._thin(kept, pl.Series(baskets).filter(is_open))
            self._thinned = len(kept)
        self._hold([kept] if len(kept) else [])
        self._kept = len(kept)
        return self._assembled(frame.filter(~is_open))

    def _thin(self, frame: pl.DataFrame, baskets: pl.Series) -> pl.DataFrame:
        """Drop the rows that repeat an item of their basket, unless their times matter.

        The first and last rows of a basket stay, and so do those that bridge its gaps.
        """
        time, basket = pl.col(TIME), pl.col("basket")
        stretch = [basket, time // max(self._gap.shortest, 1)] if self._reading.gap else [basket]
        row = pl.int_range(pl.len())
        is_end = ((row == time.arg_min()) | (row == time.arg_max())).over(stretch)
        is_new = pl.struct(basket, LABEL).is_first_distinct()
        return frame.with_columns(basket=baskets).filter(is_new | is_end).drop("basket")

    def _hold(self, frames: list[pl.DataFrame]) -> None:
        self._frames, self._height = frames, sum(map(len, frames))
        vars(self).pop("baskets", None)

    def _assembled(self, frame: pl.DataFrame) -> BasketData | None:
        rows = Rows(frame, self._clock, "ordered", BadRows())
        return baskets_of(rows, self._reading) if len(frame) else None


def basket_rows(baskets: BasketData) -> pl.DataFrame:
    """A canonical row for each basket, with its items, weight and group but no time or key."""
    items = nest(baskets.offsets, baskets.labels.gather(baskets.codes))
    columns = {LABEL: items, WEIGHT: baskets.weights, GROUP: baskets.groups}
    return pl.DataFrame({name: column for name, column in columns.items() if column is not None})
