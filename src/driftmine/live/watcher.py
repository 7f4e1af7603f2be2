"""The loop of `watch`: read the sources, feed a monitor's stream, yield its reports, commit."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from driftmine.core.arrays import Ints
from driftmine.core.clock import LAST_TICK, SECOND
from driftmine.core.errors import DriftmineError
from driftmine.core.stream_time import NEVER, PATIENCE
from driftmine.live.checkpoint import Checkpointer
from driftmine.live.history_checkpoint import stored_history
from driftmine.live.opening import logs_of
from driftmine.live.reader import Batch, Lane, Reader
from driftmine.live.report import Report
from driftmine.live.source import LineSource
from driftmine.live.stream import Stream

Result = TypeVar("Result")

_IDLE_LANE = 2.0  # seconds without a row, after which a lane with no backlog holds nothing back
_IDLE_WITHOUT_TIMES = 5.0  # seconds after which a stream without times is idle, at the latest
_MOST_WAITING = 1_000_000  # rows that are held for slower lanes, before the faster ones are paused


class Throttle:
    """Paces work that is wanted after each change, so that it takes at most a fifth of the time."""

    def __init__(self, pause: float) -> None:
        self.wanted = False
        self._pause, self._next = pause, 0.0

    def offer(self, work: Callable[[], Result]) -> Result | None:
        """Run the work and return its result, if it is wanted and its pause is over."""
        if not self.wanted or (started := time.monotonic()) < self._next:
            return None
        result, self.wanted = work(), False
        self._next = started + max(self._pause, 5 * (time.monotonic() - started))
        return result


class Watermark:
    """Holds reports back to the time of the slowest lane: a file, or a partition of a topic."""

    def __init__(self) -> None:
        self._progress: dict[Lane, int] = {}
        self._heard_at: dict[Lane, float] = {}

    def note(self, lane: Lane, times: Ints, now: int) -> None:
        """Note a lane's newest rows. Their median is its progress, which a stray cannot move."""
        newest = np.sort(times[-PATIENCE - 1 :])
        reached = min(int(newest[len(newest) // 2]), now)
        self._progress[lane] = max(reached, self._progress.get(lane, NEVER))
        self._heard_at[lane] = time.monotonic()

    def tick(self, lanes: Mapping[Lane, bool]) -> int:
        """The progress of the slowest lane that has a backlog, or has given a row just now.

        A lane that is alone counts only in a backlog, as when the others ended in an earlier run.
        """
        if len(lanes.keys() | self._progress) < 2 and not any(lanes.values()):
            return LAST_TICK
        lately = time.monotonic() - _IDLE_LANE
        active = (n for n, behind in lanes.items() if behind or self._heard_at.get(n, 0) > lately)
        return min((self._progress.get(lane, NEVER) for lane in active), default=LAST_TICK)

    def lanes_past(self, tick: int) -> set[Lane]:
        """The lanes that have come further than this tick."""
        return {lane for lane, reached in self._progress.items() if reached > tick}


class Watcher:
    """Passes each batch of rows to the stream, and yields the stream's reports.

    Between two batches, the sources' positions and the stream's contents agree exactly, so both can
    be committed together. The sources have been started at `positions`.
    """

    def __init__(
        self,
        sources: Sequence[LineSource],
        positions: Mapping[str, Any],
        stream: Stream,
        checkpointer: Checkpointer | None,
    ) -> None:
        self.stream, self._checkpointer = stream, checkpointer
        self._reader = Reader(
            sources, positions, (checkpointer or stream).reading, events=stream.events
        )
        self._names = [source.name.strip("'\"") for source in sources]
        self._watermark = Watermark()
        is_durable = checkpointer is not None and checkpointer.is_durable
        self._history_checkpointer = stored_history(checkpointer)
        self._can_resume = is_durable and all(source.key for source in sources)
        replacements = sum(source.replacements for source in sources)  # since the last run
        self._batch = Batch(replacements=replacements)  # the last one that was taken in
        if self._history_checkpointer:
            self._history_checkpointer.attach(sources)
        if any(source.key in positions for source in sources):
            stream.start_over_before = NEVER
        elif self._can_resume:
            stream.start_over_before = stream.now
        stream.alerts.keep_sources(self._names, stream.now)

    def reports(
        self, is_stopping: Callable[[], bool] = lambda: False, *, previews: bool = False
    ) -> Iterator[Report]:
        """Read the sources and yield each report, until they end or `is_stopping` returns true.

        With `previews` there are also reports on the period in progress, about two a second.
        """
        stream, preview, commit = self.stream, Throttle(pause=0.5), Throttle(pause=0.25)

        def due_reports(*, wait: bool) -> Iterator[Report]:
            for report in stream.due_reports(wait=wait, in_backlog=self._batch.behind):
                yield report
                commit.wanted = True
                if is_stopping():
                    break

        commit.wanted = self._can_resume  # so that the store knows where a first run started
        for batch in self._reader.batches(is_stopping):
            falls_idle = self._falls_idle(batch)
            is_replaced = batch.replacements > self._batch.replacements
            self._take(batch)
            if is_replaced:
                self._expect_repeats()
            if batch.rows:
                preview.wanted, commit.wanted = previews, True
            yield from due_reports(wait=not falls_idle)
            if self._falls_silent(batch) or falls_idle:
                preview.wanted, commit.wanted = False, True
                yield stream.report_so_far("idle")
            commit.offer(self._commit)
            if report := preview.offer(lambda: stream.report_so_far("preview")):
                yield report
            stream.expire()
        if self._batch.ended and not self._can_resume:
            stream.end()
        yield from due_reports(wait=False)
        final = [stream.report_so_far("end")] if previews or not stream.is_fully_reported else []
        self._commit()
        if self._batch.ended:
            self._reader.check_columns()
        yield from final

    def close(self) -> None:
        """Wait for the read that is under way, so that the sources can be closed."""
        self._reader.close()

    def _take(self, batch: Batch) -> None:
        stream, waited = self.stream, self._batch.shortest_wait
        self._batch, counts = batch, stream.counts
        counts.bad_rows, counts.lost_rows, counts.gaps = batch.bad_rows, batch.lost_rows, batch.gaps
        for lane, (rows, consumed) in batch.rows:
            if consumed and self._history_checkpointer:
                self._history_checkpointer.note(consumed, rows)
            if len(times := stream.add(rows, waited)):
                self._watermark.note(lane, times, stream.now)
                ordinary = times[times <= stream.now] if stream.clock.timed else times
                stream.alerts.silence(self._names[lane[0]]).hear(ordinary)
        tick = self._watermark.tick(batch.lanes) if stream.clock.timed else LAST_TICK
        stream.watermark = tick
        is_crowded = tick < stream.now and stream.times().count_from(tick + 1) > _MOST_WAITING
        self._reader.paused = self._watermark.lanes_past(tick) if is_crowded else set()

    def _expect_repeats(self) -> None:
        """A file that was replaced, and not rotated, may be an export with rows that are held."""
        if self._history_checkpointer is None:
            return
        self._history_checkpointer.compare_anew(self._batch.positions)
        sources = self._reader.sources
        logs = logs_of([source.path for source in sources if source.path])
        if len(sources) > 1 and self._history_checkpointer.has_shared_rows(
            self._history_checkpointer.inputs(sources, logs)
        ):
            raise DriftmineError(
                "A file has been replaced by one that has rows in common with another of these "
                "files. Start again with the same options, to count those rows once and go on."
            )

    def _falls_idle(self, batch: Batch) -> bool:
        """Whether the wait for a row from any source has just become as long as a period."""
        every = self.stream.settings.every.longest
        limit = every / SECOND if self.stream.clock.timed else min(every, _IDLE_WITHOUT_TIMES)
        return not batch.ended and self._batch.shortest_wait < limit <= batch.shortest_wait

    def _falls_silent(self, batch: Batch) -> bool:
        """Whether an alert for a silent source has just fired."""
        stream, every = self.stream, self.stream.settings.every.longest
        begun = [
            stream.alerts.silence(name).begins(wait, every, timed=stream.clock.timed)
            for name, wait in zip(self._names, batch.waits, strict=True)
            if wait
        ]
        return any(begun)

    def _commit(self) -> None:
        if self._checkpointer is not None and self._batch.positions is not None:
            self._checkpointer.commit(self._batch.positions)
