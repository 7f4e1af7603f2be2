"""A file that cannot be followed, being compressed, in UTF-16 or with lone CRs as line ends."""

import io
from hashlib import sha256
from pathlib import Path
from typing import Any

import pyarrow as pa

from driftmine.core.errors import DriftmineError, quote
from driftmine.live.source import Lines, Source
from driftmine.read import formats
from driftmine.read.text import chunks

_HEAD = 4096  # bytes of text by which such a file is known


class ReplayedFile(Source):
    """A position is a number of bytes of its text, which a later run reads past."""

    def __init__(self, path: Path, text: io.BufferedReader) -> None:
        self.name, self.format = quote(path, 200), formats.by_name(path)
        self._text, self._chunks = text, chunks(text, text.peek())
        self._coming, self._offset = self._next(), 0
        self.key = sha256(self._coming[:_HEAD]).hexdigest()

    @property
    def position(self) -> int:
        return self._offset

    def start(self, position: Any) -> None:
        while self._coming and self._offset < (position or 0):
            passed = min(position - self._offset, len(self._coming))
            self._coming = self._coming[passed:] or self._next()
            self._offset += passed

    def read(self) -> list[Lines]:
        data, top = self._coming, self._offset == 0
        self._coming = self._next()
        self._offset += len(data)
        self.behind, self.ended = bool(self._coming), not self._coming
        return [Lines(data, self.name, 1 if top else None, top)] if data else []

    def close(self) -> None:
        self._text.close()

    def _next(self) -> bytes:
        try:
            return next(self._chunks, b"")
        except (OSError, UnicodeError, pa.ArrowException) as error:
            raise DriftmineError(f"Cannot read {self.name}: {error}.") from None
