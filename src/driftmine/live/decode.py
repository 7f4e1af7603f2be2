"""Turns the lines of a live source into canonical rows, and reports the bad ones."""

import io
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from driftmine.core.errors import BadRowsWarning, DriftmineError, option, quote, warn
from driftmine.history.ledger import ConsumedBytes
from driftmine.live.source import Lines, LineSource
from driftmine.read import LABEL, BadRows, LineParser, Reading, RowReader, Rows, Table
from driftmine.read.dictionary import encoded
from driftmine.read.files import classified
from driftmine.read.formats.header import HEADER_WITHIN
from driftmine.read.hints import warn_of_case_variants, warn_of_no_labels
from driftmine.read.names import FILE, fold_name
from driftmine.read.raw import EXAMPLES

_TOP_BYTES = 2**14
_QUIET = 60.0  # seconds between messages about bad rows, after the first few


class Decoded(NamedTuple):
    """Some rows of one file or other source. `consumed` is as in `Lines`."""

    rows: Rows
    consumed: ConsumedBytes | None


class Decoder:
    """Parses one source's lines with the same parser and schema as batch reading.

    Its `state` holds the top of the file, the line number and the schema. From those a later run
    can `resume` in the middle of the file.
    """

    def __init__(self, reading: Reading, source: LineSource, *, events: bool) -> None:
        self._reading, self._source = replace(reading, skip_bad=True), source
        self._reader = RowReader(self._reading, events=events, stream=True)
        self._parser = self._new_parser()
        self._path = source.name.strip("'")  # the value of the `file` column
        self._top = b""  # the first lines that this parser saw
        self._cut_short = False  # whether a quoted cell may be waiting for the next lines
        self._first: Table | None = None
        self._consumed: ConsumedBytes | None = None  # with the last lines
        self.bad_rows = 0
        self._described, self._quiet_until = 0, 0.0

    @property
    def is_holding(self) -> bool:
        """Whether some lines that were read have not become rows yet."""
        return self._parser.is_holding

    @property
    def expects_more(self) -> bool:
        """Whether the last lines ended inside a record whose rest is waiting."""
        return self.is_holding and self._cut_short

    @property
    def state(self) -> dict[str, Any]:
        """A JSON value for `resume`."""
        schema = self._reader.schema.to_json()
        top = self._top + self._parser.current_header
        return {"top": top.decode("latin_1"), "line": self._parser.line, "times": schema}

    def resume(self, state: Mapping[str, Any]) -> None:
        """Go on from a stored `state`. The top of the file is parsed again for its header."""
        if top := state["top"].encode("latin_1"):
            self._rows(self._parse(top, more=False), learning=True)
        self._parser.line = state["line"]
        schema = self._reader.schema.for_file(self._source.name)
        self._reader.schema = schema.with_json(state["times"])

    def rows(self, lines: Lines) -> Iterator[Decoded]:
        """The good rows of some lines, in one or two parts. Bad rows are counted and left out.

        In a backlog the parser holds its last record back, since the next lines may continue it.
        But no record runs on into a new file, or out of a header that is only read for its columns.
        """
        if lines.top and self.is_holding:
            yield self._decode(self._no_more_lines(), more=False)
        is_backlog = self._source.behind and self._source.is_text
        yield self._decode(lines, more=is_backlog and not lines.skipped)

    def _decode(self, lines: Lines, *, more: bool) -> Decoded:
        self._consumed = lines.consumed
        if lines.top and self._top and self._names_columns(lines.data):
            self._parser, self._top = self._new_parser(), b""
        self._parser.line = lines.first or self._parser.line
        table = self._parse(lines.data, more=more)
        if lines.skipped:
            self._parser.line = 1
        rows = self._rows(table, learning=lines.skipped)
        if lines.top and rows.bad.count and not len(rows.frame):
            self._check_is_no_document(lines.data)
        self._count(rows.bad, lines.origin)
        return Decoded(rows, lines.consumed)

    def rest(self, *, has_ended: bool) -> list[Lines]:
        """An empty chunk, which makes the parser give up its held lines, if no more can follow."""
        is_over = self.is_holding if has_ended else self.expects_more and not self._source.behind
        return [self._no_more_lines()] if is_over else []

    def check_columns(self) -> None:
        """Refuse a column that the whole input lacked."""
        if self._first is not None:
            self._reader.check_columns(self._first)

    def _no_more_lines(self) -> Lines:
        return Lines(b"", self._source.name, consumed=self._consumed)

    def _new_parser(self) -> LineParser:
        return LineParser(self._reading, self._source.name, self._source.format)

    def _parse(self, data: bytes, *, more: bool) -> Table:
        if self._first is None or not self._top:
            self._top = _top_of(self._top + data)
        self._cut_short = more
        return replace(self._parser.parse(data, more=more), path=self._path)

    def _rows(self, table: Table, *, learning: bool) -> Rows:
        if learning:
            table = replace(table, frame=table.frame.clear(), lines=range(0), bad=BadRows())
        rows = self._reader.read(table)
        if self._first is None and len(table.frame):
            self._first = replace(table, frame=pl.DataFrame(), header=table.columns)
            if len(rows.frame):
                labels = encoded(rows.frame[LABEL]).labels
                warn_of_case_variants(labels, self._reading)
                if not len(labels) and not self._reader.unseen:
                    warn_of_no_labels(self._reading, so_far=True)
            for name, asker in self._reader.unseen.items():
                warn(f"{option(asker)} names {quote(name)}, which no record has had so far.")
        return rows

    def _check_is_no_document(self, head: bytes) -> None:
        """Refuse a JSON document, of which every line would be a bad row."""
        format = classified(head, None, self._source.name, self._reading)
        if format and not format.parser:
            raise DriftmineError(
                f"Cannot watch {self._source.name}: it is a JSON document, and not a record on "
                "each line. Use ingest, or pipe it through jq -c."
            )

    def _names_columns(self, data: bytes) -> bool:
        """Whether a new file can be read by itself. If not, the last one's header holds."""
        with suppress(DriftmineError):
            table = self._new_parser().parse(_top_of(data))
            columns = {FILE, *map(fold_name, table.columns)}
            return table.sparse or all(
                fold_name(name) in columns for name in self._reading.required
            )
        return False

    def _count(self, bad: BadRows, origin: str) -> None:
        """Count bad rows. Warn of the first few, and after those of one a minute."""
        self.bad_rows += bad.count
        for row in bad.first:
            is_early = self._described < EXAMPLES
            if is_early or time.monotonic() > self._quiet_until:
                so_far = "a bad row." if is_early else f"{self.bad_rows:,} bad rows so far. Lately:"
                warn(f"Skipped {so_far} {row._replace(origin=origin)}", BadRowsWarning)
                self._described += 1
                self._quiet_until = time.monotonic() + _QUIET


def _top_of(data: bytes) -> bytes:
    return b"".join(io.BytesIO(data).readlines(_TOP_BYTES)[:HEADER_WITHIN])
