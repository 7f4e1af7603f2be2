"""`Monitor`: reports and alerts on a stream while it runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, Unpack

from driftmine.core.clock import Clock, Length
from driftmine.core.errors import DriftmineError, option
from driftmine.core.query import (
    EPISODE_OPTIONS,
    MAX_PATTERNS,
    SPAN_LIMITS,
    Kind,
    Labels,
    Measure,
    Query,
    Sort,
    check_choice,
)
from driftmine.episodes.view import check_span
from driftmine.history.overlap import Overlap, checked_overlap
from driftmine.history.pending import Input
from driftmine.live import opening
from driftmine.live.checkpoint import Checkpointer, WindowCheckpointer
from driftmine.live.history_checkpoint import HistoryCheckpointer, stored_history
from driftmine.live.report import Report
from driftmine.live.settings import Settings
from driftmine.live.source import LineSource
from driftmine.live.storage import Storage
from driftmine.live.stream import Stream, row_count
from driftmine.live.updates import check_fit, read_new_rows, read_source
from driftmine.live.watcher import Watcher
from driftmine.models.baskets import Baskets
from driftmine.models.events import Events
from driftmine.models.signatures import AnyReadOptions, arguments, on_any
from driftmine.models.streams import data_of, reading_of, to_remember, zoned
from driftmine.models.window import EventWindow
from driftmine.read import Reading, Rows, paths, tables, with_own_time
from driftmine.store.file import StorePath

_HISTORY_SETTINGS = ("error", "frame", "budget")


class Monitor:
    """Reports on a stream while it runs: its patterns, what has just changed, and alerts.

    This is the `watch` command as an object. A report is due each time that the stream's own time
    passes a multiple of `every`. Its patterns are episodes if a span is given, and itemsets
    otherwise. Without times, durations count baskets or events.

    >>> monitor = Monitor(every=2, min_count=2, min_len=2)
    >>> (report,) = monitor.update([["jam", "tea"], ["jam", "tea"], ["milk"]])
    >>> report.start, report.end, report.patterns["items"].to_list()
    (0, 2, [['jam', 'tea']])
    """

    @on_any
    def __init__(
        self,
        *,
        every: Length | None = None,
        last: Length | None = None,
        grace: Length | None = None,
        linger: Length | None = None,
        alert_baseline: Length | None = None,
        alert_offset: Length | None = None,
        alert_ratio: float = 2,
        store: StorePath | None = None,
        error: float | None = None,
        frame: str | None = None,
        budget: str | int | None = None,
        within: Length | None = None,
        width: int | None = None,
        min_gap: Length | None = None,
        max_gap: Length | None = None,
        max_skip: int | None = None,
        measure: Measure | None = None,
        starts_with: Labels | None = None,
        ends_with: Labels | None = None,
        min_support: float | None = None,
        min_count: int | None = None,
        top: int | None = None,
        kind: Kind = "all",
        sort: Sort = "count",
        min_len: int = 1,
        max_len: int | None = None,
        containing: Labels = (),
        excluding: Labels = (),
        groups: Labels | None = None,
        max_patterns: int = MAX_PATTERNS,
        threads: int | None = None,
    ) -> None:
        """Set up a monitor. Its store is created, or locked for writing, by the first update.

        Args:
            every: The time between reports. By default it is `last`, or else a minute or 1,000
                rows.
            last: The length of the interval that each report covers. By default it is `every`.
            grace: How long a report waits for rows that are out of order.
            linger: How long a basket of several rows stays open for more. By default it is ten
                minutes or 10,000 rows, or `last` if that is longer.
            alert_baseline: The length of the baseline against which alerts fire. By default it is
                twelve times `last`, or as few times as hold 500,000 rows. With `alert_offset` it
                is `last` by default.
            alert_offset: How far back the baseline lies, such as `"7d"` for the same time last
                week. By default it ends where the report's interval starts.
            alert_ratio: The smallest factor by which a share must rise or fall for an alert.
            store: A file that keeps the data and the alerts, so that a later monitor goes on.
            error, frame, budget: The settings of a new store's history, as in `BasketHistory`.
            within, width, min_gap, max_gap, max_skip, measure, starts_with, ends_with: As in
                `Events.episodes`.
            min_support, min_count, top, kind, sort, min_len, max_len, containing, excluding,
                groups, max_patterns, threads: As in `Baskets.itemsets` and `Events.episodes`.
        """
        options = {name: value for name, value in arguments(locals()).items() if value is not None}
        path = Path(options.pop("store")).expanduser() if store is not None else None
        settings = {name: options.pop(name) for name in _HISTORY_SETTINGS if name in options}
        Settings(options, Clock(timed=True))  # so that a slip is found before any reading
        self._storage = Storage(path, settings)
        self._remembered = self._storage.remembered()
        if self._remembered.within is not None and not options.keys() & SPAN_LIMITS:
            options["within"] = self._remembered.within
        self._options, self._is_closed = options, False
        self._stream: Stream | None = None
        self._checkpointer: Checkpointer | None = None

    @on_any
    def update(
        self, source: Any, *, overlap: Overlap | None = None, **reading: Unpack[AnyReadOptions]
    ) -> list[Report]:
        """Take in the next rows, and return the reports that have become due.

        With a history as its store, a monitor takes only the new rows of a file that has grown.

        Args:
            source: A `Baskets` or an `Events`, or anything that one is read from.
            overlap: What the store does with rows that it may hold already, as in
                `BasketHistory.update`. Reports count all the rows that are read.
            **reading: As in `Baskets` and `Events`. They are remembered, and apply to later
                updates until `basket`, `item`, `fields` or `event` is given again.
        """
        if self._is_closed:
            raise DriftmineError("This monitor has been closed.")
        try:
            rows, parsed = self._read(source, reading, overlap)
            remembered = self._remembered.reading
            self._remembered = self._remembered._replace(
                reading=to_remember(parsed, remembered) or remembered
            )
            if (stream := self._stream) is None:
                return []
            stream.add(rows)
            stream.counts.bad_rows += rows.bad.count if isinstance(rows, Rows) else rows.bad_rows
            reports = list(stream.due_reports())
            stream.count_ahead()
            if self._checkpointer:
                self._checkpointer.commit({})
        except BaseException:
            if self._storage.path is not None:  # the next update goes on from the last commit
                self._stop(failed=True)
                self._remembered = self._storage.remembered()
            raise
        stream.expire()
        return reports

    @on_any
    @contextmanager
    def watch(
        self,
        source: str | Path | Sequence[str | Path],
        *,
        follow: bool = True,
        start_at: Literal["earliest", "latest"] = "earliest",
        overlap: Overlap | None = None,
        kafka: Mapping[str, str] | None = None,
        **reading: Unpack[AnyReadOptions],
    ) -> Iterator[Watcher]:
        """Open live sources in a `with` block, for an object whose `reports()` reads them.

        This takes the place of `update`, and the monitor is closed when the block ends. The store
        is created or locked only once the options have been checked and the sources are open.

        Args:
            source: A file, a glob, `"-"` for standard input or `"kafka://host:port/topic"`; or a
                list of those.
            follow: Whether to wait for more at the end of a file or a topic.
            start_at: Where to start in a source whose position the store does not know.
            overlap: As in `update`.
            kafka: Settings of the Kafka client.
            **reading: As in `update`. Bad rows are always skipped and counted.
        """
        if self._is_closed or self._stream:
            raise DriftmineError("This monitor has been used. Make a new one for these sources.")
        check_choice(start_at, "start_at", ["earliest", "latest"])
        names = list(map(str, [source] if isinstance(source, str | Path) else source))
        topics, latest = list(filter(opening.is_topic, names)), start_at == "latest"
        if kafka and not topics:
            raise DriftmineError(
                f"{option('kafka')} is for a source such as kafka://host:9092/topic."
            )
        files = opening.files_named([name for name in names if name not in topics])
        parsed = self._reading(names, reading, known := opening.with_recent_rotations(files))
        self._settings(parsed, clock := _clock_of(parsed))
        with ExitStack() as stack:
            sources: list[LineSource] = []
            for name in topics:
                from driftmine.live.kafka import Topic

                topic = Topic(name, kafka or {}, follow=follow, latest=latest)
                sources.append(stack.enter_context(closing(topic)))
            how = {"follow": follow, "latest": latest, "resume": self._storage.path is not None}
            for path, log in (logs := opening.logs_of(files)).items():
                file = opening.open_file(path, **how, is_rotated=path != log)
                sources.append(stack.enter_context(closing(file)))
            keys = [s.key for s in sources if s.path is None or logs[s.path] == s.path]
            self._is_closed = True
            try:
                start = partial(self._start, parsed, clock, overlap, keys, known)
                with closing(
                    self._watcher(sources, logs, start, overlap, latest=latest)
                ) as watcher:
                    yield watcher
            except DriftmineError:
                self._stop(failed=True)
                raise
            finally:
                self._stop(failed=False)

    def report(self) -> Report:
        """A report on the interval that ends with the newest row. It changes no alert."""
        if self._stream is None:
            return Report(occasion="preview")
        return self._stream.report_so_far("preview")

    def close(self) -> list[Report]:
        """End the stream, release the store, and return the last reports.

        Those are the ones that were waiting out the `grace`, and a final one up to the newest row.
        """
        reports: list[Report] = []
        try:
            if stream := self._stream:
                if self._storage.path is None:
                    stream.end()
                reports += stream.due_reports(wait=False)
                reports += [] if stream.is_fully_reported else [stream.report_so_far("end")]
                if self._checkpointer:
                    self._checkpointer.commit({})
        finally:
            self._is_closed = True
            self._stop(failed=False)
        return reports

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _is_of_events(self, reading: Reading) -> bool:
        """Whether an event column or a span is given, or else the store holds events."""
        is_named = bool(reading.event or self._options.keys() & EPISODE_OPTIONS)
        return is_named or self._remembered.holds_events

    def _reading(
        self, source: Any, given: Mapping[str, Any], files: Sequence[Path] = ()
    ) -> Reading:
        """Complete some reading options with those that are remembered and fit the source.

        The format of `files` may supply a time column, as an access log does.
        """
        remembered, stream = self._remembered, self._stream
        reading = reading_of(source, given, remembered.reading)
        first = next((path for path in files if path.is_file() and path.stat().st_size), None)
        if first is not None and not reading.time:
            lenient = replace(reading, skip_bad=True)
            reading = replace(reading, time=with_own_time(lenient, tables(first, lenient))[0].time)
        if reading.time:
            reading = zoned(reading, stream.clock.tz if stream else remembered.tz or "UTC")
        reading.learner.templates = remembered.templates
        return replace(reading, learner=stream.reading.learner) if stream else reading

    def _read(
        self, source: Any, given: Mapping[str, Any], overlap: Overlap | None
    ) -> tuple[Any, Reading]:
        """Read an update's source, and start the stream if these are its first rows."""
        rows: Any = data_of(source, given) if isinstance(source, Baskets | Events) else None
        reading = self._reading(source, given) if rows is None else Reading()
        events = self._is_of_events(reading)
        kind = self._storage.kind(self._options.get("within"), events=events)
        is_recorded = rows is None and self._storage.path and kind is not EventWindow
        files = (paths(source, reading, events=events) if is_recorded else None) or []
        if files and all(path.is_file() for path in files):
            reading, earlier = self._reading(source, given, files), self._checkpointer
            if isinstance(earlier, HistoryCheckpointer) and earlier.mend(files, overlap):
                self._stop(failed=False)  # and start again, from what the history now holds
            start = partial(self._start, reading, _clock_of(reading), overlap, files=files)
            if self._stream is None:
                start()
            history = stored_history(self._checkpointer)
            inputs = [Input(*pair) for pair in opening.logs_of(files).items()]
            if history and inputs[1:] and history.ingest_if_repeating(inputs, reading, overlap):
                self._stop(failed=False)
                start()
        else:
            rows = read_source(source, reading, events=events) if rows is None else rows
            if self._stream is None and row_count(rows):
                self._start(reading, rows.clock, overlap)
        if isinstance(checkpointer := self._checkpointer, HistoryCheckpointer):
            checkpointer.begin_input(reading, overlap if checkpointer.is_durable else "add")
            if rows is None:
                rows = read_new_rows(files, checkpointer, events=events)
        if self._stream is not None:
            check_fit(self._stream, rows, reading)
        return rows, reading

    def _settings(self, reading: Reading, clock: Clock) -> Settings:
        """Check the options against the kind of the rows and their clock."""
        events = self._is_of_events(reading)
        reading.check_for(events=events)
        settings = Settings(self._options, clock)
        if events:
            check_span(Query.parse(settings.query))
        return settings

    def _start(
        self,
        reading: Reading,
        clock: Clock,
        overlap: Overlap | None,
        keys: Sequence[str | None] = (),
        files: Sequence[Path] = (),
    ) -> Stream:
        """Open the store, and start the stream from it. The rest is for `HistoryCheckpointer`."""
        events, settings = self._is_of_events(reading), self._settings(reading, clock)
        model = self._storage.open(settings, clock, events=events)
        history = None if isinstance(model, EventWindow) else model
        if checked_overlap(overlap) and (history is None or self._storage.path is None):
            raise DriftmineError(f"{option('overlap')} is for a history in a {option('store')}.")
        stream = Stream(settings, reading, clock, events=events, archive=history)
        if isinstance(model, EventWindow):
            self._checkpointer = WindowCheckpointer(model, stream)
        elif model is not None:
            self._checkpointer = HistoryCheckpointer(model, stream, overlap, keys, files)
        self._stream = stream
        return stream

    def _watcher(
        self,
        sources: Sequence[LineSource],
        logs: Mapping[Path, Path],
        start: Callable[[], Stream],
        overlap: Overlap | None,
        *,
        latest: bool,
    ) -> Watcher:
        """Start the stream and its sources. Of several, files that repeat rows are ingested."""
        stream, history = start(), stored_history(self._checkpointer)
        positions = dict(self._checkpointer.positions) if self._checkpointer else {}
        for source in sources:
            stored = positions.get(source.key or "")
            source.recognise = history.recognise if history else None
            source.start(stored and stored["position"])
        sources = opening.without_rotations_of_others(sources, logs, positions, latest=latest)
        inputs = history.inputs(sources, logs) if history and len(sources) > 1 else []
        if history and history.ingest_if_repeating(inputs, stream.reading, overlap):
            self._stop(failed=False)  # and start again, with the sources where they are
            stream = start()
        return Watcher(sources, positions, stream, self._checkpointer)

    def _stop(self, *, failed: bool) -> None:
        """Drop the stream, and release the store."""
        self._stream = self._checkpointer = None
        self._storage.close(failed=failed)


def _clock_of(reading: Reading) -> Clock:
    """The clock of the rows that a reading gives, once it names any time column that they have."""
    return Clock(bool(reading.time), reading.tz or "UTC")
