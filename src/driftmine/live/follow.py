"""Following a log file while it grows, is rotated, or is truncated."""

import os
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from driftmine.core.errors import quote, warn
from driftmine.history.ledger import ConsumedBytes
from driftmine.live.rotation import (
    HEAD_BYTES,
    Fingerprint,
    RotatedFile,
    Rotation,
    head_of,
    text_start,
)
from driftmine.live.source import Lines, LineSource, Recogniser
from driftmine.read import formats
from driftmine.read.text import CHUNK_BYTES

RECENT_ROTATIONS = 3  # the rotated files among which a first run looks for what a store has

_TAIL_BYTES = 4096
_HEADER_BYTES = 2**16  # enough to hold any header


class FollowedFile(LineSource):
    """Reads the whole lines of a log, and finishes each rotated file before it starts the next.

    A position is an offset with a digest of the bytes just before it. The digest finds the file
    again under any name, and shows when a file has been truncated and written anew.

    Without `follow`, the source ends where the file does. A last line with no newline then counts,
    unless a later run will `resume` and may find that line longer.
    """

    path: Path

    def __init__(self, path: Path, *, follow: bool, latest: bool, resume: bool) -> None:
        self.name, self.key = quote(path, 200), str(path.parent.resolve() / path.name)
        self.format = formats.by_name(path)
        self.path, self._follow, self._latest, self._resume = path, follow, latest, resume
        self._rotation = Rotation(path)
        self._file: BinaryIO = path.open("rb")
        self._offset = 0
        self._head = self._tail = b""  # the first and the last bytes read from this file
        self._header: Lines | None = None  # of a file whose first lines are passed over
        self._origin = self.name  # what messages call the lines, whose numbers may not start at 1
        self._content: ConsumedBytes | None = None  # of this file, once it has been recognised

    @property
    def position(self) -> dict[str, Any]:
        return {
            "offset": self._offset,
            "digest": sha256(self._tail).hexdigest(),
            "inode": self._status.st_ino,
            "head": Fingerprint.of(self._head, self._status.st_ino),
            "paths": [str(self._rotation.opened_at), str(self._rotation.moved_to)],
            "rotated": self._rotation.read,
        }

    @property
    def pending_files(self) -> list[Path]:
        if self._is_current():
            has_more = self._offset < self._status.st_size
            return [self.path] if has_more and not (self._latest and self._header) else []
        unread, later = self._rotation.unread(), self._later_files(report=False)
        own = self._own_files(unread)[:1]
        return [*(file.path for file in own + later), *filter(Path.is_file, [self.path])]

    def start(self, position: Any) -> None:
        rotation = self._rotation
        if position is None:
            old = rotation.files()
            rotation.mark_read(file.fingerprint for file in old[: self._first_to_finish(old)])
            if missed := self._missed_file(head_of(self._file)):
                self._open(missed)
            elif self._latest:
                start = max(self._status.st_size - CHUNK_BYTES, 0)
                self._skip_to(start + self._bytes(start, CHUNK_BYTES).rfind(b"\n") + 1)
        elif "rotated" in position:
            rotation.read = [Fingerprint(*known) for known in position["rotated"]]
            rotation.opened_at, rotation.moved_to = map(Path, position["paths"])
            self._return_to(position)
        else:  # format 1 did not record the rotated files, but it had read all the older ones
            self._return_to(position)
            unread = [] if self._is_current() else [f.path for f in self._later_files(report=False)]
            rotation.mark_read(f.fingerprint for f in rotation.files() if f.path not in unread)

    def read(self) -> list[Lines]:
        if self.recognise and (self._content is None or self._has_finished_half_line()):
            self._pass_over_consumed(self.recognise)
        if header := self._header:
            self._header = None
            return [header]
        self.behind = True
        is_finished = self._is_finished()  # asked first, so that no line can follow the last read
        start = self._offset or text_start(self._file)
        block = self._bytes(start, CHUNK_BYTES)
        if _tail_of(self._file, self._offset) != self._tail:
            self._return_to(self.position)
            return []
        if not self._offset and self._is_current() and (missed := self._missed_file(block)):
            self._open(missed)
            return []
        is_last = len(block) < CHUNK_BYTES
        is_whole = is_last and (is_finished or not (self._follow or self._resume))
        if length := len(block) if is_whole else block.rfind(b"\n") + 1:
            self.behind = is_finished or not is_last
            return [self._take(block[:length], start + length)]
        if not is_last and (long_line := self._long_line(block, start)):
            return [long_line]
        if is_finished:
            self._move_on()
            return []
        self.behind, self.ended = False, not self._follow
        if block and self.ended:
            warn(f"The last line of {self.name} has no end yet, so it is left for the next run.")
        return []

    def close(self) -> None:
        self._file.close()

    @property
    def _status(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def _bytes(self, start: int, count: int) -> bytes:
        return os.pread(self._file.fileno(), count, start)

    def _take(self, data: bytes, end: int) -> Lines:
        """Advance to the offset `end`, just after these lines."""
        top = not self._offset
        if top and end > len(data):  # the tail reaches back into leading NUL bytes
            self._tail = _tail_of(self._file, end - len(data))
        self._offset = end
        self._head += data[: HEAD_BYTES - len(self._head)]
        self._tail = (self._tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        if content := self._content:
            is_mid_line = content.mid_line
            if content.length + len(data) == end:
                content.extend(data)
            self._hash_until(content, end)
            if is_mid_line:  # an update has taken the start of this line as a row
                data = data.partition(b"\n")[2]
        consumed = content.copy() if content else None
        return Lines(data, self._origin, 1 if top else None, top, consumed=consumed)

    def _has_finished_half_line(self) -> bool:
        """Whether the consumed bytes end inside a line, of which the rest has now been written."""
        if self._content is None or not self._content.mid_line:
            return False
        rest, newline, _ = self._bytes(self._offset, _HEADER_BYTES).partition(b"\n")
        return bool(newline and rest.strip())

    def _hash_until(self, content: ConsumedBytes, end: int) -> None:
        while data := self._bytes(content.length, min(end - content.length, CHUNK_BYTES)):
            content.extend(data)

    def _first_to_finish(self, rotated: list[RotatedFile]) -> int:
        """Where a first run starts among the rotated files. Normally that is after all of them.

        But if an update read the log before it was rotated, the run goes on from there.
        """
        if self.recognise and not (self._latest or self.recognise(self.path, self.name).length):
            for number in reversed(range(len(rotated))[-RECENT_ROTATIONS:]):
                if self.recognise(path := rotated[number].path, quote(path, 200)).length:
                    return number
        return len(rotated)

    def _pass_over_consumed(self, recognise: Recogniser) -> None:
        """Go past the bytes that the store has consumed of this file, under whatever name."""
        status, content = self._status, ConsumedBytes()
        content.partial = self._offset > 0  # unless the file is found
        nameless = Path(f"/dev/fd/{self._file.fileno()}")  # a file that is unpacked or deleted
        for path in [self.path, *self._rotation.renamed(status.st_ino), nameless]:
            with suppress(OSError):  # it has been rotated again
                if os.path.samestat(path.stat(), status):
                    content = recognise(path, self.name, self._offset)
                    break
        if content.length > self._offset:
            self._skip_to(content.length)
        elif content.length < self._offset:
            self._hash_until(content, self._offset)
        self._content = content

    def _long_line(self, block: bytes, start: int) -> Lines | None:
        """A line that is longer than a chunk, without its middle; `None` while it has no end."""
        offset = start + len(block)
        while more := self._bytes(offset, CHUNK_BYTES):
            if length := more.find(b"\n") + 1:
                return self._take(block + _tail_of(self._file, offset + length), offset + length)
            offset += len(more)
        return None

    def _skip_to(self, offset: int) -> None:
        """Pass over the lines before an offset. The top is still passed on, for its header."""
        self._seek(self._file, offset)
        start = text_start(self._file)
        if top := self._bytes(start, min(max(offset - start, 0), _HEADER_BYTES)):
            whole = top[: top.rfind(b"\n") + 1]
            self._header = Lines(whole, self.name, 1, top=True, skipped=True)
            self._origin = f"what was added to {self.name}"

    def _seek(self, file: BinaryIO, offset: int) -> None:
        """Go on from this offset of this file."""
        if file is not self._file:
            self._file.close()
        self._file, self._offset, self._tail = file, offset, _tail_of(file, offset)
        if not offset:
            self._content, self._origin = None, self.name
        self._head = head_of(file)[: max(offset - text_start(file), 0)]

    def _open(self, rotated: RotatedFile | None) -> None:
        """Start on a rotated file, or with `None` on the current one."""
        with suppress(FileNotFoundError):  # it has just been rotated; the next read tries again
            try:
                self._seek(rotated.open() if rotated else self.path.open("rb"), 0)
            except pa.ArrowException as error:
                assert rotated is not None
                self.report_gap(f"{quote(rotated.path, 200)} cannot be unpacked: {error}.")
                self._rotation.mark_read([rotated.fingerprint])
            if rotated is None:
                self._rotation.opened_at = self.path.resolve()

    def _is_current(self) -> bool:
        """Whether the open file is the one that the path names now."""
        try:
            return os.path.samestat(self.path.stat(), self._status)
        except OSError:
            return False

    def _is_finished(self) -> bool:
        """Whether the open file has been rotated, and its writer has moved on to another."""
        if self._is_current():
            return False
        with suppress(OSError):  # Linux can tell where an open file has been moved to
            self._rotation.moved_to = Path(f"/proc/self/fd/{self._file.fileno()}").resolve(True)
        with suppress(OSError):
            if self.path.stat().st_size:
                return True
        return bool(self._later_files(report=False))

    def _own_files(self, files: list[RotatedFile]) -> list[RotatedFile]:
        """The open file among some rotated ones, or else those that are copies of it."""
        own = Fingerprint.of(head_of(self._file), self._status.st_ino)
        same = [file for file in files if os.path.samestat(file.status, self._status)]
        return same or [file for file in files if own.length and own.starts(file.head)]

    def _later_files(self, *, report: bool) -> list[RotatedFile]:
        """The unread rotated files that were written after the open one."""
        unread, status = self._rotation.unread(), self._status
        if same := self._own_files(unread):
            return unread[unread.index(same[0]) + 1 :]
        later = [file for file in unread if file.status.st_mtime_ns >= status.st_mtime_ns]
        if report and later and not status.st_nlink:
            self.report_gap(
                f"{self.name} was rotated more often than its old files are kept, so files "
                f"before {quote(later[0].path, 200)} may have been removed unread."
            )
        return later

    def _move_on(self) -> None:
        """Go from a finished file to the next one."""
        finished, later = self._file, self._later_files(report=True)
        own = Fingerprint.of(head_of(finished), self._status.st_ino)
        coming = {file.fingerprint for file in later}
        older = [f.fingerprint for f in self._rotation.unread() if f.fingerprint not in coming]
        is_deleted = not self._status.st_nlink
        self._open(later[0] if later else None)
        if self._file is not finished:
            is_listed = any(known[:2] == own[:2] for known in older)
            if is_deleted and not (is_listed or later):
                self._note_replacement()
            self._rotation.mark_read(older if is_listed or not own.length else [*older, own])

    def _note_replacement(self) -> None:
        """Count a replacement. The old file has no backlog, so its last record is complete."""
        self.replacements += 1
        self.behind = False

    def _missed_file(self, block: bytes) -> RotatedFile | None:
        """The oldest file that was rotated away before anything was read from the current one.

        A copy of the current file is not one: `copytruncate` has yet to truncate its original.
        """
        return next((f for f in self._rotation.unread() if not block.startswith(f.head)), None)

    def _return_to(self, position: Mapping[str, Any]) -> None:
        """Find a position in the file itself, or in what it was renamed, copied or packed to."""
        offset = position["offset"]
        if not offset:
            if missed := self._missed_file(head_of(self._file)):
                self._open(missed)
            return
        head = Fingerprint(*position["head"]) if "head" in position else Fingerprint.of(b"", 0)
        unread = self._rotation.unread()
        copies = [
            file for file in unread if head.starts(file.head) or self._head.startswith(file.head)
        ]
        paths = [*self._rotation.renamed(position["inode"]), self.path]
        candidates: list[Path | RotatedFile] = [*paths, *copies]
        for candidate in candidates:
            with suppress(OSError, pa.ArrowException):
                file = candidate.open("rb") if isinstance(candidate, Path) else candidate.open()
                digest = sha256(_tail_of(file, offset)).hexdigest()
                if digest == position["digest"] and head.starts(head_of(file)):
                    self._seek(file, offset)
                    return
                file.close()
        if head.length and copies:  # we read on between the copy and the truncation
            self._rotation.mark_read([copies[0].fingerprint])
        else:
            self._note_replacement()
            self.report_gap(
                f"{self.name} was truncated or replaced, and no rotated copy of it was found. Any "
                f"lines that it had after byte {offset:,} are lost. It is now read from its start."
            )
        self._seek(self._file, 0)


class RotatedLog(FollowedFile):
    """Reads, to its end, a rotated file that is named beside its log, as by `app.log*`.

    Its name will pass to the next rotated file, which is for the log's own source to read. So its
    position is kept under its inode and its first bytes, and it never moves on to another file.
    """

    def __init__(self, path: Path, *, latest: bool) -> None:
        super().__init__(path, follow=False, latest=latest, resume=False)
        self.key = f"rotated {self._status.st_ino} {sha256(head_of(self._file)).hexdigest()}"

    def _is_current(self) -> bool:
        """Whatever happens to its name, the open file is the one that this source stands for."""
        return True


def _tail_of(file: BinaryIO, offset: int) -> bytes:
    """The bytes just before an offset."""
    return os.pread(file.fileno(), min(offset, _TAIL_BYTES), max(offset - _TAIL_BYTES, 0))
