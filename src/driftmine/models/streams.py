"""How the classes that summarise a stream of baskets read the source of an update."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from driftmine.core.data import BasketData
from driftmine.core.errors import DriftmineError, option, warn
from driftmine.models.baskets import Baskets
from driftmine.read import Reading, basket_batches
from driftmine.read.memory import is_table
from driftmine.read.times import latest_tick

_SHAPES = frozenset({"basket", "item", "fields"})  # with any of these, a reading starts afresh


def reading_of(source: Any, options: Mapping[str, Any], remembered: Mapping[str, Any]) -> Reading:
    """Remembered options are for sources with columns, and never for plain lists of baskets."""
    if isinstance(source, Baskets):
        return source._reading
    given = {name: value for name, value in options.items() if value is not None}
    first = source[0] if isinstance(source, list | tuple) and source else source
    has_columns = is_table(first) or isinstance(first, str | PathLike) or hasattr(first, "readline")
    if has_columns and not given.keys() & _SHAPES:
        given = {**remembered, **given}
    return Reading.parse(given)


def to_remember(reading: Reading) -> dict[str, Any]:
    """The options that go on to apply to later updates."""
    return replace(reading, skip_bad=False).options()


def batches_of(source: Any, reading: Reading, tz: str) -> Iterator[BasketData]:
    """A source's baskets, some at a time. Times that name no zone are in `tz` by default."""
    zoned = replace(reading, tz=reading.tz or tz) if reading.time else reading
    return basket_batches(source, zoned, stream=True)


def data_of(baskets: Baskets, options: Mapping[str, Any]) -> BasketData:
    """A stream refuses a time more than a day ahead, which would roll up or forget all else."""
    for name in options.keys() - {"skip_bad"}:
        if options[name] is not None:
            raise DriftmineError(f"These baskets have been read, so {option(name)} cannot apply.")
    data = baskets._data
    count = int(data.times.searchsorted(latest_tick(), "right"))
    if count == len(data):
        return data
    problem = f"The time {data.clock.moment(int(data.times[-1]))} is more than a day in the future."
    if not (options.get("skip_bad") or baskets._reading.skip_bad):
        raise DriftmineError(f"{problem} Set {option('skip_bad')} to leave such baskets out.")
    warn(f"{problem} Baskets left out for that: {len(data) - count:,}.")
    return replace(data.between(0, count), bad_rows=data.bad_rows + len(data) - count)
