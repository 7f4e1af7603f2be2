"""Reading and decoding on a thread of their own, one batch ahead of the reports."""

import time
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from driftmine.core.arrays import plain
from driftmine.live.decode import Decoder
from driftmine.live.source import Source
from driftmine.read import TIME, Rows


class Batch(NamedTuple):
    """The rows of one read, and how the source stood just after it."""

    rows: tuple[Rows, ...] = ()
    now: int | None = None  # the stream's time
    newest: int | None = None  # in any lane
    behind: bool = False
    ended: bool = False
    silence: float = 0  # the seconds since a row last came
    bad_rows: int = 0  # so far
    place: dict[str, Any] | None = None  # for `start`; `None` in the middle of a record


class Reader:
    """While `batches` runs, only its thread touches the source and the decoder."""

    def __init__(self, source: Source, decoder: Decoder) -> None:
        self.key = source.key
        self.is_crowded = False  # set this to let the slowest lanes catch up
        self._source, self._decoder = source, decoder
        self._newest: dict[int, int] = {}  # the newest time in each lane
        self._heard: dict[int, float] = {}  # when each lane last gave a row
        self._started, self._silence = time.monotonic(), 0.0

    def start(self, place: Mapping[str, Any] | None) -> None:
        """Go to a stored place, or to the first one."""
        self._source.start(place and place["position"])
        if place:
            self._decoder.resume(place["decoder"])

    def batches(self, stopping: Callable[[], bool]) -> Generator[Batch, None, None]:
        """Until the source ends; or, once `stopping`, one more read and the rest of its record."""
        with ThreadPoolExecutor(1, "driftmine") as pool:
            coming, is_stopping = pool.submit(self._next), False
            while not (batch := coming.result()).ended:
                if is_stopping and not self._decoder.expects_more:
                    break
                is_stopping = stopping()
                coming = pool.submit(self._next)
                yield batch
            yield batch

    def check_columns(self) -> None:
        """Refuse a column that the whole input lacked."""
        self._decoder.check_columns()

    def _next(self) -> Batch:
        source, decoder, rows = self._source, self._decoder, []
        for lines in source.read() or decoder.rest():
            rows.append(part := decoder.rows(lines))
            if part.clock.timed and len(part.frame):
                newest = int(plain(part.frame[TIME], np.int64).max())
                self._newest[lines.lane] = max(newest, self._newest.get(lines.lane, newest))
            if len(part.frame):
                self._heard[lines.lane], self._silence = time.monotonic(), 0
        is_backlog = bool(rows) and source.behind  # which may yet hold some rows
        if not (is_backlog or any(len(part.frame) for part in rows)):
            self._silence = time.monotonic() - max(self._heard.values(), default=self._started)
        now = source.stream_time(self._newest, self._heard)
        ahead = {lane for lane, newest in self._newest.items() if now is None or newest > now}
        source.hold_back(ahead if self.is_crowded else set())
        place = {"position": source.position, "decoder": decoder.state}
        return Batch(
            tuple(rows),
            now,
            max(self._newest.values(), default=None),
            source.behind,
            source.ended and not decoder.is_holding,
            self._silence,
            decoder.bad_rows,
            None if decoder.is_holding else place,
        )
