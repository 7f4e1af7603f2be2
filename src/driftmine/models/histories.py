"""What `BasketHistory` and `EventHistory` share: updates, merges, deletion and the store."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import polars as pl

from driftmine.core.clock import LAST_TICK, Clock, Interval, Moment
from driftmine.core.errors import AheadWarning, DriftmineError, held_warnings, option, quote, warn
from driftmine.history import files, merging, replacing, storage, upkeep
from driftmine.history.feed import Feed
from driftmine.history.growth import has_multirow_baskets
from driftmine.history.intake import Intake, Update
from driftmine.history.kind import Data, Kind
from driftmine.history.overlap import Overlap, OverlapError, checked_overlap
from driftmine.history.settings import Settings
from driftmine.history.state import State
from driftmine.history.timeline import HistoryTimeline
from driftmine.models.baskets import stamps
from driftmine.models.streams import data_of, reading_of, to_remember, zoned
from driftmine.read import Reading, paths
from driftmine.store import Contents, Durable
from driftmine.templating import Templates

# The options that decide which labels and which baskets or keys a row gives.
_LABELLING = ("basket", "item", "fields", "event", "by", "bucket", "gap", "bins", "item_sep",
              "mask", "templates", "fold_case", "group")  # fmt: skip
_SMALLEST_FILE_LIMIT = 250_000  # bytes. Half of this can go to the pages that any store has.


class History(Durable):
    """The base class of the two histories. It holds one immutable `State` at a time."""

    _in_memory: ClassVar[type]  # `Baskets` or `Events`: the class of a source that has been read
    _timeline_type: ClassVar[type[HistoryTimeline]]

    def __init__(self, kind: Kind, settings: Settings) -> None:
        super().__init__()
        self._file_overflow = 0  # the size at which the file could not be kept within the budget
        self._hold(State(kind, settings, Clock(timed=True, tz=settings.tz)))

    def merge(self, other: Self, *, overlap: Overlap | None = None) -> Self:
        """Add another history with the same settings: other shards, or other times.

        Histories without times are laid over one another, position on position.

        Args:
            other: The history to add. It is not changed.
            overlap: What to do if it may repeat what this one holds, as in `update`.
        """
        name = type(self).__name__
        if not isinstance(other, type(self)) or other is self:
            raise DriftmineError(f"Only another {name} can be merged, not {quote(other)}.")
        if self._file and other._file and self._file.path.resolve() == other._file.path.resolve():
            raise self._file.problem("cannot be merged with itself")
        self._check_settings(other, "This history")
        theirs = other._loaded_state()
        reading = Reading.parse(self._state.reading or theirs.reading)
        add = partial(merging.add_history, other=theirs, keys_differ=overlap == "add")
        self._change(reading, overlap, add)
        return self

    def delete(self, *, start: Moment | None = None, end: Moment | None = None) -> Update:
        """Remove all that is held of an interval, so that its files can be added again.

        The result's `removed` says how much that was. An interval that would cut a rolled-up
        window raises `IntervalError`, and nothing is removed.

        Args:
            start: The first time, or position, to remove. By default it is the oldest.
            end: The time, or position, up to which to remove. By default all later ones go.
        """
        if start is None and end is None:
            raise DriftmineError(f"Say what to delete, with {option('start')} or {option('end')}.")
        with self._changing_state(Reading(), None) as intake:
            clock = intake.state.clock
            _check_is_no_date(start, intake.state)
            first = -LAST_TICK if start is None else clock.tick(start, "start")
            last = LAST_TICK if end is None else clock.tick(end, "end")
            if first > last:
                raise DriftmineError(f"{option('start', start)} is after {option('end', end)}.")
            intake.delete(Interval(first, last))
        return intake.update

    def windows(self) -> pl.DataFrame:
        """The `start`, `end`, number of rows, `slack` and `bytes` of each window, oldest first.

        With the default frame, a stretch of time that is still held has a row too.
        """
        with self._snapshot():
            return self._current.windows()

    def _update(self, source: Any, overlap: Overlap | None, options: Mapping[str, Any]) -> Update:
        """The body of `update`."""
        with self.transaction():
            state = self._state
            reading = reading_of(source, options, state.reading, events=state.kind.noun == "event")
            add = partial(_add_source, source=source)
            if isinstance(source, self._in_memory):
                add = partial(_add_model, model=source, options=options)
            return self._change(reading, overlap, add, options)

    def _change(
        self,
        reading: Reading,
        overlap: Overlap | None,
        add: Callable[[Intake], None],
        given: Mapping[str, Any] | None = None,
    ) -> Update:
        """Let `add` fill an intake, keep the result, and warn of whatever deserves a look.

        `given` has the reading options that the caller of an update gave. A merge has none.
        """
        with self._changing_state(reading, overlap) as intake:
            before = intake.state
            before.kind.check_reading(reading)
            reading.learner.templates = before.templates.merged(reading.learner.templates)
            if overlap == "replace" and given is not None:
                add = partial(replacing.replace_with, add=add)
            add(intake)
        _warn_of_update(before, intake, given)
        return intake.update

    @contextmanager
    def _changing_state(self, reading: Reading, overlap: Overlap | None) -> Iterator[Intake]:
        """A transaction in which an `Intake` builds the next state. An error discards that."""
        with self.transaction():
            before = self._current.state
            intake = Intake(before, zoned(reading, before.settings.tz), checked_overlap(overlap))
            intake.options = options = to_remember(reading, before.reading)
            intake.other_options = bool(_changed_options(before.reading, options))
            yield intake
            intake.finish()
            is_repeat = intake.counts["skipped"] and not intake.counts["added"]
            remembered = options if options and not is_repeat else before.reading
            after = replace(intake.state, reading=remembered)
            if reading.templates and after.templates is before.templates:  # a merge has its own
                after = replace(after, templates=reading.learner.templates)
            self._hold(after)

    def _feed(self, reading: Reading, overlap: Overlap | None = None) -> Feed:
        """A way to add a stream piece by piece, which `Monitor` uses."""
        return Feed(self, zoned(reading, self._state.settings.tz), checked_overlap(overlap))

    def _facts(self) -> dict[str, Any]:
        """The fields of `info` that both kinds have."""
        with self._snapshot():
            state, (start, end) = self._current.state, self._current.extent
            ahead = upkeep.count_ahead(state)
        return {
            f"{state.kind.noun}s": state.total - ahead,
            "held": state.held_total - ahead,
            "start": None if state.empty else state.clock.moment(start),
            "end": None if state.empty else state.clock.moment(end, end=True),
            "bytes": state.size,
            "files": sum(page.total for page in state.ledger.pages),
            "reading": dict(state.reading),
            "ahead": ahead,
            **self._settings,
        }

    @abstractmethod
    def info(self) -> Any:
        """What it holds, and its settings."""

    def __repr__(self) -> str:
        total, _, start, end, size, *_ = self.info()
        rows, when = self._state.kind.amount(total), f" from {start} to {end}" if total else ""
        return f"<{type(self).__name__}: {rows}{when} in {size:,} bytes>"

    @property
    def _timeline(self) -> HistoryTimeline:
        with self._mutex:
            self._refresh()
            return self._current

    @property
    def _state(self) -> State:
        return self._timeline.state

    @property
    def _settings(self) -> dict[str, Any]:
        return dict(vars(self._current.state.settings))

    @property
    def reading(self) -> dict[str, Any]:
        """The reading options that it remembers from its updates."""
        return dict(self._state.reading)

    def _learned_templates(self) -> Templates:
        return self._state.templates

    def _loaded_state(self) -> State:
        """The state with all its pieces in memory, so that it outlives later commits."""
        with self._snapshot():
            for piece in (state := self._current.state).pieces:
                _ = piece.value
            return state

    def _hold(self, state: State) -> None:
        self._current = self._timeline_type(state)

    def _shrink_for_file(self, file_size: int) -> bool:
        state = self._current.state
        if file_size <= max(state.settings.budget, _SMALLEST_FILE_LIMIT):
            self._file_overflow = 0
        elif file_size > self._file_overflow * 5 // 4:  # what failed is not tried each time
            if (smaller := upkeep.fit_file(state, file_size)) is None:
                self._file_overflow = file_size
            else:
                self._hold(smaller)
        return self._current.state is not state

    def _dump(self) -> Contents:
        return storage.dump(self._current.state)

    def _load(self, contents: Contents) -> None:
        self._hold(storage.load(contents, self._current.state))


def _add_source(intake: Intake, source: Any) -> None:
    found = paths(source, intake.reading, events=intake.state.kind.noun == "event")
    if found is None or not all(path.is_file() for path in found):  # a pipe cannot be read twice
        intake.add_rows(intake.state.kind.read(found or source, intake.reading))
    else:
        files.add_files(intake, found)


def _add_model(intake: Intake, model: Any, options: Mapping[str, Any]) -> None:
    """Add a `Baskets` or `Events`. If its files have not changed, their bytes are evidence too."""
    data: Data = data_of(model, options)
    skip_bad = bool(options.get("skip_bad") or intake.reading.skip_bad)
    intake.reading = replace(intake.reading, tz=data.clock.tz, skip_bad=skip_bad)
    stamped = getattr(model, "_files", {})
    found: list[Path] = list(stamped) if stamps(stamped) == stamped else []
    if not found or not all(path.is_file() for path in found):
        intake.add_rows([data], compare=bool(stamped))
    elif len(found) == 1 and has_multirow_baskets(intake.reading):
        file = files.File.scan(found[0], intake.reading, intake.state, intake.overlap)
        files.add_file(intake, file, lambda: [data])
    else:  # the data has neither the hashes of its lines nor the file that each came from
        state, counts = intake.state, intake.counts.copy()
        try:
            with held_warnings():
                files.add_files(intake, found)
        except OverlapError:
            raise
        except DriftmineError:  # one file alone may have ambiguous dates
            intake.state, intake.counts = state, counts
            intake.add_rows([data], compare=True)


def _changed_options(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """The options that differ, among those that decide what a row becomes."""
    return [name for name in _LABELLING if old and new and old.get(name) != new.get(name)]


def _warn_of_update(before: State, intake: Intake, given: Mapping[str, Any] | None) -> None:
    """Warn of what an update left out or set aside, of changed options, and of a broken budget."""
    after, update, amount = intake.state, intake.update, before.kind.amount
    options = intake.options
    changed = _changed_options(before.reading, options)
    if update.skipped:
        hint = f" To read them with the new options, pass {option('overlap', 'replace')}."
        skipped = f"Skipped {amount(update.skipped)} that the history had already taken in."
        warn(skipped + hint * bool(changed and not intake.overlap))
    if changed and update.added and before.total > update.removed:
        was, now = (quote(each.get(changed[0])) for each in (before.reading, options))
        warn(
            f"{option(changed[0])} is now {now}, but was {was} for what the history holds. Counts "
            "over both times mix the two."
        )
    is_remembered = intake.reading.where and given is not None and given.get("where") is None
    if is_remembered and not any(update[:4]):
        warn(
            f"No row passed {option('where', intake.reading.where)}, which the history remembers "
            f"from an earlier update. Give another condition, or {option('where', '')} for none."
        )
    if update.expired:
        warn(f"Left out {amount(update.expired)} from before what the frame keeps.")
    if update.ahead and after.extent.end > before.extent.end:
        warn(
            f"Set aside {amount(update.ahead)} with times far ahead of the rest, up to "
            f"{after.clock.moment(after.extent.end - 1)}. They count once time reaches them.",
            AheadWarning,
        )
    warn_of_budget(before, after)


def warn_of_budget(before: State, after: State) -> None:
    """Warn if a change has been the first to take a history over its budget."""
    if not after.overflowed or before.overflowed:
        return
    remedy = (
        f"It would be smaller with a larger {option('error')}, or a frame that forgets, such as "
        f"{option('frame', '1h:24,1d:90')}."
    )
    if 2 * after.ledger.size > after.size:
        remedy = f"Most are records of files, which all must stay without {option('time')}."
    warn(
        f"The history needs {after.size:,} bytes to keep its guarantee, which is over its "
        f"{option('budget')} of {after.settings.budget:,}. {remedy}"
    )


def _check_is_no_date(start: Moment | None, state: State) -> None:
    """Refuse to delete from a time such as 2026, which may be meant as a year.

    Where the data's own times are numbers, it is read as a Unix time, and would remove everything.
    """
    if start is None or not state.clock.unit or not re.fullmatch(r"\d{4}|\d{8}", str(start)):
        return
    as_date = replace(state.clock, unit=None).tick(start, "start")
    if state.clock.tick(start, "start") <= state.extent.start < as_date:
        raise DriftmineError(
            f"{option('start', start)} could be a date or a Unix time. Write a date with dashes, "
            "such as '2026-01-01'."
        )
