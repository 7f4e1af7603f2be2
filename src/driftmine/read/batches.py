"""The baskets of a source that is larger than memory, in order of time.

Rows wait on disk. They are dealt out by key, so that each can learn where its basket stands in
the order, and dealt out again by that rank, so that each batch is a stretch of whole baskets.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import numpy as np
import polars as pl

from driftmine.core.arrays import Ints, plain
from driftmine.core.clock import Clock
from driftmine.core.data import BasketData
from driftmine.core.labels import as_text
from driftmine.core.work import progress
from driftmine.read.assemble import apart, baskets_of, grouping
from driftmine.read.options import Reading
from driftmine.read.raw import BadRows, stacked
from driftmine.read.rows import KEY, LABEL, TIME, Rows
from driftmine.read.sources import source_rows
from driftmine.read.spool import Spool

BATCH_ITEMS = 1_000_000
_ROW, _RANK = "row", "rank"


def basket_batches(source: Any, reading: Reading, *, stream: bool = False) -> Iterator[BasketData]:
    """The baskets of `read_baskets`, in the same order and with the same times, some at a time.

    There is at least one batch, and none comes before every row has been checked. The first
    carries the count of bad rows.
    """
    parts = source_rows(source, reading, events=False, stream=stream)
    held, size = [], 0
    for part in parts:
        held.append(part)
        if (size := size + _size(part.frame)) > BATCH_ITEMS:
            break
    else:
        rows = Rows.concat(held)
        rows.bad.report()
        yield baskets_of(rows, reading)
        return
    with TemporaryDirectory(prefix="driftmine-") as folder:
        drained = (held.pop(0) for _ in range(len(held)))
        position = 0
        for rows in _Sorter(reading, folder).batches(chain(drained, parts)):
            batch = baskets_of(rows, reading)
            numbers = plain(rows.frame[_ROW], np.int64)
            batch = replace(
                batch, arrival=numbers if batch.arrival is None else numbers[batch.arrival]
            )
            yield batch if rows.clock.timed else replace(batch, times=batch.times + position)
            position += len(batch)


class _Sorter:
    """Brings the rows of each basket together, and the baskets into order."""

    def __init__(self, reading: Reading, folder: str) -> None:
        self._reading, self._folder = reading, folder
        self._clock, self._parts = Clock(), 1
        self._visits: list[tuple[Ints, Ints]] = []  # with `gap` and no key: their starts and ends

    def batches(self, parts: Iterable[Rows]) -> Iterator[Rows]:
        reading, bad = self._reading, BadRows()
        numbered = self._spool()
        height = size = 0
        for part in parts:
            bad.extend(part.bad)
            if len(frame := part.frame):
                rows = pl.int_range(height, height + len(frame), eager=True)
                frame = frame.with_columns(
                    rows.alias(_ROW), frame.get_column(TIME, default=rows).alias(TIME)
                )
                numbered.add(frame)
                self._clock, height, size = part.clock, height + len(frame), size + _size(frame)
                if reading.gap is not None and not reading.by:
                    self._visits = [self._merged(*[plain(frame[TIME], np.int64)] * 2)]
        bad.report()
        self._parts = -(-size // BATCH_ITEMS)
        ranked, sample = self._spool(), []
        for frame in self._ranked(numbered):
            ranked.add(frame)
            sample.append(frame[_RANK].gather_every(max(1, height // (100 * self._parts))))
        ranks = pl.concat(sample).sort()
        edges = ranks.gather(np.arange(1, self._parts) * len(ranks) // self._parts)
        for frame in self._dealt(ranked, lambda frame: edges.search_sorted(frame[_RANK], "right")):
            yield Rows(frame.sort(_ROW), self._clock, "ordered", bad)
            bad = BadRows()

    def _ranked(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Each row with the rank of its basket: by time, and then by first row."""
        reading = self._reading
        is_grouped = bool(reading.basket or reading.groups_by_time) and not self._visits
        for frame in self._dealt(frames, self._group_hash) if is_grouped else frames:
            times, rows = plain(frame[TIME], np.int64), plain(frame[_ROW], np.int64)
            if is_grouped:
                baskets, first_rows, starts = grouping(frame, self._clock, reading)
                times, rows = starts[baskets], rows[first_rows][baskets]
            elif self._visits:
                starts = self._visits[0][0]
                times, rows = starts[np.searchsorted(starts, times, "right") - 1], rows * 0
            rank = pl.lit(pl.Series(times)).cast(pl.Int128) * 2**48 + pl.lit(pl.Series(rows))
            yield frame.with_columns(rank.alias(_RANK))

    def _group_hash(self, frame: pl.DataFrame) -> pl.Series:
        """The same part for all rows of a basket, even if files differ in the key's type."""
        cells = []
        if KEY in frame.columns:
            key = frame[KEY]
            cells = [as_text(c) for c in (key.struct.unnest() if key.dtype == pl.Struct else [key])]
        if (bucket := self._reading.bucket) is not None:
            length = self._clock.duration(bucket, "bucket")
            cells.append(pl.Series(self._clock.floor(plain(frame[TIME], np.int64), length)))
        return pl.DataFrame({str(i): c for i, c in enumerate(cells)}).hash_rows() % self._parts

    def _merged(self, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
        """The visits so far together with some more, joined wherever no gap parts them."""
        starts, ends = (
            np.concatenate(side) for side in zip(*self._visits, (starts, ends), strict=True)
        )
        order = np.argsort(starts, kind="stable")
        starts, ends = starts[order], np.maximum.accumulate(ends[order])
        breaks = apart(ends[:-1], starts[1:], self._clock, self._reading)
        return starts[np.append(True, breaks)], ends[np.append(breaks, True)]

    def _dealt(
        self, frames: Iterable[pl.DataFrame], part_of: Callable[[pl.DataFrame], pl.Series]
    ) -> Iterator[pl.DataFrame]:
        """The rows of each part in turn, in the order in which they came."""
        spools = [self._spool() for _ in range(self._parts)]
        for frame in frames:
            dealt = frame.with_columns(part=part_of(frame))
            for (part,), rows in dealt.partition_by(
                "part", as_dict=True, include_key=False
            ).items():
                spools[part].add(rows)
            progress("Sorting", 0, self._parts)
        for done, spool in enumerate(spools):
            progress("Sorting", done, self._parts)
            if pieces := list(spool):
                yield stacked(pieces)

    def _spool(self) -> Spool[pl.DataFrame]:
        return Spool(mkdtemp(dir=self._folder), "rows")


def _size(frame: pl.DataFrame) -> int:
    """How many items some rows hold, counting at least one for each."""
    labels = frame[LABEL]
    return max(len(labels), int(labels.list.len().sum()) if labels.dtype == pl.List else 0)
