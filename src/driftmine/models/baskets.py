"""`Baskets`: all of the data, exact."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

from driftmine.core.data import BasketData
from driftmine.core.errors import DriftmineError, option
from driftmine.itemsets.view import BasketTimeline
from driftmine.models.queries import BasketQueries
from driftmine.read import Reading, ReadOptions, paths, read_baskets


class Baskets(BasketQueries):
    """Baskets from files, a table or Python lists, held in memory and mined over any interval.

    >>> sales = Baskets([["bread", "milk"], ["bread", "milk", "tea"], ["tea"]])
    >>> sales.itemsets(min_count=2, min_len=2).select("items", "count").rows()
    [(['bread', 'milk'], 2)]
    """

    _data: BasketData
    _reading: Reading
    _files: dict[Path, tuple[int, int] | None]  # a history takes each in only once

    def __init__(self, source: Any, **options: Unpack[ReadOptions]) -> None:
        self._reading = Reading.parse(options)
        if not isinstance(source, Baskets):
            self._files = stamps(paths(source, self._reading) or [])
            self._data = read_baskets(source, self._reading)
        elif given := [name for name, value in options.items() if value is not None]:
            raise DriftmineError(
                f"These baskets have been read, so {option(given[0])} cannot apply."
            )
        else:
            self._data, self._reading, self._files = source._data, source._reading, source._files

    @property
    def _timeline(self) -> BasketTimeline:
        return BasketTimeline(self._data)

    def _alike(self, source: Any) -> "Baskets":
        return Baskets(source, **self._reading.options())

    def __len__(self) -> int:
        return len(self._data)

    def __repr__(self) -> str:
        start, end, total, _ = self.overview()
        when = f" from {start} to {end}" if self._data.clock.timed and total else ""
        return f"<Baskets: {total:,} baskets of {len(self._data.labels):,} items{when}>"


def stamps(files: Iterable[Path]) -> dict[Path, tuple[int, int] | None]:
    """The size and time of change of each, which tell later if it is still what was read."""
    found = {path.absolute(): path.stat() if path.is_file() else None for path in files}
    return {path: status and (status.st_size, status.st_mtime_ns) for path, status in found.items()}
