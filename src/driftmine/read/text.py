"""Bytes as chunks of whole lines in UTF-8."""

import io
import json
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

LONGEST_LINE = 4 * 2**20  # bytes
CHUNK_BYTES = 8 * 2**20

_ENCODINGS = ["utf_8", "cp1252", "latin_1"]  # the likeliest first


class Chunk(NamedTuple):
    """Whole lines, the number of the first, and how many there are."""

    data: bytes
    first: int
    count: int  # type: ignore[assignment]

    @property
    def numbers(self) -> range:
        """The number of each line."""
        return range(self.first, self.first + self.count)

    def lines(self) -> pl.Series:
        """The lines, without their ends. The first newline keeps Polars from seeing a gzip."""
        return pl.read_lines(b"\n" + self.data).to_series()[1:]


def line_count(data: bytes) -> int:
    """How many lines there are, counting a last one that has no end."""
    ends = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    return int(ends) + (data[-1:] not in (b"", b"\n"))


def long_lines(data: bytes) -> Iterator[tuple[int, int]]:
    """Where each line of more than `LONGEST_LINE` bytes starts and ends."""
    start = 0
    while len(data) - start > LONGEST_LINE:
        end = data.rfind(b"\n", start, start + LONGEST_LINE + 1)
        if end < 0:
            end = data.find(b"\n", start) % (len(data) + 1)
            yield start, end
        start = end + 1


def encoding_of(data: bytes) -> str:
    """The encoding of text that is not plain ASCII, by the lines from the first that is not."""
    from charset_normalizer import from_bytes  # slow to import, and seldom needed

    start = int(np.argmax(np.frombuffer(data, np.uint8) > 127))
    sample = data[start : data.find(b"\n", start + 2**16) + 1 or None]
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=float("inf"))
    possible = {name for match in matches for name in match.could_be_from_charset}
    return next((name for name in _ENCODINGS if name in possible), "utf_8")


def is_utf8(data: bytes) -> bool:
    """Checked by Arrow, which makes no copy."""
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
    try:
        pa.Array.from_buffers(pa.large_string(), 1, buffers).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def chunks(file: BinaryIO, head: bytes, *, cut_long: bool = True) -> Iterator[bytes]:
    """The file's bytes, ending at line ends, and in UTF-8 if they were UTF-16 or UTF-32.

    A line that is too long ends a chunk. The rest of it is dropped if `cut_long`.
    """
    encoding = json.detect_encoding(head)
    is_wide = not encoding.startswith("utf-8")
    stream: io.TextIOWrapper | BinaryIO = file
    if is_wide or re.match(rb"[^\n]*\r[^\n]+\r", head):  # or its lines end in a lone CR
        stream = io.TextIOWrapper(file, encoding if is_wide else "latin_1")

    def as_bytes(piece: str | bytes) -> bytes:
        return (
            piece if isinstance(piece, bytes) else piece.encode("utf_8" if is_wide else "latin_1")
        )

    while block := as_bytes(stream.read(CHUNK_BYTES)):
        rest = as_bytes(stream.readline(LONGEST_LINE + 1))
        yield block + rest
        while cut_long and rest and not rest.endswith(b"\n"):
            rest = as_bytes(stream.readline(CHUNK_BYTES))
