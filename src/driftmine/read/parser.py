"""Successive chunks of lines as raw tables, whether from a file, a pipe or a topic."""

import re
from codecs import BOM_UTF8
from dataclasses import replace

import polars as pl

from driftmine.core.errors import DriftmineError, option, quote
from driftmine.read import formats
from driftmine.read.delimited import Delimited
from driftmine.read.jsonlines import JsonLines
from driftmine.read.logs import ACCESS_START, Fasta, matched, plain_lines
from driftmine.read.names import fold
from driftmine.read.options import Reading
from driftmine.read.raw import BadRow, BadRows, Table
from driftmine.read.text import LONGEST_LINE, Chunk, encoding_of, in_utf8, line_count, long_lines


class LineParser:
    """Remembers the format, encoding, header and line number of one source.

    `name` is what messages call the source, and `format` what its file name says, if anything.
    A parser can be pickled. To resume in the middle of a CSV file, first give it the file's top.
    """

    def __init__(
        self, reading: Reading, name: str = "the input", format: str | None = None
    ) -> None:
        self.reading, self.name = reading, name
        self.line = 1  # the number of the next line
        self.format = "regex" if reading.regex else reading.format
        self._by_name = format
        self._encoding = reading.encoding
        self._delimited = Delimited(reading, name)
        self._json, self._fasta = JsonLines(reading, name), Fasta(name)
        if self.format not in (None, "regex", *formats.TEXT, "json"):
            raise DriftmineError(f"{option('format', self.format)} cannot be read line by line.")

    @property
    def is_holding(self) -> bool:
        """Whether some lines wait for the next chunk. Parsing `b""` ends the wait."""
        return self._delimited.held is not None

    def parse(self, data: bytes, *, more: bool = False) -> Table:
        """The rows of some whole lines. With `more`, a quoted cell may go on in the next chunk."""
        first, count, bad = self.line, line_count(data), BadRows()
        self.line += count
        data = data.removeprefix(BOM_UTF8)
        self.format = self.format or self._format_of(data)
        if self.format != "fasta":
            data = self._without_long_lines(data, first, bad)
        if bad.count and not self.reading.skip_bad:
            bad.refuse()
        data = self._in_utf8(data, first, bad)
        table = self._table(
            Chunk(data, first, line_count(data) if bad.count or not data else count), more=more
        )
        bad.add(table.bad.first, table.bad.count)
        return replace(table, bad=bad)

    def _table(self, chunk: Chunk, *, more: bool) -> Table:
        if self.format in ("csv", "tsv"):
            return self._delimited.table(chunk, more=more)
        if self.format in ("jsonl", "json") and chunk.count:
            return self._json.table(chunk)
        if self.format in ("regex", "access"):
            return matched(chunk, self.name, self.reading.regex)
        if self.format == "fasta":
            return self._fasta.table(chunk)
        if self.format == "lines":
            return plain_lines(chunk, self.name)
        return Table(pl.DataFrame(), range(0), self.name, sparse=True)

    def _format_of(self, data: bytes) -> str | None:
        """What the name says, unless that is just "text"; then what the first lines show."""
        reading, top = self.reading, data[: 2**16].decode(errors="replace").strip()
        has_columns = any(fold(name) != "line" for name in reading.required)
        if self._by_name in ("csv", "tsv") and reading.item_sep and not has_columns:
            return "lines"
        if self._by_name not in (None, "lines") or not top:
            return self._by_name if top else None
        if re.match(r">.*\n[A-Za-z*-]+\s*(\n|$)", top):
            return "fasta"
        if not has_columns and (self._by_name == "lines" or reading.mask or reading.required):
            return "lines"
        lines = top.split("\n", 20)[:20]
        for format, pattern in (("jsonl", r'\s*(\{\s*["}]|\[")'), ("access", ACCESS_START)):
            if 3 * sum(bool(re.match(pattern, line[:2000])) for line in lines) >= len(lines):
                return format
        return "csv" if has_columns else "lines"

    def _without_long_lines(self, data: bytes, first: int, bad: BadRows) -> bytes:
        for start, end in reversed(list(long_lines(data))):
            opening = quote(data[start : start + 60].decode(errors="replace"))
            problem = f"is longer than the limit of {LONGEST_LINE >> 20} MiB: {opening}..."
            bad.add([BadRow(first + data.count(b"\n", 0, start), problem, self.name)])
            data = data[:start] + data[end:]
        return data

    def _in_utf8(self, data: bytes, first: int, bad: BadRows) -> bytes:
        """The first text beyond ASCII settles the encoding. A line that breaks it is bad."""
        if data.isascii():
            return data
        self._encoding = encoding = self._encoding or (
            "utf_8" if self.format in ("jsonl", "json") else encoding_of(data)
        )
        if (text := in_utf8(data, encoding)) is not None:
            return text
        lines = data.split(b"\n")
        texts = [line if line.isascii() else in_utf8(line, encoding) for line in lines]
        for place in (place for place, text in enumerate(texts) if text is None):
            shown = quote(lines[place].decode(encoding, "replace"))
            problem = f"is not {encoding} text: {shown}. See {option('encoding')}."
            bad.add([BadRow(first + place, problem, self.name)])
        return b"\n".join(text or b"" for text in texts)
