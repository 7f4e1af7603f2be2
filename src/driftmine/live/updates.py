"""Reading the source of one `Monitor.update`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from driftmine.core.data import BasketData, EventData
from driftmine.core.errors import DriftmineError, option, quote
from driftmine.history.ledger import ConsumedBytes
from driftmine.live.history_checkpoint import HistoryCheckpointer
from driftmine.live.stream import Stream, row_count
from driftmine.read import Reading, Rows, read_baskets, read_events
from driftmine.read.files import open_decompressed
from driftmine.read.sources import source_rows

_FIXED_OPTIONS = ("basket", "bucket", "gap", "by", "group")


def read_source(source: Any, reading: Reading, *, events: bool) -> Rows | BasketData | EventData:
    """Read a source. Rows that form baskets together stay rows, as more of them may come."""
    if events:
        return read_events(source, reading, stream=True)
    if reading.basket or reading.groups_by_time:
        return _with_report([_rows(source, reading, events=False)])
    return read_baskets(source, reading, stream=True)


def read_new_rows(files: list[Path], checkpointer: HistoryCheckpointer, *, events: bool) -> Rows:
    """The rows of some files beyond the bytes that a history has consumed, which it notes."""

    def rows_until(path: Path, length: int) -> Rows:
        return _rows(path, replace(checkpointer.reading, byte_limits={path: length}), events=events)

    parts = []
    for path in files:
        known = checkpointer.recognise(path, quote(path, 200))
        with open_decompressed(path) as file:
            (content := ConsumedBytes()).read_to(file)
        content.identity, rows = known.identity, rows_until(path, content.length)
        skipped = len(rows_until(path, known.length).frame) if known.length else 0
        parts.append(replace(rows, frame=rows.frame.slice(skipped)))
        checkpointer.note(content, parts[-1])
    return _with_report(parts)


def check_fit(stream: Stream, rows: Rows | BasketData | EventData, reading: Reading) -> None:
    """Refuse rows that cannot join those that a stream has had."""
    if not isinstance(rows, Rows) and isinstance(rows, EventData) != stream.events:
        kinds = "events, not baskets" if stream.events else "baskets, not events"
        raise DriftmineError(f"This monitor takes {kinds}. Episodes need {option('within')}.")
    if row_count(rows) and rows.clock.timed != stream.clock.timed:
        raise DriftmineError(f"Give {option('time')} with all of a monitor's updates or with none.")
    for name in _FIXED_OPTIONS:
        if getattr(reading, name) != getattr(stream.reading, name):
            raise DriftmineError(f"{option(name)} must be the same in all of a monitor's updates.")


def _rows(source: Any, reading: Reading, *, events: bool) -> Rows:
    return Rows.concat(list(source_rows(source, reading, events=events, stream=True)))


def _with_report(parts: list[Rows]) -> Rows:
    """Join some rows, and warn of the bad ones that were skipped."""
    rows = Rows.concat(parts)
    rows.bad.report()
    return rows
