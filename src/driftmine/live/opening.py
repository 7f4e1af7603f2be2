"""Opening the sources that `watch` names."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from driftmine.core.errors import DriftmineError, option, quote, without_secrets
from driftmine.live.follow import RECENT_ROTATIONS, FollowedFile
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


def logs_of(files: Sequence[Path]) -> dict[Path, list[Path]]:
    """Each file that is a source, with those of the others that are its rotations."""
    if len(files) < 2:
        return {path: [] for path in files}
    regular = list(filter(Path.is_file, files))
    found = {log: Rotation(log).among(regular) for log in regular if _can_follow(log)}
    rotated = {path for paths in found.values() for path in paths}
    logs = {log: paths for log, paths in found.items() if log not in rotated}
    taken = {path for paths in logs.values() for path in paths}
    return {path: logs.get(path, []) for path in files if path not in taken}


def open_file(
    path: Path, *, follow: bool, latest: bool, resume: bool, named: Sequence[Path]
) -> LineSource:
    """Open a file, a named pipe or standard input. The options are those of `FollowedFile`."""
    if path == STANDARD_INPUT:
        return Pipe(os.dup(sys.stdin.fileno()), "the input")
    if not path.is_file():
        return Pipe(os.open(path, os.O_RDONLY | os.O_NONBLOCK), quote(path, 200))
    check_is_text(_head(path), quote(path))
    if not _can_follow(path):
        return ReplayedFile(path)
    return FollowedFile(path, follow=follow, latest=latest, resume=resume, named=named)


def _can_follow(path: Path) -> bool:
    return not needs_conversion(_head(path))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.peek()
