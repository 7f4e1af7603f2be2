"""The SQLite file: a `head` row of JSON and a table of `parts`, each with its checksum.

Only SQLite may open the file. Closing any other descriptor of it would drop SQLite's locks.
"""

import json
import os
import sqlite3
import weakref
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from driftmine.core.errors import DriftmineError, quote
from driftmine.store.lock import WriterLock
from driftmine.store.parts import Contents, Part, decode, encode

StorePath = str | os.PathLike[str]

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"drft")

_CHUNK = 2**26  # a part is cut into blobs of this size; SQLite refuses one of a gigabyte
_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
    "CREATE TABLE head (kind TEXT, revision INTEGER, checksum INTEGER, json BLOB)",
    "CREATE TABLE parts (name TEXT, place INTEGER, checksum INTEGER, arrow BLOB,"
    " PRIMARY KEY (name, place))",
)
_SECOND_WRITER = "is being written by another process or object; a store has one writer at a time"
_DAMAGED = "is damaged; restore it from a copy"
_FOREIGN = "is not a driftmine store"
_PROBLEMS = {
    sqlite3.SQLITE_BUSY: _SECOND_WRITER,
    sqlite3.SQLITE_NOTADB: f"{_FOREIGN}, or is damaged",
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full. It still holds every earlier update",
    sqlite3.SQLITE_IOERR: "could not be read or written. Is the disk full? It is as it was",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened; check that its folder exists and may be written",
    sqlite3.SQLITE_READONLY: "is read-only",
}

_writers: "weakref.WeakValueDictionary[Path, StoreFile]" = weakref.WeakValueDictionary()


def kind_of(path: StorePath) -> str | None:
    """Whether a file holds a "history" or a "window"; `None` if it is not a store."""
    if not os.path.isfile(path):  # noqa: PTH113 (unlike Path, it takes any text)
        return None
    try:
        with closing(_connect(Path(path), "rw")) as connection:
            if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                return None
    except sqlite3.Error as error:
        if error.sqlite_errorcode in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN):
            return None
    with closing(StoreFile(path, create=False)) as file:
        return file.kind


class StoreFile:
    """An open store. Its `kind` is `None` until its first commit."""

    def __init__(self, path: StorePath, *, create: bool) -> None:
        self.path = Path(path).expanduser()
        if not create and not self.path.exists():
            raise self.problem("does not exist")
        self._real_path = self.path.resolve()
        self._lock = WriterLock(self._real_path)
        with self._explained():
            self._db = _connect(self.path, "rwc" if create else "rw")
        self.close = weakref.finalize(self, _close, self._db, self._lock)
        try:
            with self._transaction("DEFERRED"):
                self.kind = self._checked_kind()
                self._opened_at = self.seen = self._revision()
            if self.kind is None and not create:
                raise self.problem(_FOREIGN)
        except BaseException:
            self.close()
            raise

    def problem(self, what: str) -> DriftmineError:
        """An error about this file."""
        return DriftmineError(f"{quote(self.path, 300)} {what}.")

    def changed(self) -> bool:
        """Whether it holds something else than what was last read or written here."""
        with self._explained():
            return self._revision() != self.seen

    def forget(self) -> None:
        """Make `changed` true until the next read."""
        self.seen = -1

    @contextmanager
    def reading(self) -> Iterator[Contents]:
        """The last commit, whose parts can be loaded inside the block whatever a writer does."""
        with self._transaction("DEFERRED"):
            head = json.loads(self._verified("SELECT checksum, json FROM head"))
            parts = {name: partial(self._part, name, size) for name, size in head["parts"].items()}
            yield Contents(head["state"], parts)
            self.seen = self._revision()

    def become_writer(self) -> None:
        """Take the lock. Within a process it passes to an object opened since the last commit."""
        if self._lock.held:
            return
        earlier = _writers.get(self._real_path)
        if earlier is not None and earlier.seen == self._opened_at:
            earlier._lock.release()
        with self._explained():
            self._lock.acquire()
            self._db.execute("PRAGMA synchronous = FULL")
            self._db.execute("PRAGMA wal_autocheckpoint = 1")  # so the file alone is up to date
            self._db.execute(f"PRAGMA journal_size_limit = {2**20}")
            if self._revision() == 0:
                self._db.execute("PRAGMA auto_vacuum = FULL")
            self._db.execute("PRAGMA journal_mode = WAL")
        _writers[self._real_path] = self

    def stop_writing(self) -> None:
        """Let another writer in."""
        self._lock.release()

    def commit(self, kind: str, contents: Contents) -> None:
        """Make the file hold `contents`, or leave it as it was. Needs `become_writer`."""
        with self._transaction("IMMEDIATE"):
            if self._revision() != self.seen:
                raise self.problem(_SECOND_WRITER)
            old: dict[str, int] = {}
            if self.seen == 0:
                for statement in _SCHEMA:
                    self._db.execute(statement)
            else:
                old = json.loads(self._verified("SELECT checksum, json FROM head"))["parts"]
            gone = [(name,) for name in old if name not in contents.parts]
            self._db.executemany("DELETE FROM parts WHERE name = ?", gone)
            sizes = {
                name: old.get(name) or self._put(name, part())
                for name, part in contents.parts.items()
            }
            head = json.dumps({"state": contents.state, "parts": sizes}).encode()
            self._db.execute("DELETE FROM head")
            row = (kind, self.seen + 1, zlib.crc32(head), head)
            self._db.execute("INSERT INTO head VALUES (?, ?, ?, ?)", row)
        self.kind, self.seen = kind, self.seen + 1

    def _put(self, name: str, part: Part) -> int:
        data = memoryview(encode(part))
        for place in range(0, len(data), _CHUNK):
            chunk = data[place : place + _CHUNK]
            row = (name, place, zlib.crc32(chunk), chunk)
            self._db.execute("INSERT INTO parts VALUES (?, ?, ?, ?)", row)
        return len(data)

    def _part(self, name: str, size: int) -> Part:
        select = "SELECT checksum, arrow FROM parts WHERE name = ? AND place = ?"
        return decode(b"".join(self._verified(select, name, at) for at in range(0, size, _CHUNK)))

    def _verified(self, select: str, *values: Any) -> bytes:
        checksum, data = self._db.execute(select, values).fetchone() or (None, None)
        if not isinstance(data, bytes) or zlib.crc32(data) != checksum:
            raise self.problem(_DAMAGED)
        return data

    def _number(self, select: str) -> int:
        (number,) = self._db.execute(select).fetchone() or (None,)
        if not isinstance(number, int):
            raise self.problem(_DAMAGED)
        return number

    def _revision(self) -> int:
        blank = self._number("PRAGMA application_id") == 0
        return 0 if blank else self._number("SELECT revision FROM head")

    def _checked_kind(self) -> str | None:
        application = self._number("PRAGMA application_id")
        if application == 0 and self._number("SELECT count(*) FROM sqlite_master") == 0:
            return None
        if application != APPLICATION_ID:
            raise self.problem(_FOREIGN)
        if (version := self._number("PRAGMA user_version")) > FORMAT:
            raise self.problem(
                f"has format {version}, which is newer than this driftmine reads ({FORMAT}); "
                "upgrade driftmine"
            )
        (kind,) = self._db.execute("SELECT kind FROM head").fetchone() or (None,)
        if not isinstance(kind, str):
            raise self.problem(_DAMAGED)
        return kind

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[None]:
        with self._explained(), self._db:
            self._db.execute(f"BEGIN {mode}")
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite may quote damaged bytes
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            raise self.problem(_PROBLEMS.get(code, _DAMAGED)) from error


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    """In a folder that may not be written, SQLite reads a finished store only as immutable."""
    path = path.resolve()
    frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    address = path.as_uri() + ("?mode=ro&immutable=1" if frozen else f"?mode={mode}")
    return sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)


def _close(connection: sqlite3.Connection, lock: WriterLock) -> None:
    connection.close()
    lock.release()
