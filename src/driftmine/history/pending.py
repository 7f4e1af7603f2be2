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


class Input(NamedTuple):
    """A file that a stream has yet to read, or to finish."""

    path: Path
    log: Path  # the file that it is a rotation of, or else its own path
    is_resumed: bool = False  # whether its source goes on where an earlier run stopped


class _Unconsumed(NamedTuple):
    """An input that has rows and is not consumed whole."""

    file: File
    log: int  # a number that its rotations have too
    is_resumed: bool
    first_rows: Masks  # their hashes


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
        """Whether one of an owner's hashes is wanted by another owner.

        If files A and B start with the same row, the search finds only one of the two entries, say
        A's. Then A gets the answer no, but B gets yes, which is enough.
        """
        if not len(self._hashes):
            return False
        at = self._hashes.searchsorted(hashes).clip(max=len(self._hashes) - 1)
        return bool(((self._hashes[at] == hashes) & (self._owners[at] != owner)).any())


class RepeatCheck:
    """Checks whether the files of a stream repeat each other, or rows that a history holds.

    Inputs that are all resumed were checked by an earlier run, and are taken to repeat nothing.
    """

    def __init__(
        self, state: State, inputs: Sequence[Input], reading: Reading, overlap: Overlap | None
    ) -> None:
        self._state, self._reading, self._overlap = state, reading, overlap
        self._inputs = () if all(each.is_resumed for each in inputs) else inputs
        self._is_compared = overlap not in ("add", "replace")

    def has_held_rows(self) -> bool:
        """Whether an update with an input that is not resumed would skip rows as held, or ask."""
        if self._state.empty or not self._is_compared:
            return False
        return any(self._would_skip(each.file) for each in self._files if not each.is_resumed)

    def has_shared_rows(self) -> bool:
        """Whether two of the inputs may have the same rows."""
        if len(self._inputs) < 2 or len(self._files) < 2:
            return False
        if all(each.is_resumed for each in self._files):
            return False
        # With times, the stream itself unites the rows that two files have for one basket.
        is_united = self._reading.time and has_multirow_baskets(self._reading)
        return self._has_copies() or (self._is_compared and not is_united and self._has_overlap())

    @cached_property
    def _files(self) -> list[_Unconsumed]:
        found, numbers = [], dict[Path, int]()
        for path, log, is_resumed in self._inputs:
            file = File.scan(path, self._reading, self._state, self._overlap)
            if not file.is_consumed and len(first := next(self._row_hashes(file), ())):
                number = numbers.setdefault(log, len(numbers))
                found.append(_Unconsumed(file, number, is_resumed, np.array(first[:_FIRST_ROWS])))
        return found

    def _would_skip(self, file: File) -> bool:
        """Try an update with a file, and return whether it skips compared rows or is refused."""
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
        for rows in sorted((each.first_rows for each in self._files), key=len):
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
        first_runs = [np.array([run_hash(each.first_rows[:RUN])]) for each in files]
        runs = _Wanted(first_runs, range(len(files)))
        count = _FIRST_ROWS if self._reading.time else 0
        first_rows = [each.first_rows[:count].view(np.int64) for each in files]
        rows = _Wanted(first_rows, [each.log for each in files])
        for number, (file, log, *_) in enumerate(files):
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
