"""Reading and decoding the sources on a thread of their own, one batch ahead of the reports."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from driftmine.live.decode import Decoded, Decoder
from driftmine.live.source import POLL_SECONDS, LineSource
from driftmine.read import Reading

Lane = tuple[int, int]  # the number of a source, and of one of its lanes


class Batch(NamedTuple):
    """The rows of one read of each source, and how the sources stood just after it."""

    rows: Sequence[tuple[Lane, Decoded]] = ()
    lanes: Mapping[Lane, bool] = {}  # those that have not ended, and whether each has a backlog
    waits: Sequence[float] = ()  # for each source, the seconds since it last gave a row
    ended: bool = False
    bad_rows: int = 0  # this and the next three count from the start of the run
    lost_rows: int = 0
    gaps: int = 0
    replacements: int = 0
    positions: Mapping[str, Any] | None = None  # for `start`; `None` in the middle of a record

    @property
    def behind(self) -> bool:
        """Whether more lines are known to be waiting."""
        return any(self.lanes.values())

    @property
    def shortest_wait(self) -> float:
        """The seconds since a row last came from any of the sources that have not ended."""
        return min((self.waits[number] for number, _ in self.lanes), default=0)


class Reader:
    """Reads and decodes the sources on a thread, and hands over their rows in batches.

    The sources have been started at `positions`. While `batches` runs, only that thread touches
    them and their decoders.
    """

    def __init__(
        self,
        sources: Sequence[LineSource],
        positions: Mapping[str, Any],
        reading: Reading,
        *,
        events: bool,
    ) -> None:
        self.sources = sources
        self.paused: set[Lane] = set()  # the lanes that are not to be read for now
        self._decoders = [Decoder(reading, source, events=events) for source in sources]
        self._heard_at = [time.monotonic()] * len(sources)
        self._waits = [0.0] * len(sources)
        self._thread = ThreadPoolExecutor(1, "driftmine")
        self._replacements = [source.replacements for source in sources]  # that batches have shown
        for source, decoder in zip(sources, self._decoders, strict=True):
            if stored := positions.get(source.key or ""):
                decoder.resume(stored["decoder"])

    def batches(self, stopping: Callable[[], bool]) -> Iterator[Batch]:
        """Yield batches until the sources end.

        Once `stopping` is true, there is one more read, and then as many as finish its record.

        A file that has replaced another is read only after the caller has dealt with the batch that
        says so. It may start with the old file's bytes, which the store must by then have recorded.
        So that batch is the first in which no source is in the middle of a record.
        """
        replacements = sum(self._replacements)
        coming, is_stopping = self._thread.submit(self._read), False
        while not (batch := coming.result()).ended:
            if is_stopping and not any(decoder.expects_more for decoder in self._decoders):
                break
            is_stopping = stopping()
            if batch.replacements > replacements:
                replacements = batch.replacements
                yield batch
                coming = self._thread.submit(self._read)
            else:
                coming = self._thread.submit(self._read)
                yield batch
        yield batch

    def close(self) -> None:
        """End the thread, once its read is over."""
        self._thread.shutdown()

    def check_columns(self) -> None:
        """Refuse a column that a whole source lacked."""
        for decoder in self._decoders:
            decoder.check_columns()

    def _read(self) -> Batch:
        started, rows = time.monotonic(), list[tuple[Lane, Decoded]]()
        for number in range(len(self.sources)):
            rows += self._read_source(number)
        pairs = list(zip(self.sources, self._decoders, strict=True))
        is_holding = any(decoder.is_holding for decoder in self._decoders)
        positions = {s.key: {"position": s.position, "decoder": d.state} for s, d in pairs if s.key}
        if not is_holding:
            self._replacements = [source.replacements for source in self.sources]
        batch = Batch(
            rows,
            {
                (number, lane): is_behind
                for number, source in enumerate(self.sources)
                for lane, is_behind in ({} if source.ended else source.lanes).items()
            },
            list(self._waits),
            all(source.ended for source in self.sources) and not is_holding,
            sum(source.bad_rows + decoder.bad_rows for source, decoder in pairs),
            sum(source.lost_rows for source in self.sources),
            sum(source.gaps for source in self.sources),
            sum(self._replacements),
            None if is_holding else positions,
        )
        if not (rows or batch.behind or batch.ended):
            time.sleep(max(started + POLL_SECONDS - time.monotonic(), 0))
        return batch

    def _read_source(self, number: int) -> list[tuple[Lane, Decoded]]:
        source, decoder = self.sources[number], self._decoders[number]
        paused = {lane for owner, lane in self.paused if owner == number}
        source.pause(paused)
        is_resting = source.ended or (source.is_text and paused and not decoder.is_holding)
        if source.replacements > self._replacements[number]:
            chunks = decoder.rest(has_ended=True)
        else:
            chunks = ([] if is_resting else source.read()) or decoder.rest(has_ended=source.ended)
        rows = [((number, c.lane), part) for c in chunks for part in decoder.rows(c)]
        if source.ended or paused or any(len(part.rows.frame) for _, part in rows):
            self._heard_at[number], self._waits[number] = time.monotonic(), 0
        elif not (rows and source.behind):  # a backlog of other lines may yet hold some rows
            self._waits[number] = time.monotonic() - self._heard_at[number]
        return rows
