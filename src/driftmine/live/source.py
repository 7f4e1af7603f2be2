"""The interface of a source of lines: a file, a pipe or a Kafka topic."""

import io
import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from driftmine.core.errors import DriftmineError, LostDataWarning, warn
from driftmine.history.ledger import ConsumedBytes
from driftmine.read.files import unpacked
from driftmine.read.formats import by_signature

POLL_SECONDS = 0.1  # how long to wait for lines that are not there yet


class Lines(NamedTuple):
    """Whole lines, and where they come from."""

    data: bytes
    origin: str  # what messages call that place
    first: int | None = None  # the number of the first line, unless they follow the last ones
    top: bool = False  # whether they start a file, and so may hold a header
    lane: int = 0  # a part of the source within which times more or less ascend: a partition
    skipped: bool = False  # whether only that header is wanted of them
    consumed: ConsumedBytes | None = None  # their file's bytes up to their end, for a history


class Recogniser(Protocol):
    """Finds the bytes of a file that a store has consumed.

    A source that goes on from an `offset` beyond those says so. The result is then marked `partial`
    if rows lie in between.
    """

    def __call__(self, path: Path, name: str, offset: int = 0) -> ConsumedBytes: ...


class LineSource(ABC):
    """Lines as they arrive. `position` is always just past those that `read` has returned."""

    name: str  # what messages call it
    key: str | None = None  # under which a store keeps its position, if it can be resumed
    path: Path | None = None  # of a regular file, as it was named
    format: str | None = None  # the format that its name suggests
    is_text = True  # whether a record may run on from one read into the next
    ended = False
    behind = False  # whether more lines are known to be waiting
    bad_rows = 0  # messages that were skipped because they are not text
    gaps = 0  # how often data was gone before it could be read
    lost_rows = 0  # how many rows those gaps held, as far as that is known
    replacements = 0  # how often another file has taken the place of one that was not rotated
    recognise: Recogniser | None = None  # where a store records the bytes that it has consumed

    @abstractmethod
    def read(self) -> list[Lines]:
        """The next lines, if there are any. It waits for them for `POLL_SECONDS` at most."""

    @abstractmethod
    def close(self) -> None:
        """Release the file or the connection."""

    @property
    def position(self) -> Any:
        """A JSON value from which `start` can resume."""
        return None

    @property
    def lanes(self) -> dict[int, bool]:
        """The number of each lane, and whether more of its lines are known to be waiting."""
        return {0: self.behind}

    @property
    def pending_files(self) -> list[Path]:
        """The files that it has yet to read, or to finish, oldest first."""
        return []

    def start(self, position: Any) -> None:  # noqa: B027 (a pipe starts where it is)
        """Go to a stored position, or with `None` to the first one."""

    def pause(self, lanes: set[int]) -> None:  # noqa: B027 (most have one lane)
        """Stop fetching these lanes for now, and resume all the others."""

    def report_gap(self, message: str, rows: int = 0) -> None:
        """Say and count that data is gone."""
        self.gaps += 1
        self.lost_rows += rows
        warn(message, LostDataWarning)


def check_is_text(head: bytes, name: str) -> None:
    """Refuse a source whose first bytes show a binary format."""
    if format := by_signature(head):
        raise DriftmineError(f"Cannot watch {name}: it is {format.name}, and not lines of text.")


def needs_conversion(head: bytes) -> bool:
    """Whether a source that starts so is compressed, in UTF-16 or UTF-32, or ends lines in CR."""
    if b"\n" not in head and b"\r" in head.rstrip():
        return True
    if head.startswith(bytes(4)):  # the hole that `copytruncate` leaves, and no encoding
        return False
    raw: io.BufferedReader = io.BufferedReader(io.BytesIO(head))
    return unpacked(raw) is not raw or not json.detect_encoding(head).startswith("utf-8")
