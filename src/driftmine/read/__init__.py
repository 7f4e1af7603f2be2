"""Files, tables, logs and Python data as baskets and events."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from driftmine.core.arrays import plain, unnest
from driftmine.core.clock import TICKS, Clock, unit_by_size
from driftmine.core.data import BasketData, EventData
from driftmine.core.labels import as_text, encode, from_values
from driftmine.read.lists import baskets_from_lists, without_repeats
from driftmine.read.options import Reading, ReadOptions

__all__ = ["ReadOptions", "Reading", "read_baskets", "read_events"]


def _table(source: Any, reading: Reading) -> tuple[pl.DataFrame, Clock]:
    if isinstance(source, str | Path):
        separator = "\t" if ".tsv" in str(source) else ","
        source = pl.read_csv(source, infer_schema=False, separator=separator)
    frame = pl.DataFrame(source)
    if not reading.time:
        return frame.with_columns(_time=pl.int_range(pl.len())), Clock()
    times, unit = frame[reading.time[0]], None
    if times.dtype == pl.String:
        numbers = times.cast(pl.Int64, strict=False)
        times = times.str.to_datetime() if numbers.has_nulls() else numbers
    if times.dtype.is_numeric():
        unit = reading.time_unit or unit_by_size(np.max(times.to_numpy(), initial=0))
        ticks = (times * TICKS[unit]).cast(pl.Int64)
    else:
        ticks = times.dt.epoch("ns")
    frame = frame.with_columns(_time=ticks).sort("_time", maintain_order=True)
    return frame, Clock(True, reading.tz or "UTC", unit)


def read_baskets(source: Any, reading: Reading, *, stream: bool = False) -> BasketData:
    """All of a source's baskets, in order of time."""
    if not reading.named:
        if isinstance(source, str | Path):
            source = pl.read_csv(source, has_header=False, infer_schema=False).to_series()
            source = source.str.extract_all(r"\S+")
        offsets, codes, labels = baskets_from_lists(source)
        return BasketData(offsets, codes, labels, np.arange(len(offsets) - 1), Clock())
    frame, clock = _table(source, reading)
    keys = None
    if reading.fields:
        items = frame.select(pl.concat_list(f"{n}=" + as_text(frame[n]) for n in reading.fields))
        frame = frame.with_columns(_items=items.to_series())
    elif reading.basket:
        frame = frame.group_by(reading.basket, maintain_order=True).agg(
            pl.min("_time"), _items=reading.item[0]
        )
        keys = frame[reading.basket[0]]
    else:
        frame = frame.with_columns(_items=reading.item[0])
    offsets, values = unnest(frame["_items"])
    codes, labels = encode(values)
    times = plain(frame["_time"], np.int64) if clock.timed else np.arange(len(frame))
    return BasketData(*without_repeats(offsets, codes, len(labels)), labels, times, clock, keys)


def read_events(source: Any, reading: Reading, *, stream: bool = False) -> EventData:
    """All of a source's events, in order of time."""
    if not reading.named:
        values = pl.Series(source) if isinstance(source, np.ndarray) else from_values(source)
        codes, labels = encode(values.drop_nulls())
        return EventData(codes, labels, np.arange(len(codes)), Clock())
    frame, clock = _table(source, reading)
    frame = frame.drop_nulls(reading.event)
    keys = encode(frame[reading.by[0]]) if reading.by else (None, None)
    ties = reading.ties or ("simultaneous" if clock.timed else "ordered")
    times = plain(frame["_time"], np.int64)
    return EventData(*encode(frame[reading.event[0]]), times, clock, ties, *keys)
