"""CSV and its kin: finding the header under any title, and reading the rows below it."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from statistics import mode
from typing import Literal

import numpy as np
import polars as pl

from driftmine.core.arrays import Ints
from driftmine.core.errors import DriftmineError, quote
from driftmine.read.cells import PADDING
from driftmine.read.options import Reading
from driftmine.read.raw import BadRow, BadRows, Table, fold, kept_lines
from driftmine.read.text import LONGEST_LINE, Chunk

HEADER_WITHIN = 100  # lines
_TITLE_LINES = 3  # how many a stream may send before its header
_SEPARATORS = ",;\t| "
_QUOTINGS: tuple[Literal[0, 3], ...] = csv.QUOTE_MINIMAL, csv.QUOTE_NONE  # a title may open a quote


def header_row(rows: Sequence[Sequence[str]], reading: Reading) -> tuple[tuple[int, int], int]:
    """How well the best of some rows does as the header, and which it is.

    Of the rows that hold most of the named columns, it is the first of about the usual width.
    """
    names = set(map(fold, reading.required))
    widths = [sum(bool(cell.strip(PADDING)) for cell in row) for row in rows]
    scores = [(len(names & set(map(fold, row))), w) for row, w in zip(rows, widths, strict=True)]
    best = max(scores, default=(0, 0))
    if best[1] > 1:
        wide_enough = best[0], max(2, mode(width for width in widths if width > 1) - 1)
        best = next((score for score in scores if score >= wide_enough), best)
    return best, scores.index(best) if scores else 0


def needed_cells(header: Sequence[str], reading: Reading, origin: str) -> dict[str, int]:
    """The place in a row of each column that the reading needs."""
    places: dict[str, int] = {}
    for place, name in enumerate(header):
        if name and reading.needs(name) and places.setdefault(name, place) != place:
            raise DriftmineError(f"{origin} has several columns named {quote(name)}.")
    return places


class Delimited:
    """Reads the successive chunks of one file, remembering its header and separator."""

    def __init__(self, reading: Reading, origin: str) -> None:
        self._reading, self._origin = reading, origin
        self._separator, self._heading = ",", ""
        self._header: list[str] = []
        self._places: dict[str, int] = {}
        self.held = Chunk(b"", 1, 0)  # lines that wait: a title, or a quoted cell that is open
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))

    def table(self, chunk: Chunk, *, more: bool) -> Table:
        """The rows of a chunk. If `more` follows, a quoted cell may run on into it."""
        has_ended = not chunk.data
        if self.held.data:
            chunk = Chunk(
                self.held.data + chunk.data, self.held.first, self.held.count + chunk.count
            )
            self.held = Chunk(b"", 1, 0)
        if not self._header:
            chunk = self._below_header(chunk, has_ended=has_ended)
        if not self._header:
            return Table(pl.DataFrame(), range(0), self._origin, sparse=True)
        if not self._places:
            return Table(pl.DataFrame(), range(0), self._origin, header=self._header)
        table = self._line_by_line(chunk) or self._cell_by_cell(chunk, more=more)
        frame = table.frame
        if len(self._header) > 1 and (frame.to_series() == frame.columns[0]).any():
            lines = chunk.lines().gather(np.asarray(table.lines) - chunk.first)
            keep = lines.str.strip_chars(PADDING) != self._heading  # files joined end to end
            return self._table(frame.filter(keep), kept_lines(table.lines, keep), table.bad)
        return table

    def _table(self, frame: pl.DataFrame, lines: range | Ints, bad: BadRows) -> Table:
        return Table(frame, lines, self._origin, header=[*filter(None, self._header)], bad=bad)

    def _below_header(self, chunk: Chunk, *, has_ended: bool) -> Chunk:
        """Take the separator and the row under which the named columns show."""
        top = io.BytesIO(chunk.data)
        lines = [line for _ in range(HEADER_WITHIN) if (line := top.readline())]
        text = [line.decode().replace("\r", "") for line in lines]
        best, used = (0, 0), 0
        cells: list[str] = []
        for quoting, separator in product(_QUOTINGS, _SEPARATORS):
            is_last_resort = separator == " " or quoting == csv.QUOTE_NONE
            if is_last_resort and best[0] == len(self._reading.required):
                break
            reader = csv.reader(text, delimiter=separator, quoting=quoting, skipinitialspace=True)
            rows = [(row, reader.line_num) for row in reader]
            score, row = header_row([cells for cells, _ in rows], self._reading)
            if score[0] > best[0] if is_last_resort else score > best:
                best, self._separator, (cells, used) = score, separator, rows[row]
        if best <= (0, 1) and len(lines) <= _TITLE_LINES and not has_ended:
            self.held = chunk  # so far perhaps only a title
            return chunk
        if best == (0, 0):
            return chunk
        if len(cells) == 1:
            self._separator = "\x1f"  # in a table of one column, a comma is part of the cell
        self._heading = text[used - 1].strip(PADDING)
        self._header = [" ".join(cell.strip(PADDING).splitlines()) for cell in cells]
        self._places = needed_cells(self._header, self._reading, self._origin)
        below = chunk.data[sum(map(len, lines[:used])) :]
        return Chunk(below, chunk.first + used, chunk.count - used)

    def _line_by_line(self, chunk: Chunk) -> Table | None:
        """With Polars, if each line is one regular row. A spare column shows any that is long."""
        data, separator, width = chunk.data, self._separator, len(self._header)
        if separator == " " or _has_padded_quotes(data):
            return None
        cells = {name: pl.nth(place) for name, place in self._places.items()}
        try:
            read = pl.scan_csv(
                data,
                has_header=False,
                separator=separator,
                schema={str(place): pl.String for place in range(width + 1)},
                truncate_ragged_lines=True,
                missing_columns="insert",
                extra_columns="ignore",
            )
            frame = read.select(
                pl.nth(width).alias(""), *(c.alias(n) for n, c in cells.items())
            ).collect()
        except pl.exceptions.PolarsError:
            return None
        if len(frame) != chunk.count or (frame.drop_in_place("").str.len_bytes() > 0).any():
            return None
        first = frame.to_series()
        if first.has_nulls() or (first < "!").any():  # perhaps a row with nothing in it
            keep = chunk.lines().str.strip_chars(f'{PADDING}{separator}"\x1a') != ""
            return self._table(frame.filter(keep), kept_lines(chunk.numbers, keep), BadRows())
        return self._table(frame, chunk.numbers, BadRows())

    def _cell_by_cell(self, chunk: Chunk, *, more: bool) -> Table:
        """With the `csv` module, which knows each row's line however its cells are quoted."""
        rows, lines, bad, width = [], [], BadRows(), len(self._header)
        for line, text, cells in self._records(chunk, more=more):
            if cells is None:
                bad.add(
                    [
                        BadRow(
                            line, f"has a quote that is never closed: {quote(text)}.", self._origin
                        )
                    ]
                )
            elif len(cells) > width and "".join(cells[width:]).strip(PADDING):
                problem = f"has {len(cells)} cells, but the header has {width}: {quote(text)}."
                bad.add([BadRow(line, problem, self._origin)])
            elif "".join(cells).strip(PADDING + "\x1a"):
                rows.append(cells + [""] * (width - len(cells)))
                lines.append(line)
        columns = {name: [row[place] for row in rows] for name, place in self._places.items()}
        frame = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
        return self._table(frame, np.array(lines, np.int64), bad)

    def _records(self, chunk: Chunk, *, more: bool) -> Iterator[tuple[int, str, list[str] | None]]:
        """Each record's line, that line's text, and its cells unless its quote is left open."""
        lines = chunk.lines().to_list()
        start = 0
        while start < len(lines):
            line, cells, used = lines[start], None, 1
            if '"' not in line and self._separator != " ":
                cells = line.split(self._separator)
            elif not (cells := self._cells(lines, start, start + 1, strict=False)[0]) or cells[
                -1
            ].endswith("\n"):
                cells, used = self._cells(lines, start, len(lines), strict=True)
                rest = "".join(f"{line}\n" for line in lines[start:]) if more and used < 0 else ""
                if 0 < len(rest) <= LONGEST_LINE:
                    self.held = Chunk(rest.encode(), chunk.first + start, len(lines) - start)
                    return
            yield chunk.first + start, line, cells
            start += max(used, 1)

    def _cells(
        self, lines: list[str], start: int, end: int, *, strict: bool
    ) -> tuple[list[str] | None, int]:
        """The first record of some lines, and how many it takes: -1 if it ran out of them."""
        text = (lines[place].replace("\r", " ") + "\n" for place in range(start, end))
        reader = csv.reader(text, delimiter=self._separator, skipinitialspace=True, strict=strict)
        with suppress(csv.Error):
            return next(reader), reader.line_num
        return None, -1 if start + reader.line_num == end else 1


def _has_padded_quotes(data: bytes) -> bool:
    """Whether a quote opens after a space, where Polars would take it for part of the cell."""
    if b'"' not in data:
        return False
    text = np.frombuffer(data, np.uint8)
    opening = np.flatnonzero(text == ord('"'))[::2]
    return bool((text[opening - 1] == ord(" ")).any())
