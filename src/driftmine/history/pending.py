"""Looks for repeated rows in the files that a stream is about to read.

A stream mixes the rows of its files, and compares them, as one input, with what the history held
when it began. That cannot tell which file repeats which. So where a file repeats another, as a copy
does, or repeats held rows, the files must first be added by an update. It takes them in turn, and
its rules decide what is counted.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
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


class Log(NamedTuple):
    """The files that one source has yet to read: a log's rotations, oldest first, and the log."""

    paths: Sequence[Path]
    is_new: bool = True  # false if it goes on where an earlier run stopped


class _Pending(NamedTuple):
    """A file with rows that is not consumed whole, and the hashes of its first rows."""

    file: File
    log: int  # the position of its log among all
    first_rows: Masks


class _Trial(Intake):
    """An intake that holds no rows, and only notes whether some are held already."""

    has_repeats = False

    def sift(self, batch: Data, comparison: InputComparison | None) -> tuple[Data, list[Data]]:
        kept, united = super().sift(batch, comparison)
        self.has_repeats |= len(kept) < len(batch)
        return kept, united

    def hold(self, data: Data, stays_open: Flags | None = None) -> None:
        pass


class _Wanted:
    """Hashes to look for, each with the number of the log or the file that it came from."""

    def __init__(self, hashes: Sequence[Ints], owners: Sequence[int]) -> None:
        joined = np.concatenate(hashes)
        order = joined.argsort()
        self._hashes = joined[order]
        self._owners = np.repeat(owners, [len(own) for own in hashes])[order]

    def is_among(self, hashes: Ints, owner: int) -> bool:
        """Whether one of these was wanted by another owner.

        If two owners want the same hash, the search finds one of them, and so the other sees it.
        """
        if not len(self._hashes):
            return False
        at = self._hashes.searchsorted(hashes).clip(max=len(self._hashes) - 1)
        return bool(((self._hashes[at] == hashes) & (self._owners[at] != owner)).any())


class PendingFiles:
    """The files of a stream's sources, beside the history that they are to go into."""

    def __init__(
        self, state: State, logs: Sequence[Log], reading: Reading, overlap: Overlap | None
    ) -> None:
        self._state, self._logs, self._reading, self._overlap = state, logs, reading, overlap
        self._is_compared = overlap not in ("add", "replace")

    @property
    def unconsumed(self) -> list[Path]:
        """Those that have rows, and that the history has not consumed whole."""
        return [pending.file.path for pending in self._files]

    def repeat_held_rows(self) -> bool:
        """Whether an update with a file of a new log would skip rows after comparing them, or ask.

        With only one log, the stream's own comparison does that.
        """
        if len(self._logs) < 2 or self._state.empty or not self._is_compared:
            return False
        if not any(log.is_new and log.paths for log in self._logs):
            return False
        return any(self._logs[log].is_new and self._has_held_rows(f) for f, log, _ in self._files)

    def repeat_each_other(self) -> bool:
        """Whether some may have the same rows. It takes a new log to make that a question."""
        is_any_new = any(log.is_new and log.paths for log in self._logs)
        if not is_any_new or sum(len(log.paths) for log in self._logs) < 2 or len(self._files) < 2:
            return False
        # With times, the stream itself unites the rows that two files have for one basket.
        is_united = self._reading.time and has_multirow_baskets(self._reading)
        return self._has_copies() or (self._is_compared and not is_united and self._has_overlap())

    @cached_property
    def _files(self) -> list[_Pending]:
        found = []
        for number, log in enumerate(self._logs):
            for path in log.paths:
                file = File.scan(path, self._reading, self._state, self._overlap)
                if not file.is_consumed and len(first := next(self._row_hashes(file), ())):
                    found.append(_Pending(file, number, np.array(first[:_FIRST_ROWS])))
        return found

    def _has_held_rows(self, file: File) -> bool:
        lenient = replace(self._reading, skip_bad=True, learner=copy(self._reading.learner))
        trial = _Trial(self._state, lenient, self._overlap)
        trial.drops_late = True
        with suppress(DriftmineError), held_warnings():  # as in `_row_hashes`
            try:
                add_file(trial, file)
            except OverlapError:
                return True
        return trial.has_repeats

    def _has_copies(self) -> bool:
        """Whether a file starts with all the first rows of another."""
        by_first_row = defaultdict[int, list[Masks]](list)
        for rows in sorted((pending.first_rows for pending in self._files), key=len):
            shorter = by_first_row[int(rows[0])]
            if any(np.array_equal(other, rows[: len(other)]) for other in shorter):
                return True
            shorter.append(rows)
        return False

    def _has_overlap(self) -> bool:
        """Whether a file starts inside another, as one of two that overlap must.

        Its first run (see `fingerprints.py`) shows that. So does any of its first rows, if they
        have times and the other file is no rotation of its log, which may well repeat a line.
        """
        files = self._files
        # A file with too few rows for a run has the hash 0, which no run matches but by chance.
        first_runs = [np.array([run_hash(pending.first_rows[:RUN])]) for pending in files]
        runs = _Wanted(first_runs, range(len(files)))
        count = _FIRST_ROWS if self._reading.time else 0
        first_rows = [pending.first_rows[:count].view(np.int64) for pending in files]
        rows = _Wanted(first_rows, [pending.log for pending in files])
        for number, (file, log, _) in enumerate(files):
            recent = np.zeros(0, np.uint64)  # starts with the rows of a run that spans two parts
            for part in self._row_hashes(file):
                recent = np.append(recent[1 - RUN :], part)
                if runs.is_among(run_hashes(recent), number):
                    return True
                if rows.is_among(part.view(np.int64), log):
                    return True
        return False

    def _row_hashes(self, file: File) -> Iterator[Masks]:
        """The hashes of a file's rows, in parts that are not empty."""
        kind, hashing = self._state.kind, replace(self._reading, hash_rows=True)
        with suppress(DriftmineError):  # the stream says what is wrong, unless it can do without
            for rows in rows_of_prefix(kind, file.path, hashing, file.record.length):
                if len(rows.frame):
                    yield line_hashes(rows)
