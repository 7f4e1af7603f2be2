"""Opening and starting the sources that `watch` names."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from driftmine.core.errors import DriftmineError, option, quote, without_secrets
from driftmine.live.follow import RECENT_ROTATIONS, FollowedFile, RotatedLog
from driftmine.live.pipe import Pipe
from driftmine.live.replay import ReplayedFile
from driftmine.live.rotation import Rotation
from driftmine.live.source import LineSource, check_is_text, needs_conversion
from driftmine.read import STANDARD_INPUT, Reading, paths
from driftmine.read.urls import is_url
from driftmine.store import kind_of


def is_topic(name: str) -> bool:
    """Whether a source is meant as a Kafka topic, even if its address is not well formed."""
    return re.match(r"(?i)kafka[\w+]*:", name) is not None


def files_named(names: Sequence[str]) -> list[Path]:
    """The files that some names and globs stand for. One that is named twice is listed once."""
    found: dict[Path, Path] = {}
    for name in names:
        if is_url(name):
            address = quote(without_secrets(name), 200)
            raise DriftmineError(f"{address} cannot be followed. Pipe it in, or use ingest.")
        if os.path.isdir(name):  # noqa: PTH112 (it never raises)
            raise DriftmineError(f"{quote(name)} is a folder. Name the files to follow.")
        for path in paths(name, Reading()) or []:
            found.setdefault(path.resolve(), path)
    for path in filter(kind_of, found.values()):
        raise DriftmineError(
            f"{quote(path)} is a store. To feed it, name a stream and give it as {option('store')}."
        )
    return list(found.values())


def with_recent_rotations(files: Sequence[Path]) -> list[Path]:
    """The regular files among these, and the last few files that each has been rotated to."""
    logs = list(filter(Path.is_file, files))
    return logs + [old.path for log in logs for old in Rotation(log).files()[-RECENT_ROTATIONS:]]


def open_file(
    path: Path, *, follow: bool, latest: bool, resume: bool, is_rotated: bool
) -> LineSource:
    """Open a file, a named pipe or standard input.

    `is_rotated` says that the log which it was rotated from is a source too. The other options are
    those of `FollowedFile`.
    """
    if path == STANDARD_INPUT:
        return Pipe(os.dup(sys.stdin.fileno()), "the input")
    if not path.is_file():
        return Pipe(os.open(path, os.O_RDONLY | os.O_NONBLOCK), quote(path, 200))
    with path.open("rb") as file:
        head = file.peek()
    check_is_text(head, quote(path))
    if needs_conversion(head):
        return ReplayedFile(path)
    if is_rotated:
        return RotatedLog(path, latest=latest)
    return FollowedFile(path, follow=follow, latest=latest, resume=resume)


def started(sources: Sequence[LineSource], positions: Mapping[str, Any]) -> list[LineSource]:
    """Take each source to its stored position, or else to its first. Return those to be read.

    A rotated file is left out if its log's source is going to read it. If the store keeps no record
    of consumed bytes, so is one that this source may have read in an earlier run.
    """
    for source in sources:
        stored = positions.get(source.key or "")
        source.start(stored and stored["position"])
    if len(sources) < 2:
        return list(sources)
    logs = [source for source in sources if isinstance(source, FollowedFile)]
    coming = {path for log in logs for path in log.backlog[:-1]}
    resumed = [log for log in logs if log.key in positions and not log.recognise]
    past = {path for log in resumed for path in log.rotations}
    return [
        s for s in sources if not (s.path in coming or (s.path in past and s.key not in positions))
    ]
