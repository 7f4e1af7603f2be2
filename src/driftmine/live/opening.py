"""Opening the sources that `watch` names."""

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


def logs_of(files: Sequence[Path]) -> dict[Path, Path]:
    """The log that each file was rotated from, if that is among them too; and else the file."""
    logs = {path: path for path in files}
    regular = list(filter(Path.is_file, files)) if len(files) > 1 else []
    for log in sorted(regular, key=lambda path: -len(path.name)):  # the shortest name prevails
        logs |= dict.fromkeys(Rotation(log).among(regular), log)
    return logs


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


def without_rotations_of_others(
    sources: Sequence[LineSource],
    logs: Mapping[Path, Path],
    positions: Mapping[str, Any],
    *,
    latest: bool,
) -> list[LineSource]:
    """Some started sources, without the rotated files that their logs' sources account for.

    Those are the files that a log is going to read. A file with no position of its own is also left
    out when starting at the `latest`, or if an earlier run may have read it as the log and the
    store keeps no record of consumed bytes.
    """
    by_path = {source.path: source for source in sources}
    pending = {
        log: {path.resolve() for path in by_path[log].pending_files}
        for log in {log for path, log in logs.items() if path != log}
    }

    def is_accounted_for(source: LineSource) -> bool:
        if source.path is None or (log := logs[source.path]) == source.path:
            return False
        is_past = latest or (by_path[log].key in positions and not source.recognise)
        return source.path.resolve() in pending[log] or (is_past and source.key not in positions)

    return [source for source in sources if not is_accounted_for(source)]
