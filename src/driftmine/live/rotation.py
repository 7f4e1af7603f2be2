"""Finding the files that a log has been rotated to, and remembering which of them were read.

Rotation renames, copies and compresses files, so a name does not identify one. A file is
identified by its `Fingerprint`, a digest of the first bytes of its text.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pyarrow as pa

from driftmine.read.files import unpacked

HEAD_BYTES = 4096

_COMPRESSED = r"\.(?:gz|zst|bz2)"
_DATE = r"\d{4}[-_.]?\d\d[\d._T-]*\d"


class Fingerprint(NamedTuple):
    """The length and digest of the first bytes of a file's text, and the file's inode."""

    length: int
    digest: str
    inode: int

    @classmethod
    def of(cls, head: bytes, inode: int) -> "Fingerprint":
        return cls(len(head), sha256(head).hexdigest()[:16], inode)

    def starts(self, head: bytes) -> bool:
        """Whether a text starts with the bytes that this fingerprint was taken from."""
        return Fingerprint.of(head[: self.length], self.inode) == self


@dataclass(frozen=True, eq=False)
class RotatedFile:
    """A rotated file, with the first bytes of its text."""

    path: Path
    status: os.stat_result
    head: bytes

    @property
    def is_compressed(self) -> bool:
        return re.fullmatch(_COMPRESSED, self.path.suffix) is not None

    @property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint.of(self.head, self.status.st_ino)

    def open(self) -> BinaryIO:
        """Open its text for random access. A compressed file is unpacked to a temporary one."""
        file = self.path.open("rb")
        if not os.path.samestat(os.fstat(file.fileno()), self.status):
            file.close()
            raise FileNotFoundError(f"{self.path} has been rotated again")
        if not self.is_compressed:
            return file
        with file:
            text = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
            shutil.copyfileobj(unpacked(file), text)
        text.flush()
        return text


class Rotation:
    """The rotated files of one log.

    They are looked for beside the log, beside the target of its symbolic link, and one folder
    further down, which is where logrotate's `olddir` usually points. The rotated forms of
    `app.log` are `app.log.1`, `app.1.log`, `app.log-20250131` and `app-2025-01-31.log`, each
    possibly compressed.
    """

    def __init__(self, path: Path) -> None:
        self.read: list[Fingerprint] = []  # files that were read, or were there before we began
        self.opened_at = path.resolve()  # where the path led when it was last opened
        self.moved_to = self.opened_at  # where an open file was last found after a rotation
        self._path = path
        self._heads: dict[tuple[int, int, int], bytes] = {}  # by inode, time and size

    def files(self) -> list[RotatedFile]:
        """The rotated files that hold any text, oldest first."""
        while True:
            with suppress(FileNotFoundError):  # it was renamed while we looked, so look again
                files = [file for path in self._paths() if (file := self._describe(path)).head]
                break
        self._heads = {_version(file.status): file.head for file in files}
        files.sort(key=lambda file: (file.status.st_mtime_ns, -_number(file.path.name)))
        # A date in the name is better evidence than the time, which compression may have changed.
        dated = iter(sorted(filter(_date, files), key=_date))
        return [next(dated) if _date(file) else file for file in files]

    def among(self, files: Sequence[Path]) -> list[Path]:
        """Those of some files that have the name and the folder of a rotation of this log."""
        names, target = self._names(), self._path.resolve()
        alike = [file for file in files if names.fullmatch(file.name) and not file.is_symlink()]
        folders = self._folders() if alike else []
        return [f for f in alike if f.parent.resolve() in folders and f.resolve() != target]

    def unread(self) -> list[RotatedFile]:
        """The rotated files that have not been marked as read, oldest first."""
        files = self.files()
        read = self._already_read(files)
        return [file for file in files if file not in read]

    def mark_read(self, fingerprints: Iterable[Fingerprint]) -> None:
        """Add these to the files that were read, and forget those that no longer exist."""
        still_there = [file.fingerprint for file in self._already_read(self.files())]
        self.read = [*still_there, *fingerprints]

    def renamed(self, inode: int) -> Iterator[Path]:
        """The files of any name that have this inode, in the folders that are searched."""
        for folder in self._folders():
            for entry in _entries(folder):
                if entry.inode() == inode and entry.is_file():
                    yield Path(entry.path)

    def _already_read(self, files: list[RotatedFile]) -> set[RotatedFile]:
        """Return those of the files that match the fingerprint of a file that was read.

        Two short files may well start alike, so a short fingerprint stands for one file only.
        """
        found: set[RotatedFile] = set()
        for known in self.read:
            alike = [file for file in files if file not in found and known.starts(file.head)]
            if known.length < HEAD_BYTES:
                renamed = [file for file in alike if file.status.st_ino == known.inode]
                alike = (renamed or [file for file in alike if len(file.head) == known.length])[:1]
            found.update(alike)
        return found

    def _folders(self) -> list[Path]:
        """Return the folders in which to look for rotated files.

        A subfolder that has a log of the same name belongs to that log, and is left out.
        """
        target = self._path.resolve()
        beside = {self._path.parent.resolve(), target.parent}
        beside |= {self.opened_at.parent, self.moved_to.parent}
        below = {Path(e.path) for folder in beside for e in _entries(folder) if e.is_dir()}
        others = {folder for folder in below if os.path.lexists(folder / target.name)}
        return sorted(beside | (below - others))

    def _names(self) -> re.Pattern[str]:
        """The rotated forms of the log's name."""
        target = self._path.resolve()
        forms = [_rotated_names(path) for path in {self._path, target, self.opened_at}]
        if self._path.is_symlink():
            forms.append(_names_like(self.opened_at, rf"{_DATE}|^\d+(?=\.)"))  # as in `0.log`
        elif self.moved_to.name != target.name:
            forms.append(_names_like(self.moved_to, rf"{_DATE}|\d+(?=\D*$)"))
        return re.compile(f"(?:{'|'.join(forms)})(?:{_COMPRESSED})?")

    def _paths(self) -> list[Path]:
        """Return the files that have such names.

        A compressed file is left out while its original exists, as it may be incomplete.
        """
        names = self._names()
        found = {
            Path(entry.path)
            for folder in self._folders()
            for entry in _entries(folder)
            if names.fullmatch(entry.name) and entry.is_file(follow_symlinks=False)
        } - {self._path.resolve()}
        partial = {path for path in found if re.fullmatch(_COMPRESSED, path.suffix)}
        return sorted(found - {path for path in partial if path.with_suffix("") in found})

    def _describe(self, path: Path) -> RotatedFile:
        """Read a file's status and first bytes. One that is unreadable or damaged has no bytes."""
        status = path.stat()
        if (head := self._heads.get(_version(status))) is None:
            try:
                with path.open("rb") as file:
                    text = unpacked(file)
                    head = text.read(HEAD_BYTES) if text is not file else head_of(file)
            except FileNotFoundError:
                raise
            except (OSError, pa.ArrowException):
                head = b""
        return RotatedFile(path, status, head)


def text_start(file: BinaryIO) -> int:
    """The offset of the first byte that is not NUL, or else the length of the file.

    After `copytruncate`, a writer that does not append goes on at its old offset, which leaves a
    hole of NUL bytes at the start of the file.
    """
    offset = 0
    with suppress(OSError):  # an empty file has no data to seek
        offset = os.lseek(file.fileno(), 0, os.SEEK_DATA)
    while block := os.pread(file.fileno(), 2**16, offset):
        text = block.lstrip(b"\0")
        offset += len(block) - len(text)
        if text:
            break
    return offset


def head_of(file: BinaryIO) -> bytes:
    """The first bytes of an uncompressed file's text."""
    return os.pread(file.fileno(), HEAD_BYTES, text_start(file))


def _rotated_names(log: Path) -> str:
    """A pattern for the names that this file may be rotated to."""
    stem, suffix = re.escape(log.stem), re.escape(log.suffix)
    return rf"{stem}{suffix}[._-][\d._T-]*\d|{stem}(?:\.\d+|[._-]{_DATE}){suffix}"


def _names_like(file: Path, changing: str) -> str:
    """A pattern for the names that differ from this file's only in the digits that may change."""
    return r"\d[\d._T-]*".join(map(re.escape, re.split(changing, file.name)))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []


def _version(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_mtime_ns, status.st_size


def _date(file: RotatedFile) -> list[int]:
    """The numbers of the date in a file's name, if it has one."""
    dates = re.findall(_DATE, file.path.name)
    return [int(number) for number in re.findall(r"\d+", dates[-1])] if dates else []


def _number(name: str) -> int:
    """The last number in a file's name. Of two files written at once, the higher is the older."""
    numbers = re.findall(r"\d+", re.sub(f"{_COMPRESSED}$", "", name))
    return int(numbers[-1]) if numbers else 0
