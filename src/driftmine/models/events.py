"""All of a source's events, held in full."""

from functools import cached_property
from typing import Any, Unpack

from driftmine.core.errors import DriftmineError, option
from driftmine.episodes.view import EventTimeline
from driftmine.models.queries import EventQueries
from driftmine.read import Reading, ReadOptions, read_events


class Events(EventQueries):
    """What follows what, exactly, in any interval of a file, a table or a list of events.

    >>> Events(list("abcabcab")).episodes(width=2, min_count=3, min_len=2).rows()
    [([['a'], ['b']], 3, 0.375)]
    """

    def __init__(self, source: Any, **options: Unpack[ReadOptions]) -> None:
        self._reading = Reading.parse(options)
        if not isinstance(source, EventQueries):
            self._data = read_events(source, self._reading)
        elif given := [name for name, value in options.items() if value is not None]:
            raise DriftmineError(f"These events are already read: {option(given[0])} cannot apply.")
        else:
            self._data = source._data

    @cached_property
    def _timeline(self) -> EventTimeline:
        return EventTimeline(self._data)

    def _alike(self, source: Any) -> "Events":
        return Events(source, **self._reading.options())

    def __len__(self) -> int:
        return len(self._data)

    def __repr__(self) -> str:
        data = self._data
        facts = [f"{len(data):,} events of {len(data.labels):,} kinds"]
        if data.keys is not None:
            facts.append(f"{len(data.keys):,} keys")
        if data.clock.timed and len(data):
            first, last = (data.clock.moment(int(tick)) for tick in data.times[[0, -1]])
            facts.append(f"from {first} to {last}")
        return f"<Events: {', '.join(facts)}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"_data": self._data, "_reading": self._reading}
