"""Runs (see `fingerprints.py`) of a file's source rows, where its baskets would not do.

Without times, `bucket` and `gap` count rows from the top of a file. The same rows then make other
baskets in a file that starts elsewhere, so a repeat shows only in the rows themselves:

    old file    [a b c] [d e f]
    new file        [c d e] [f g h]
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from driftmine.core.arrays import Ints, Masks, plain
from driftmine.history.fingerprints import EndRuns, run_hashes
from driftmine.history.growth import rows_of_prefix
from driftmine.history.kind import Kind
from driftmine.read import Reading, Rows
from driftmine.read.rows import HASH


class LineRuns(NamedTuple):
    """The runs at the ends of a file, and whether it has one of the runs that were looked for."""

    ends: EndRuns
    has_repeat: bool


def are_needed(reading: Reading) -> bool:
    """Whether baskets are made by counting rows, unless a file's format turns out to have times."""
    return reading.groups_by_time and not reading.time


def scan(kind: Kind, path: Path, reading: Reading, length: int, known: Ints) -> LineRuns | None:
    """Read a file's first bytes for their runs. It is `None` if they have times, or no rows."""
    ends, has_repeat = EndRuns(), False
    parts = rows_of_prefix(kind, path, replace(reading, hash_rows=True), length)
    for rows in (part for part in parts if len(part.frame)):
        if rows.clock.timed:
            return None
        hashes = line_hashes(rows)
        has_repeat |= bool(np.isin(run_hashes(np.append(ends.last, hashes)), known).any())
        ends = ends.followed_by(hashes, hashes)
    return LineRuns(ends, has_repeat) if len(ends.last) else None


def line_hashes(rows: Rows) -> Masks:
    """The hash of each source row."""
    return plain(rows.frame[HASH], np.uint64)
