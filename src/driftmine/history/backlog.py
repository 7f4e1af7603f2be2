"""Looks for repeated rows in the files that a stream is about to read side by side.

A stream mixes the rows of its files, and compares them, as one input, with what the history held
when it began. That cannot tell which file repeats which. So where some file repeats another, such
as a log and its copy, or repeats held rows, the files must first be added by an update, which takes
them in turn. Whatever is found here only sends them that way. It decides no count.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from driftmine.core.arrays import Flags, Ints, Masks
from driftmine.core.errors import DriftmineError, held_warnings
from driftmine.history.files import File, add_file
from driftmine.history.fingerprints import RUN, run_hash, run_hashes
from driftmine.history.growth import has_multirow_baskets, rows_of_prefix
from driftmine.history.intake import Intake
from driftmine.history.kind import Data
from driftmine.history.line_runs import line_hashes
from driftmine.history.overlap import InputComparison, Overlap, OverlapError
from driftmine.history.state import State
from driftmine.read import Reading

_FIRST_ROWS = 4096  # of each file, which are looked for in the others


class _Start(NamedTuple):
    """A file, the number of its log, and the hashes of its first rows."""

    file: File
    log: int
    hashes: Masks


class _Trial(Intake):
    """An intake that holds no rows, and only notes whether some are held already."""

    has_repeats = False

    def sift(self, batch: Data, comparison: InputComparison | None) -> tuple[Data, list[Data]]:
        kept, united = super().sift(batch, comparison)
        self.has_repeats |= len(kept) < len(batch)
        return kept, united

    def hold(self, data: Data, stays_open: Flags | None = None) -> None:
        pass


class Backlog:
    """The files of a stream that a history has not consumed whole.

    Each of the `logs` is one source's files, which are rotations and so are not compared with each
    other. A stream with only one source needs none of this, and has an empty backlog.
    """

    def __init__(
        self,
        state: State,
        logs: Sequence[Sequence[Path]],
        reading: Reading,
        overlap: Overlap | None,
    ) -> None:
        self._state, self._reading, self._overlap = state, reading, overlap
        self._is_compared = overlap not in ("add", "replace")
        self._files = [
            (file, log)
            for log, paths in enumerate(logs if len(logs) > 1 else ())
            for path in paths
            if not (file := File.scan(path, reading, state, overlap)).is_consumed
        ]

    def repeats_held_rows(self) -> bool:
        """Whether an update with one of the files would skip rows after comparing them, or ask."""
        lenient = replace(self._reading, skip_bad=True, learner=copy(self._reading.learner))
        for file, _ in self._files if self._is_compared and not self._state.empty else ():
            trial = _Trial(self._state, lenient, self._overlap)
            trial.drops_late = True
            with suppress(DriftmineError), held_warnings():  # see `_row_hashes`
                try:
                    add_file(trial, file)
                except OverlapError:
                    return True
            if trial.has_repeats:
                return True
        return False

    def repeats_itself(self) -> bool:
        """Whether some of the files may repeat each other."""
        if len({log for _, log in self._files}) < 2:
            return False
        starts = [
            _Start(file, log, hashes[:_FIRST_ROWS].copy())
            for file, log in self._files
            if (hashes := next(self._row_hashes(file), None)) is not None
        ]
        if _has_copies(starts):
            return True
        # With times, the stream itself unites the rows that two files have for one basket.
        is_united = self._reading.time and has_multirow_baskets(self._reading)
        return (
            bool(starts) and self._is_compared and not is_united and self._has_shared_start(starts)
        )

    def _has_shared_start(self, starts: Sequence[_Start]) -> bool:
        """Whether a file starts inside that of another log, as one of two that overlap must.

        With times, any of its first rows shows that. Without, it takes their first run.
        """
        is_timed = bool(self._reading.time)
        own = [start.hashes.view(np.int64) if is_timed else _first_run(start) for start in starts]
        wanted, logs = np.concatenate(own), np.repeat([s.log for s in starts], [*map(len, own)])
        order = wanted.argsort()
        wanted, logs = wanted[order], logs[order]
        for file, log, _ in starts if len(wanted) else ():
            parts = self._row_hashes(file)
            for part in (each.view(np.int64) for each in parts) if is_timed else _runs(parts):
                # A hash that two logs start with is found under one of them, by the other.
                at = wanted.searchsorted(part) % len(wanted)
                if ((wanted[at] == part) & (logs[at] != log)).any():
                    return True
        return False

    def _row_hashes(self, file: File) -> Iterator[Masks]:
        """The hashes of a file's rows, in parts that are not empty."""
        kind, hashing = self._state.kind, replace(self._reading, hash_rows=True)
        with suppress(DriftmineError):  # the stream says what is wrong, unless it can do without
            for rows in rows_of_prefix(kind, file.path, hashing, file.record.length):
                if len(rows.frame):
                    yield line_hashes(rows)


def _has_copies(starts: Sequence[_Start]) -> bool:
    """Whether one log's file starts with all the first rows of another's."""
    by_first_row: dict[int, list[_Start]] = {}
    for start in sorted(starts, key=lambda start: len(start.hashes)):
        alike = by_first_row.setdefault(int(start.hashes[0]), [])
        for shorter in (other.hashes for other in alike if other.log != start.log):
            if np.array_equal(shorter, start.hashes[: len(shorter)]):
                return True
        alike.append(start)
    return False


def _first_run(start: _Start) -> Ints:
    """The hash of a file's first run, if it has one."""
    return np.trim_zeros(np.array([run_hash(start.hashes[:RUN])]))


def _runs(parts: Iterator[Masks]) -> Iterator[Ints]:
    """The hash of each run of some rows, including those that span two parts."""
    hashes = np.zeros(0, np.uint64)
    for part in parts:
        yield run_hashes(hashes := np.append(hashes[1 - RUN :], part))
