"""A file that grows, is rotated, or is truncated.

A position is an offset and a digest of the bytes just before it. So it finds its file again under
any name, and is never taken for a place in a file that has been written anew.
"""

import os
import re
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO

from driftmine.core.errors import quote, warn
from driftmine.live.source import PATIENCE, Lines, Source
from driftmine.read import formats
from driftmine.read.text import CHUNK_BYTES

_TAIL = 4096  # bytes in a digest
_HEAD = 2**16  # bytes that hold any header


class FollowedFile(Source):
    """Reads whole lines only, and finishes a rotated file before it starts on the next.

    Unless it is to `follow`, it ends where the file does. A last line without its end then
    counts, except where a later run will `resume` and may find that line longer.
    """

    def __init__(self, path: Path, *, follow: bool, latest: bool, resume: bool) -> None:
        self.name, self.key = quote(path, 200), str(path.parent.resolve() / path.name)
        self.format = formats.by_name(path)
        self._path, self._follow, self._latest, self._resume = path, follow, latest, resume
        self._file: BinaryIO = path.open("rb", buffering=0)
        self._offset, self._tail = 0, b""
        self._skipped: list[Lines] = []

    @property
    def position(self) -> dict[str, Any]:
        return {"offset": self._offset, "digest": _digest(self._tail), "inode": self._inode}

    def start(self, position: Any) -> None:
        if position is not None:
            self._return_to(position)
        elif self._latest:
            self._skip_to_end()

    def read(self) -> list[Lines]:
        if self._skipped:
            return [self._skipped.pop()]
        successor = self._successor()  # asked first, so that no line can slip in after the read
        block = self._bytes(self._offset, CHUNK_BYTES)
        self.behind = True
        if self._before(self._offset) != self._tail:
            self._return_to(self.position)
            return []
        is_last = len(block) < CHUNK_BYTES
        is_whole = is_last and (successor is not None or not (self._follow or self._resume))
        if end := len(block) if is_whole else block.rfind(b"\n") + 1:
            self.behind = not is_last
            return [self._take(block[:end], end)]
        if not is_last and (long_line := self._long_line(block)):
            return [long_line]
        if successor is not None:
            with suppress(FileNotFoundError):  # it has just been rotated too
                self._go_to(successor.open("rb", buffering=0), 0)
            return []
        self.behind, self.ended = False, not self._follow
        if self._follow:
            time.sleep(PATIENCE)
        elif block:
            warn(f"The last line of {self.name} has no end yet, so it is left for the next run.")
        return []

    def close(self) -> None:
        self._file.close()

    @property
    def _inode(self) -> int:
        return os.fstat(self._file.fileno()).st_ino

    def _bytes(self, start: int, count: int) -> bytes:
        return os.pread(self._file.fileno(), count, start)

    def _before(self, offset: int) -> bytes:
        return _tail_of(self._file, offset)

    def _take(self, data: bytes, length: int) -> Lines:
        top = self._offset == 0
        self._offset += length
        self._tail = (self._tail + data[-_TAIL:])[-_TAIL:]
        return Lines(data, self.name, 1 if top else None, top)

    def _long_line(self, start: bytes) -> Lines | None:
        """A line longer than a chunk, without its middle; `None` while it has no end."""
        place = self._offset + len(start)
        while block := self._bytes(place, CHUNK_BYTES):
            if end := block.find(b"\n") + 1:
                return self._take(start + self._before(place + end), place + end - self._offset)
            place += len(block)
        return None

    def _go_to(self, file: BinaryIO, offset: int) -> None:
        self._file.close()
        self._file, self._offset, self._tail = file, offset, _tail_of(file, offset)

    def _skip_to_end(self) -> None:
        """To just past the last whole line. The top is still passed on, for its header."""
        start = max(os.fstat(self._file.fileno()).st_size - CHUNK_BYTES, 0)
        self._offset = start + self._bytes(start, CHUNK_BYTES).rfind(b"\n") + 1
        self._tail = self._before(self._offset)
        if head := self._bytes(0, min(self._offset, _HEAD)):
            top = head[: head.rfind(b"\n") + 1]
            self._skipped = [Lines(top, self.name, 1, top=True, skipped=True)]
            self.name = f"what was added to {self.name}"

    def _return_to(self, position: dict[str, Any]) -> None:
        """In the file itself, or in what it was renamed or copied to. Else start from the top."""
        statuses = _statuses([self._path, *self._path.parent.glob("*")])
        renamed = [path for path, status in statuses.items() if status.st_ino == position["inode"]]
        for path in [*renamed, self._path, *reversed(self._rotated())]:
            with suppress(OSError):
                file = path.open("rb", buffering=0)
                if _digest(_tail_of(file, position["offset"])) == position["digest"]:
                    self._go_to(file, position["offset"])
                    return
                file.close()
        warn(f"{self.name} was truncated or replaced, and is now read from its start.")
        self._offset, self._tail = 0, b""

    def _successor(self) -> Path | None:
        """The next file, once this one is rotated and its writer has moved on."""
        own, named = os.fstat(self._file.fileno()), _statuses([self._path]).get(self._path)
        if named and os.path.samestat(named, own):
            return None
        for path, status in self._rotated().items():
            if status.st_mtime_ns > own.st_mtime_ns and not os.path.samestat(status, own):
                return path
        return self._path if named and named.st_size else None

    def _rotated(self) -> dict[Path, os.stat_result]:
        """Those like `app.log.1` and `app-2025-01-31.log`, oldest first."""
        stem, suffix, stamp = *map(re.escape, (self._path.stem, self._path.suffix)), r"[\d._T-]*\d"
        names = re.compile(rf"{stem}({suffix}[._-]{stamp}|[._-]\d{{4}}{stamp}{suffix})")
        found = _statuses([p for p in self._path.parent.glob("*") if names.fullmatch(p.name)])
        filled = [(path, status) for path, status in found.items() if status.st_size]
        return dict(sorted(filled, key=lambda pair: pair[1].st_mtime_ns))


def _statuses(paths: list[Path]) -> dict[Path, os.stat_result]:
    """Of those that are still there."""
    found = {}
    for path in paths:
        with suppress(OSError):
            found[path] = path.stat()
    return found


def _tail_of(file: BinaryIO, offset: int) -> bytes:
    return os.pread(file.fileno(), min(offset, _TAIL), max(offset - _TAIL, 0))


def _digest(tail: bytes) -> str:
    return sha256(tail).hexdigest()
