"""Hashes by which a row is recognised when it comes again.

Without times, an equal row proves nothing. A repeat is then noticed by a *run*: 16 consecutive rows
at the start or the end of an earlier file, known by the sum of their hashes. An *excerpt*, which
has neither end of its file, is noticed by looking for its own first rows among those that are held.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from driftmine.core.arrays import Flags, Ints, Masks
from driftmine.core.clock import Interval
from driftmine.core.hashing import word_hashes
from driftmine.frames import Spans
from driftmine.history.kind import Data, Kind
from driftmine.history.ledger import UNKNOWN, Ledger, Record
from driftmine.history.state import State

FEW = 8  # fewer distinct rows than this may be equal by chance

RUN = 16  # rows in a run, by which input without times is seen to repeat an end of a file
EXCERPT_START = 100  # rows, by which an excerpt is looked for

_RECENT = 1024  # the files whose runs are looked for
_SAME_SIZE = 4  # the files with as many rows as a new one, whose labels are compared with its own


def fingerprints(kind: Kind, data: Data, *, by_row: bool = False) -> Masks:
    """A hash of each row's time, if it has one, and of its key and labels.

    With `by_row`, the whole source row takes the place of those if it has been hashed.
    """
    by_row = by_row and data.row_hashes is not None
    hashes = word_hashes(data.row_hashes if by_row else kind.content_hashes(data))
    return word_hashes(hashes + data.times.view(np.uint64)) if data.clock.timed else hashes


def match(these: Masks, those: Masks) -> Flags:
    """Which of these hashes are among those, where each of those can be matched only once.

    >>> match(np.array([7, 8, 7, 7]), np.array([7, 9, 7])).tolist()
    [True, False, True, False]
    """
    order = these.argsort()  # searching in order is far quicker
    wanted, ascending, copies = these[order], np.sort(those), np.empty(len(these), np.int64)
    copies[order] = ascending.searchsorted(wanted, "right") - ascending.searchsorted(wanted)
    return np.asarray(earlier_copies(these) < copies if copies.any() else copies > 0)


def earlier_copies(hashes: Masks) -> Ints:
    """For each hash, how many equal ones come before it."""
    order, counts = hashes.argsort(kind="stable"), np.empty(len(hashes), np.int64)
    counts[order] = np.arange(len(order)) - hashes[order].searchsorted(hashes[order])
    return counts


def equal_rows(kind: Kind, new: Data, held: Data, *, by_row: bool) -> tuple[Flags, Flags]:
    """Which new rows equal held ones, and which held ones those are.

    With `by_row`, whole source rows are compared wherever both sides have their hashes.
    """
    equal, repeated = np.zeros(len(new), np.bool_), np.zeros(len(held), np.bool_)
    new_hashed, held_hashed = has_row_hash(new) & by_row, has_row_hash(held) & by_row

    def pair(ours: Flags, theirs: Flags, *, whole: bool) -> None:
        ours, theirs = ours & ~equal, theirs & ~repeated
        if ours.any() and theirs.any():
            these = fingerprints(kind, new, by_row=whole)[ours]
            those = fingerprints(kind, held, by_row=whole)[theirs]
            equal[ours], repeated[theirs] = match(these, those), match(those, these)

    pair(new_hashed, held_hashed, whole=True)
    pair(new_hashed, ~held_hashed, whole=False)
    pair(~new_hashed, ~repeated, whole=False)
    return equal, repeated


def has_row_hash(data: Data) -> Flags:
    """Which rows have the hash of their whole source row. Held events mostly have 0 instead."""
    return np.zeros(len(data), np.bool_) if data.row_hashes is None else data.row_hashes != 0


class EndRuns(NamedTuple):
    """The hashes of the rows in the first and the last run of an input, as far as it has come."""

    first: Masks = np.zeros(0, np.uint64)
    last: Masks = np.zeros(0, np.uint64)

    def extended(self, kind: Kind, data: Data) -> "EndRuns":
        """The runs once the input has had these rows too."""
        size = min(len(data), RUN)
        ends = data.between(0, size), data.between(len(data) - size, len(data))
        return self.followed_by(*(fingerprints(kind, end, by_row=True) for end in ends))

    def followed_by(self, first: Masks, last: Masks) -> "EndRuns":
        """The same, given the hashes of the first and the last of those rows."""
        head, tail = np.append(self.first, first[:RUN]), np.append(self.last, last[-RUN:])
        return EndRuns(head[:RUN], tail[-RUN:])

    def noted_in(self, record: Record) -> Record:
        """The record with the hash of each run."""
        return record._replace(first_run=run_hash(self.first), last_run=run_hash(self.last))


def run_hash(hashes: Masks) -> int:
    """The hash of the run with these rows. It is 0 if they are too few or too alike."""
    is_run = len(hashes) == RUN and len(np.unique(hashes)) >= FEW
    return int(run_hashes(hashes)[0]) if is_run else 0


def run_hashes(hashes: Masks) -> Ints:
    """The hash of every run among some consecutive rows."""
    sums = np.append(0, hashes.view(np.int64).cumsum())
    return np.asarray(sums[RUN:] - sums[:-RUN])


def known_runs(ledger: Ledger, ignoring: Collection[int] = ()) -> Ints:
    """The first and last runs of the newest files, except for the records with some ids."""
    records = ledger.newest(_RECENT, ignoring)
    runs = np.concatenate([records["first_run"], records["last_run"]])
    return runs[runs != 0]  # type: ignore[no-any-return]


def is_excerpt(state: State, data: Data, ignoring: Collection[int] = ()) -> bool:
    """Whether a file's first rows are held, in the same order, as part of a recent longer file."""
    records = state.ledger.newest(_RECENT, ignoring)
    longer = records[(records["rows"] > len(data)) | (records["rows"] == UNKNOWN)]
    positions, kind = Spans.of(longer[["start", "end"]].tolist()), state.kind

    def hashes_of(rows: Data) -> Masks:
        is_hashed = kind.noun == "basket" and rows.row_hashes is not None  # few held events are
        return rows.row_hashes if is_hashed else kind.content_hashes(rows)

    wanted = hashes_of(data.between(0, min(len(data), EXCERPT_START)))
    if len(np.unique(wanted)) < FEW:
        return False
    before = wanted[:0]  # the end of the last block, since the rows may run on into this one
    for rows in (kind.rows(block) for block in state.blocks if positions.overlaps(block.extent)):
        hashes = hashes_of(rows)
        seam = np.append(before, hashes[: len(wanted) - 1])
        if len(_find(wanted, seam)) or positions.holds(rows.times[_find(wanted, hashes)]).any():
            return True
        before = np.append(before, hashes[-len(wanted) :])[1 - len(wanted) :]
    return False


def is_same_table(state: State, data: Data, ignoring: Collection[int] = ()) -> bool:
    """Whether a file has the labels of a recent one, row for row, as it would in another format."""
    records, kind = state.ledger.newest(_RECENT, ignoring), state.kind
    for start, end in records[records["rows"] == len(data)][["start", "end"]][
        -_SAME_SIZE:
    ].tolist():
        if held := state.rows(Interval(start, end)):
            hashes = kind.content_hashes(data)
            if np.array_equal(hashes, kind.content_hashes(held)):
                return len(np.unique(hashes)) >= FEW
    return False


def _find(wanted: Masks, hashes: Masks) -> Ints:
    """The positions at which some hashes occur in others, in the same order."""
    starts = np.flatnonzero(hashes[: max(len(hashes) - len(wanted) + 1, 0)] == wanted[0])
    for offset in range(1, len(wanted)):
        if not len(starts := starts[hashes[starts + offset] == wanted[offset]]):
            break
    return starts


def count_runs(kind: Kind, data: Data, runs: Ints) -> int:
    """How many of these runs occur among some rows."""
    if not len(runs):
        return 0
    found = run_hashes(fingerprints(kind, data, by_row=True))
    return int(np.isin(runs, found[np.isin(found, runs)]).sum())
