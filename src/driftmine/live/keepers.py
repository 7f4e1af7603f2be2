"""Committing a feed to a store, together with all that is needed to go on from there.

Reports look further back than a window reaches, and need baskets that a history may have rolled
up. Whatever of that the store's model does not hold is kept beside it, as a table of rows.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Generic

import numpy as np
import polars as pl

from driftmine.core.arrays import nest
from driftmine.core.clock import LAST_TICK, Interval
from driftmine.core.data import BasketData, EventData
from driftmine.core.errors import DriftmineWarning
from driftmine.frames import check_clock
from driftmine.history.intake import Intake
from driftmine.history.ledger import fingerprints
from driftmine.history.repeats import without
from driftmine.history.state import State
from driftmine.live.feeds import Data, Feed, GroupedFeed
from driftmine.live.report import HeldEvents
from driftmine.models.history import BasketHistory, report_intake, set_state, state_of
from driftmine.models.streams import to_remember
from driftmine.models.window import EventWindow, events_in, extent_of
from driftmine.read import KEY, LABEL, TIME, BadRows, Reading, Rows, baskets_of, events_of
from driftmine.store import Durable

_NOTES, _EARLIER, _OPEN, _LENT = "watch", "watch.earlier", "watch.open", "watch.lent"


def stored_reading(model: BasketHistory | EventWindow) -> dict[str, Any]:
    """The reading options that a store was last fed with."""
    if isinstance(model, BasketHistory):
        return model.info().reading
    return dict(model.marks.get(_NOTES, {}).get("reading", {}))


class Keeper(ABC, Generic[Data]):
    """The one writer of a store, from the moment that it is made."""

    def __init__(self, model: Durable, feed: Feed[Data]) -> None:
        self._durable = model
        self._feed: Feed[Data] = feed
        with model.transaction() as marks:
            self._marks = dict(marks)
        self.notes: dict[str, Any] = self._marks.get(_NOTES, {})  # as last committed
        self.is_same_reading = self.notes.get("reading") == to_remember(feed.reading)
        self.withheld = 0  # open baskets that are saved, but that queries do not count yet
        feed.unsaved = []

    @abstractmethod
    def restore(self, horizon: int | None) -> None:
        """Give the feed its position, its open baskets, and what it had from `horizon` on."""

    def commit(self, notes: Mapping[str, Any], horizon: int) -> None:
        """Store all that is new in the feed and these notes: both, or on any error neither."""
        feed = self._feed
        self.notes = {**notes, "reading": to_remember(feed.reading)}
        with self._durable.transaction() as marks:
            marks[_NOTES] = self.notes
            marks |= self._update(feed.unsaved or [], horizon)
        feed.unsaved = []

    @abstractmethod
    def _update(self, new: list[Data], horizon: int) -> dict[str, Any]:
        """Feed the model, and return the marks that go with that."""


class WindowKeeper(Keeper[EventData]):
    """Keeps events in an `EventWindow`."""

    def __init__(self, window: EventWindow, feed: Feed[EventData]) -> None:
        super().__init__(window, feed)
        self._window = window

    def restore(self, horizon: int | None) -> None:
        held, feed = events_in(self._window), self._feed
        feed.position = int(held.times[-1]) + 1 if len(held) else 0
        if horizon is None or not len(held):
            return
        if len(frame := self._marks[_EARLIER]):
            rows = Rows(frame, replace(held.clock, timed=True), held.ties, BadRows())
            feed.parts.append(replace(events_of(rows, feed.reading), clock=held.clock))
        feed.parts.append(held)

    def _update(self, new: list[EventData], horizon: int) -> dict[str, Any]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* older than the window", DriftmineWarning)
            for part in new:
                self._window.update(HeldEvents(part))
        start = extent_of(self._window).start
        if (data := self._feed.during(Interval(horizon, max(horizon, start)))) is None:
            return {_EARLIER: pl.DataFrame()}
        rows = {TIME: pl.Series(data.times), LABEL: data.labels.gather(data.codes)}
        if data.keys is not None and data.key_codes is not None:
            rows[KEY] = data.keys.gather(data.key_codes)
        return {_EARLIER: pl.DataFrame(rows)}


class HistoryKeeper(Keeper[BasketData]):
    """Keeps baskets in a `BasketHistory`.

    Open baskets are lent to it, so that its queries count them as they stand. Each commit builds
    on the state without them, and a restart takes them out again.
    """

    def __init__(self, history: BasketHistory, feed: Feed[BasketData]) -> None:
        super().__init__(history, feed)
        self._history, self._closed = history, state_of(history)
        self._open = feed.open if isinstance(feed, GroupedFeed) else None
        if not self._closed.empty:
            check_clock(self._closed.clock, feed.clock)

    def restore(self, horizon: int | None) -> None:
        if len(rows := self._marks.get(_OPEN, ())):
            self._reopen(pl.DataFrame(rows), self._marks[_LENT])
        state, feed = self._closed, self._feed
        feed.position = state.extent.end
        if horizon is None:
            return
        if len(frame := self._marks[_EARLIER]):
            rows = Rows(frame, replace(feed.clock, timed=True), "ordered", BadRows())
            feed.parts.append(replace(baskets_of(rows, Reading()), clock=feed.clock))
        feed.parts += state.held(Interval(max(horizon, _held_from(state)), LAST_TICK))

    def _update(self, new: list[BasketData], horizon: int) -> dict[str, Any]:
        intake = self._intake(new)
        report_intake(self._closed, intake)
        self._closed = replace(intake.state, reading=to_remember(self._feed.reading))
        state, lent = self._lending()
        set_state(self._history, state)
        earlier = pl.DataFrame()
        gone = Interval(horizon, max(horizon, _held_from(state)))
        if parts := [part for whole in self._feed.parts if len(part := whole.during(gone))]:
            data = self._feed.join(parts)
            items = nest(data.offsets, data.labels.gather(data.codes))
            earlier = pl.DataFrame({TIME: data.times, LABEL: items})
        rows = self._open.rows if self._open else pl.DataFrame()
        self.withheld = len((self._open and self._open.baskets) or ()) - lent
        return {_EARLIER: earlier, _OPEN: rows, _LENT: lent}

    def _intake(self, batches: list[BasketData]) -> Intake:
        intake = Intake(self._closed, self._feed.reading)
        intake.take(batches)
        return intake

    def _lending(self) -> tuple[State, int]:
        """The state with the newest open baskets, and their number: all that stay held in it."""
        data = self._open.baskets if self._open else None
        while data is not None and len(data):
            intake = self._intake([data])
            state = intake.state
            times = data.times if data.clock.timed else data.times + self._closed.extent.end
            if intake.update.added < len(data):
                break
            if not (rolled := int(times.searchsorted(_held_from(state)))):
                return state, len(data)
            data = data.between(rolled, len(data)) if data.clock.timed else None
        return self._closed, 0

    def _reopen(self, rows: pl.DataFrame, lent: int) -> None:
        """Take back what was lent. If the reading or the history has changed, close it instead."""
        state, clock = self._closed, self._feed.clock
        reading = Reading.parse(self.notes["reading"] | {"skip_bad": True})
        data = baskets_of(Rows(rows, clock, "ordered", BadRows()), reading)
        kept, loan = data.between(0, len(data) - lent), data.between(len(data) - lent, len(data))
        times = loan.times if clock.timed else np.arange(-lent, 0) + state.extent.end
        taken_back, found = without(state, times, fingerprints(loan))
        if self._open and self.is_same_reading and found.all():
            end = state.extent.end - (0 if clock.timed else lent)
            self._closed = replace(taken_back, extent=state.extent._replace(end=end))
            self._open.add(rows)
        else:
            self._closed = self._intake([kept]).state


def _held_from(state: State) -> int:
    """From this tick on, a history holds each of its baskets by itself."""
    ends = [window.end for window in state.windows[-1:]]
    return max([*ends, -LAST_TICK if state.forgotten is None else state.forgotten])
