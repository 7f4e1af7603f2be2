"""Adds one history to another, by the same rules as any other input."""

from dataclasses import replace

import numpy as np

from driftmine.core.clock import Interval
from driftmine.core.errors import DriftmineError, IntervalError, option
from driftmine.frames import Spans
from driftmine.history import upkeep
from driftmine.history.cuts import Grouping
from driftmine.history.intake import Intake
from driftmine.history.kind import Block, Data
from driftmine.history.ledger import record_ids
from driftmine.history.overlap import InputComparison
from driftmine.history.state import State, Windows
from driftmine.read.names import FILE


def add_history(intake: Intake, other: State, *, keys_differ: bool = False) -> None:
    """Add what another history holds, at its own times or positions.

    `keys_differ` is the caller's word that no key has events in both.
    """
    if other.empty or other.prototype is None:
        return
    intake.check(replace(other.prototype.value, clock=other.clock))
    if intake.overlap == "replace":
        _clear_for(intake, other)
    state, records = intake.state, other.ledger.records
    ours = state.ledger.records
    ours = ours[ours["partial"] == 0]
    is_known = np.isin(record_ids(records), record_ids(ours))
    if intake.reading.names(FILE):  # equal bytes under another path are then other rows
        is_known &= np.isin(records["options"], ours["options"])
    if is_known.any() and is_known.all() and other.total <= _rows_of_files(other):
        intake.counts["skipped"] += other.total
        return
    if is_known.any():
        _check_shared_files(intake, other)
    may_repeat = intake.overlap == "skip" or other.ledger.identified
    comparison = intake.comparison() if may_repeat else None
    windows = _new_windows(intake, other) if comparison else other.windows
    other = replace(other, windows=windows)
    intake.counts["added"] += windows.total
    _add_rows(intake, other, comparison, keys_differ)
    ledger = intake.state.ledger.with_records(records[~is_known]).covering(other.ledger.unrecorded)
    intake.state = replace(
        intake.state,
        ledger=replace(ledger, identified=state.ledger.identified or other.ledger.identified),
        templates=state.templates.merged(other.templates),
    )


def _add_rows(
    intake: Intake, other: State, comparison: InputComparison | None, keys_differ: bool
) -> None:
    """Add the other's windows, and those of its held rows that are new."""
    state, grouping = intake.state, Grouping.of(intake.reading, other.clock)
    is_apart = comparison is None or (
        other.clock.timed and not grouping and not len(comparison.covered(other.extent).starts)
    )
    may_drop_rows = state.kept_from is not None or (intake.overlap == "skip" and state.windows)
    whole_blocks = other.blocks if is_apart and not may_drop_rows else ()

    def rows_of(blocks: tuple[Block, ...]) -> Data | None:
        return (rows := other.rows(other.extent, blocks)) and intake.without_expired(rows)

    edges = None if is_apart else rows_of(other.edges)
    if comparison and edges and not comparison.sift(edges).new.all():
        intake.ask("Both histories have some of the same rows, in rolled-up time.")
    closed, still_open = None if whole_blocks else rows_of(other.blocks), rows_of(other.open)
    sifted = [(*intake.sift(rows, comparison), rows) for rows in (closed, still_open) if rows]
    if comparison:
        comparison.check()
    unchecked = replace(other, blocks=()) if intake.overlap == "skip" else other
    state.kind.check_merge(state, unchecked, keys_differ)
    if intake.overlap == "skip":
        sifted = [(intake.without_late(new), united, rows) for new, united, rows in sifted]
    intake.state = upkeep.add_blocks(upkeep.add_windows(intake.state, other), whole_blocks)
    intake.counts["added"] += sum(block.total for block in whole_blocks)
    for new, united, rows in sifted:
        intake.counts["added"] += new.total
        for part in filter(len, [new, *united]):
            if rows is still_open and grouping and grouping.by != "key":
                intake.place(part, rows)
            else:  # which of several keys came last is not known, so all of them stay open
                intake.state = upkeep.add_rows(intake.state, part, is_open=rows is still_open)


def _clear_for(intake: Intake, other: State) -> None:
    if not other.clock.timed:
        raise DriftmineError(
            f"{option('overlap', 'replace')} needs times. Without them, delete the positions that "
            "are wrong, and then add the input."
        )
    forgotten = intake.state.forgotten
    intake.delete(other.extent)
    intake.state = replace(intake.state, forgotten=forgotten)


def _rows_of_files(state: State) -> int:
    """How many rows a history has if nothing but files went into it; else 0."""
    records = state.ledger.records
    if state.ledger.unrecorded:
        return 0
    positions = Spans.of(records[["start", "end"]].tolist())
    return state.total if state.clock.timed else int((positions.ends - positions.starts).sum())


def _check_shared_files(intake: Intake, other: State) -> None:
    """Refuse to merge histories that have consumed the same file, unless that is safe.

    Only comparing their rows can tell that file's rows from the rest.
    """
    is_comparable = other.clock.timed or not (other.windows or intake.state.windows)
    if intake.overlap == "add" or not is_comparable:
        raise DriftmineError(
            f"Both histories have taken in the same file, so even with {option('overlap')} its "
            "rows cannot be told from the rest. Update one with the other's files instead."
        )
    if not other.clock.timed:
        intake.ask("Both histories have taken in the same file.")


def _new_windows(intake: Intake, other: State) -> Windows:
    """The other's windows, without those that `overlap` says to skip. They cannot be compared."""
    state, windows = intake.state, []
    interior = Spans.of([other.interior] * (other.interior.start < other.interior.end))
    for window in other.windows:
        interval = Interval(window.start, window.end)
        theirs = other.ledger.coverage(interval).intersection(Spans.of([interval]))
        shared = theirs.intersection(interior).intersection(state.ledger.coverage(interval))
        if not other.clock.timed or not len(shared.starts):
            windows.append(window)
            continue
        when = f"from {state.clock.moment(window.start)} to {state.clock.moment(window.end)}"
        intake.ask(f"Both histories have rows {when}, where one is rolled up.")
        if theirs.starts[0] < state.extent.start or theirs.ends[-1] > state.extent.end:
            raise IntervalError(
                f"{option('overlap', 'skip')} would cut the other history's window {when}."
            )
        intake.counts["skipped"] += window.total
    return Windows(windows)
