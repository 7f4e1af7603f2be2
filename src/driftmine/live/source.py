"""What a watcher asks of a source of lines."""

import io
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from driftmine.core.errors import DriftmineError
from driftmine.read.files import binary_format, unpacked

PATIENCE = 0.1  # the seconds that a read waits for lines, and then goes on gathering them


class Lines(NamedTuple):
    """Whole lines, and where they come from."""

    data: bytes
    origin: str  # what messages call that place
    first: int | None = None  # the number of the first line, unless they follow the last ones
    top: bool = False  # whether they start a file, and so may hold a header
    lane: int = 0  # the partition; within one, times more or less ascend
    skipped: bool = False  # whether only that header is wanted of them


class Source(ABC):
    """Lines as they arrive. `position` is always just past those that `read` has returned."""

    name: str  # for people
    key: str | None = None  # under which a store keeps its position, if it can be resumed
    format: str | None = None  # what its name says
    is_text = True  # whether a record may run on from one read into the next
    ended = False
    behind = False  # whether more lines are known to be waiting

    @abstractmethod
    def read(self) -> list[Lines]:
        """The next lines, or none after a short wait."""

    @abstractmethod
    def close(self) -> None:
        """Let go of it."""

    @property
    def position(self) -> Any:
        """A JSON value for `start`."""
        return None

    def start(self, position: Any) -> None:  # noqa: B027 (a pipe starts where it is)
        """Go to a stored position, or with `None` to the first one."""

    def stream_time(self, newest: Mapping[int, int], heard: Mapping[int, float]) -> int | None:
        """How far the stream has come, or `None` if that is unknown.

        Each lane that has given rows has its `newest` tick, and when it was last `heard` to.
        """
        return max(newest.values(), default=None)

    def hold_back(self, lanes: set[int]) -> None:  # noqa: B027 (most have one lane)
        """Read these lanes no further for now, and all the others again."""


def check_is_text(head: bytes, name: str) -> None:
    """Refuse a source whose first bytes show a binary format."""
    if format := binary_format(head):
        raise DriftmineError(f"Cannot watch {name}: it is {format}, and not lines of text.")


def is_packed(head: bytes) -> bool:
    """Whether a source that starts so is compressed, or is in UTF-16 or UTF-32."""
    raw: io.BufferedReader = io.BufferedReader(io.BytesIO(head))
    return unpacked(raw) is not raw or not json.detect_encoding(head).startswith("utf-8")
