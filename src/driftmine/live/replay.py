"""Reading a file that cannot be followed: compressed, in UTF-16, or with lone CRs as line ends."""

import io
import zlib
from hashlib import sha256
from pathlib import Path
from typing import Any

from driftmine.core.errors import quote
from driftmine.history.ledger import ConsumedBytes
from driftmine.live.source import Lines, LineSource, Recogniser
from driftmine.read import formats
from driftmine.read.files import open_decompressed, plain_read_errors, prefix, unpacked
from driftmine.read.text import chunks

_HEAD = 4096  # bytes of text by which such a file is known


class ReplayedFile(LineSource):
    """Reads a file once, to its end.

    A position is a number of bytes of its text in UTF-8, with their checksum. That tells the file
    from another that starts alike, such as a corrected export.
    """

    path: Path

    def __init__(self, path: Path) -> None:
        self.name, self.format, self.path = quote(path, 200), formats.by_name(path), path
        self._file: io.BufferedReader = unpacked(path.open("rb"))
        with plain_read_errors(self.name):
            self._chunks = chunks(self._file, self._file.peek())
        self._coming, self._offset, self._checksum = self._next(), 0, 0
        self.key = sha256(self._coming[:_HEAD]).hexdigest()
        self._content: ConsumedBytes | None = None  # all of the file's

    @property
    def position(self) -> list[int]:
        return [self._offset, self._checksum]

    @property
    def pending_files(self) -> list[Path]:
        return [] if self.ended else [self.path]

    def start(self, position: Any) -> None:
        if isinstance(position, list):  # older stores have no checksum
            position, checksum = position
            if self._checksum_until(position) != checksum:
                position, self.replacements = None, 1
        self._skip_to(position or 0)

    def read(self) -> list[Lines]:
        if self.recognise and self._content is None:
            start = b"" if self._offset else self._coming
            self._skip_to(self._text_consumed(self.recognise))
            if header := start[: self._offset]:
                self.behind = True
                return [Lines(header, self.name, 1, top=True, skipped=True)]
        data, top = self._coming, self._offset == 0
        self._coming = self._next()
        self._advance(data)
        self.behind, self.ended = bool(self._coming), not self._coming
        if consumed := self._content and self._content.copy():
            consumed.partial = not self.ended
        return [Lines(data, self.name, 1 if top else None, top, consumed=consumed)] if data else []

    def close(self) -> None:
        self._file.close()

    def _next(self) -> bytes:
        with plain_read_errors(self.name):
            return next(self._chunks, b"")

    def _skip_to(self, offset: int) -> None:
        while self._coming and (left := offset - self._offset) > 0:
            self._advance(self._coming[:left])
            self._coming = self._coming[left:] or self._next()

    def _advance(self, text: bytes) -> None:
        self._offset += len(text)
        self._checksum = zlib.crc32(text, self._checksum)

    def _checksum_until(self, offset: int) -> int:
        """The checksum of so many bytes of its text."""
        checksum = 0
        with plain_read_errors(self.name), unpacked(self.path.open("rb")) as file:
            for text in chunks(file, file.peek()):
                checksum, offset = zlib.crc32(text[:offset], checksum), offset - len(text)
                if offset <= 0:
                    break
        return checksum

    def _text_consumed(self, recognise: Recogniser) -> int:
        """How many bytes of its text the store has consumed, under whatever name."""
        self._content = content = recognise(self.path, self.name)
        with plain_read_errors(self.name), open_decompressed(self.path) as file:
            start = prefix(file, content.length)
            length = sum(map(len, chunks(start, start.peek())))
            content.read_to(file)
        return length
