"""A file as raw tables of bounded size."""

import io
import json
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
import pyarrow as pa

from driftmine.core.errors import DriftmineError, option, quote
from driftmine.core.work import progress
from driftmine.read import formats
from driftmine.read.jsonlines import documents, records_table
from driftmine.read.locate import STANDARD_INPUT
from driftmine.read.options import Reading
from driftmine.read.parser import LineParser
from driftmine.read.raw import Table, flattened
from driftmine.read.text import chunks
from driftmine.read.workbook import sheet_tables

BATCH_ROWS = 2_000_000

_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"\x28\xb5\x2f\xfd": "zstd", rb"BZh\d1AY": "bz2"}
_BINARIES = {
    rb"PAR1\x15": "parquet",
    rb"ARROW1\0": "arrow",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "xlsx",
}
_DOCUMENT = r'(\[\s*(\{\s*["}]|\[\s*["\d\]-])|[\[{]\s*[\r\n])'  # JSON, but not a record to a line
_HEAD = 2**16  # the bytes that show a file's format


class _Peekable(io.BufferedReader):
    """Over a buffered stream, `peek` waits for a full buffer, however slowly a pipe fills it."""

    def close(self) -> None:
        """The stream is its owner's to close."""


def file_tables(
    source: Path | BinaryIO, reading: Reading, *, whole: bool, name: str | None = None
) -> Iterator[Table]:
    """At least one table. Parquet and Arrow come in one piece if `whole`."""
    is_file = isinstance(source, Path) and source != STANDARD_INPUT
    name = name or (quote(source, 200) if is_file else "the input")
    with readable(name), ExitStack() as stack:
        path = source if isinstance(source, Path) and is_file else None
        stream: Any = (
            getattr(sys.stdin, "buffer", sys.stdin) if source == STANDARD_INPUT else source
        )
        if path:
            stream = stack.enter_context(path.open("rb"))
        elif not isinstance(stream, io.BufferedIOBase):
            content = stream.read()
            stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
        yield from _tables(_Peekable(stream, _HEAD), path, name, reading, whole=whole)


@contextmanager
def readable(name: str) -> Iterator[None]:
    """Turn whatever goes wrong in reading a file into one plain message."""
    try:
        yield
    except (
        OSError,
        UnicodeError,
        RecursionError,
        json.JSONDecodeError,
        pa.ArrowException,
        pl.exceptions.PolarsError,
    ) as error:
        reason = getattr(error, "strerror", None) or (str(error) or "it is broken").splitlines()[0]
        raise DriftmineError(f"Cannot read {name}: {quote(reason, 200)[1:-1]}.") from None


def format_of(head: bytes, path: Path | None, reading: Reading) -> str | None:
    """As given, or as a file's first bytes or else its name say."""
    by_name = formats.by_name(path) if path else None
    return reading.format or binary_format(head) or by_name


def has_plain_lines(head: bytes, format: str | None, reading: Reading) -> bool:
    """Whether a file can be parsed from any line on, just as it is stored."""
    is_packed = _by_start(head, _COMPRESSIONS) or format in _BINARIES.values()
    return not (is_packed or _is_document(head, format, reading) or _is_fasta(head, format))


def line_parser(head: bytes, format: str | None, name: str, reading: Reading) -> LineParser:
    """The parser of a file that starts with `head`, which must be text."""
    if re.search(r"[\0-\6]{2}[\1-\6]", _as_text(head)):
        raise DriftmineError(
            f"{name} is not text. Unpack it if it is an archive, or give {option('format')}."
        )
    return LineParser(reading, name, "jsonl" if format == "json" else format)


def columnar_scan(
    content: Path | bytes, format: str, reading: Reading
) -> tuple[pl.LazyFrame, list[str]]:
    """The columns of a Parquet or Arrow file that the reading needs, and the names of all."""
    scan = (pl.scan_parquet if format == "parquet" else pl.scan_ipc)(content, glob=False)
    header = scan.collect_schema().names()
    return scan.select(pl.selectors.by_name(*filter(reading.needs, header))), header


def unpacked(raw: io.BufferedReader) -> io.BufferedReader:
    """The file itself, or if it is compressed, its content."""
    compression = _by_start(raw.peek(), _COMPRESSIONS)
    return (
        io.BufferedReader(pa.CompressedInputStream(raw, compression), _HEAD) if compression else raw
    )


def binary_format(head: bytes) -> str | None:
    """The format that a file's first bytes show, unless it is text."""
    return _by_start(head, _BINARIES)


def _tables(
    raw: io.BufferedReader, path: Path | None, name: str, reading: Reading, *, whole: bool
) -> Iterator[Table]:
    file, size = unpacked(raw), path.stat().st_size if path and path.is_file() else None
    head = file.peek()
    format = format_of(head, path, reading)
    if format in ("parquet", "arrow", "xlsx"):
        content = path if path and size and file is raw else file.read()
        if format == "xlsx":
            yield from sheet_tables(content, name, reading)
        else:
            yield from _columnar(content, format, name, reading, whole=whole)
    elif _is_document(head, format, reading):
        content = file.read()
        encoding = json.detect_encoding(head)
        text = content.decode(reading.encoding or encoding if encoding == "utf-8" else encoding)
        yield records_table(documents(text), reading, name)
    else:
        parser, is_fasta = line_parser(head, format, name, reading), _is_fasta(head, format)
        parsed = (
            parser.parse(data, more=True) for data in chunks(file, head, cut_long=not is_fasta)
        )
        for table in _read_ahead(parsed) if size and size > 2**20 else parsed:
            yield table
            progress("Reading", raw.tell() if size else parser.line, size)
        if parser.is_holding or parser.line == 1:
            yield parser.parse(b"")


def _read_ahead(tables: Iterator[Table]) -> Iterator[Table]:
    """Parse the next chunk on another thread while this one is in use. A pipe could block it."""
    with ThreadPoolExecutor(1, "driftmine") as pool:
        coming = pool.submit(next, tables, None)
        while (table := coming.result()) is not None:
            coming = pool.submit(next, tables, None)
            yield table


def _by_start(head: bytes, signatures: dict[bytes, str]) -> str | None:
    return next((name for start, name in signatures.items() if re.match(start, head)), None)


def _is_fasta(head: bytes, format: str | None) -> bool:
    return format == "fasta" or head.startswith(b">")


def _as_text(head: bytes) -> str:
    return head.decode(json.detect_encoding(head), "ignore")


def _is_document(head: bytes, format: str | None, reading: Reading) -> bool:
    if format not in (None, "json", "jsonl") or reading.regex:
        return False
    text = _as_text(head).lstrip()
    return (format == "json" and text.startswith("[")) or bool(re.match(_DOCUMENT, text))


def _columnar(
    content: Path | bytes, format: str, name: str, reading: Reading, *, whole: bool
) -> Iterator[Table]:
    needed, header = columnar_scan(content, format, reading)
    height = 0 if whole else needed.select(pl.len()).collect().item()
    for start in range(0, max(height, 1), BATCH_ROWS):
        frame = flattened((needed if whole else needed.slice(start, BATCH_ROWS)).collect())
        yield Table(frame, range(start + 1, start + 1 + len(frame)), name, header=header)
        progress("Reading", start + len(frame), height or len(frame))
