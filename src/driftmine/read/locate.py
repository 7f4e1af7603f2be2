"""Which files a source names."""

import glob
import os
import re
from pathlib import Path
from typing import Any

from driftmine.core.errors import DriftmineError, nearest, quote
from driftmine.read import formats
from driftmine.read.options import Reading

STANDARD_INPUT = Path("-")


def paths(source: Any, reading: Reading, *, events: bool = False) -> list[Path] | None:
    """The files of a path, glob, folder or list of those, in order; None for data in memory.

    Strings in a list are paths if the reading says how to read files. Otherwise they are events,
    or, as no string is a basket, the paths of basket files if they exist.
    """
    if isinstance(source, str | os.PathLike):
        return _expanded(source)
    if not isinstance(source, list | tuple) or not source:
        return None
    if not isinstance(source[0], os.PathLike):
        if not isinstance(source[0], str):
            return None
        says_how = reading.labelled or reading.time or reading.by or reading.format or reading.regex
        if not says_how and (events or not (Path(source[0]).suffix and _matches(source[0]))):
            return None
    if not all(isinstance(name, str | os.PathLike) for name in source):
        return None
    return [path for name in source for path in _expanded(name)]


def _matches(name: str | os.PathLike[str]) -> list[Path]:
    written = os.path.expanduser(name)  # noqa: PTH111  (it leaves an unknown ~name as it is)
    if written == "-" or os.path.exists(written):  # noqa: PTH110  (it never raises)
        return [Path(written)]
    found = glob.glob(written, recursive=True) if "\0" not in written else []  # noqa: PTH207
    return sorted(map(Path, found), key=_natural)


def _expanded(name: str | os.PathLike[str]) -> list[Path]:
    found = _matches(name)
    if not found:
        folder = Path(name).parent
        beside = [path.name for path in folder.glob("*")] if os.path.isdir(folder) else []  # noqa: PTH112
        hint = nearest(Path(name).name, beside[:10_000])
        raise DriftmineError(f"There is no file {quote(os.fspath(name), 200)}.{hint}")
    files = [file for path in found for file in (_inside(path) if path.is_dir() else [path])]
    if not files:
        raise DriftmineError(f"There are no data files in {quote(os.fspath(name), 200)}.")
    return list(dict.fromkeys(files))


def _inside(folder: Path) -> list[Path]:
    """A folder's tables and logs, or if it has none, its other files. Hidden ones never count."""
    files = [
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
        and not re.match(r"(?i)readme|licen[cs]e|thumbs\.db|desktop\.ini|.*\.md$", path.name)
    ]
    known = [p for p in files if formats.by_name(p) or re.search(r"[._]log\b", p.name)]
    return sorted(known or files, key=_natural)


def _natural(path: Path) -> list[str | int]:
    """A key under which `day2` comes before `day10`."""
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]
