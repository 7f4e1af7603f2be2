"""A large file as sections that can be read apart, by different processes."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from io import BufferedReader
from itertools import islice, pairwise
from pathlib import Path

import pyarrow.parquet as pq

from driftmine.read import text
from driftmine.read.files import (
    columnar_scan,
    file_tables,
    format_of,
    has_plain_lines,
    line_parser,
    readable,
)
from driftmine.read.options import Reading
from driftmine.read.parser import LineParser
from driftmine.read.raw import Table, flattened

_BYTES_PER_VALUE = 24  # about, for a row of text


@dataclass(frozen=True)
class Section:
    """A whole file, some `rows` of a Parquet file, or some chunks of text from a byte on."""

    path: Path
    name: str  # what messages call the file
    rows: range | None = None
    parser: LineParser | None = None  # as it stands at `start`
    start: int = 0
    chunks: int | None = None  # all that are left, by default

    def tables(self, reading: Reading) -> Iterator[Table]:
        """Those of all the sections in turn have the rows and line numbers of the file's own."""
        with readable(self.name):
            if (rows := self.rows) is not None:
                scan, header = columnar_scan(self.path, "parquet", reading)
                frame = flattened(scan.slice(rows.start, len(rows)).collect())
                yield Table(frame, range(rows.start + 1, rows.stop + 1), self.name, header=header)
            elif parser := deepcopy(self.parser):
                with self.path.open("rb") as file:
                    file.seek(self.start)
                    for data in islice(text.chunks(file, b""), self.chunks):
                        yield parser.parse(data, more=True)
                if self.chunks is None:
                    yield parser.parse(b"")
            else:
                yield from file_tables(self.path, reading, whole=False, name=self.name)


def sections(whole: Section, reading: Reading, values: int) -> list[Section]:
    """A file in sections of about so many values in a column, if it is Parquet or plain text."""
    with readable(whole.name), whole.path.open("rb") as file:
        head, size = file.peek(), values * _BYTES_PER_VALUE
        format = format_of(head, whole.path, reading)
        if format == "parquet" and head.startswith(b"PAR1"):
            return _of_rows(whole, values)
        if whole.path.stat().st_size > size and has_plain_lines(head, format, reading):
            return _of_lines(whole, file, line_parser(head, format, whole.name, reading), size)
    return [whole]


def _of_rows(whole: Section, values: int) -> list[Section]:
    facts = pq.read_metadata(whole.path)
    groups = map(facts.row_group, range(facts.num_row_groups))
    held = sum(max(g.column(i).num_values for i in range(g.num_columns)) for g in groups)
    count = max(1, -(-held // values))
    edges = (facts.num_rows * place // count for place in range(count + 1))
    return [replace(whole, rows=range(*ends)) for ends in pairwise(edges)]


def _of_lines(whole: Section, file: BufferedReader, parser: LineParser, size: int) -> list[Section]:
    """Only parsing tells whether a line ends a row, so this takes one pass over the file."""
    found = [replace(whole, parser=deepcopy(parser))]
    position = count = 0
    for data in text.chunks(file, file.peek()):
        position, count = position + len(data), count + 1
        if position != file.tell():  # the bytes are not parsed as they are stored
            return [whole]
        parser.parse(data, more=True)
        if position - found[-1].start >= size and data.endswith(b"\n") and file.peek():
            found[-1] = replace(found[-1], chunks=count)
            found.append(replace(whole, parser=deepcopy(parser), start=position))
            count = 0
    return found
