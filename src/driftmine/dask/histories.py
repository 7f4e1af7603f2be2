"""Builds a history on a cluster: one for each shard, merged in a tree.

The cluster takes input that is wholly new. Whatever continues or conflicts with earlier input is
added by this process, which holds the rows to compare it with. Both use the code of `update`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl
from dask.delayed import Delayed
from dask.sizeof import sizeof

from driftmine.core.arrays import Ints
from driftmine.core.clock import NO_TIME, Interval
from driftmine.core.errors import held_warnings, warn
from driftmine.dask.graph import computed, each, folded
from driftmine.dask.parts import Parts, read_parts
from driftmine.dask.shards import Shard, Shards, assembled, labelled
from driftmine.history import files, format1, growth, merging
from driftmine.history.cuts import Grouping
from driftmine.history.files import File
from driftmine.history.fingerprints import EXCERPT_START, count_runs, is_excerpt, known_runs
from driftmine.history.intake import Intake, Update
from driftmine.history.ledger import Record
from driftmine.history.overlap import Overlap, OverlapError
from driftmine.history.state import State
from driftmine.models.baskets import stamps
from driftmine.models.histories import History
from driftmine.models.signatures import AnyReadOptions, on_events
from driftmine.models.streams import reading_of
from driftmine.read import Reading, paths

sizeof.register(Intake, lambda intake: intake.state.size)


@on_events
def update(
    history: History,
    source: Any,
    *,
    overlap: Overlap | None = None,
    **reading: Unpack[AnyReadOptions],
) -> Update:
    """Do `history.update` on the cluster: add all that is new, or on any error nothing.

    Args:
        history: The `BasketHistory` or `EventHistory` to add to.
        source: A Dask DataFrame, or files that every worker can read under the same path.
        overlap: As in `BasketHistory.update`.
        **reading: As in `Baskets` or `Events`.
    """
    add = partial(_add_source, source=source)
    with history.transaction():
        options = reading_of(Path(), reading, history._state.reading)  # a frame has columns too
        return history._change(options, overlap, add, reading)


def _add_source(intake: Intake, source: Any) -> None:
    found = paths(source, intake.reading, events=intake.state.kind.noun == "event")
    if found is not None and all(map(Path.is_file, found)):
        _add_files(intake, found)
    elif not _add_on_cluster(intake, source, []):
        frames = (partition.compute() for partition in source.to_delayed())
        intake.add_rows(intake.state.kind.read(frames, intake.reading))


def _add_files(intake: Intake, found: list[Path]) -> None:
    """Add files in the order in which one machine would."""
    before, known = stamps(found), replace(intake.state.blank(), ledger=intake.state.ledger)
    how = {"reading": intake.reading, "state": known, "overlap": intake.overlap}
    tasks = each(File.scan, map(Path.absolute, found), **how)
    scanned: list[File] = computed(tasks, "Comparing")
    new = [file for file in scanned if not file.is_unchanged]
    heads = Counter(head for file in new for head in file.heads)
    may_repeat = any(heads[file.record.head] > 1 for file in new)
    is_read_again = any(file.is_partly_held and file.consumed is None for file in new)
    if may_repeat or is_read_again or format1.has_digests(known.ledger):  # only settled here
        files.add_files(intake, found)
        return
    if growth.has_multirow_baskets(intake.reading):  # new files are read as one, after the others
        scanned.sort(key=attrgetter("is_new"))
    for are_new, run in groupby(scanned, attrgetter("is_new")):
        group = list(run)
        own = [file.path for file in group]
        if all(file.is_unchanged for file in group):
            for file in group:
                files.add_file(intake, file)
        elif not (are_new and _add_on_cluster(intake, own, group, before)):
            files.add_files(intake, own)


def _add_on_cluster(intake: Intake, source: Any, new: list[File], stamped: Any = None) -> bool:
    """Add new files, or else a frame. Returns false, with nothing done, if that cannot be."""
    before, reading, events = intake.state, intake.reading, intake.state.kind.noun == "event"
    with held_warnings() as warnings:
        hashing = growth.with_row_hashes(reading) if new else reading
        parts = read_parts(source, hashing, events=events, stream=True)
        (shards := Shards.of(parts, events=events)).report()
    if new and not stamps(source).items() <= stamped.items():  # a file has grown meanwhile
        return False
    if new and reading.groups_by_time and not shards.clock.timed:  # see `line_runs.py`
        return False
    first = 0 if shards.clock.timed else before.extent.end
    records = _records(before, parts, shards, new, first)
    if _needs_held_rows(intake, shards, parts, records):
        return False
    how = {"labels": parts.labels, "first": first, "blank": before.blank(), "reading": reading}
    trial = Intake(before, reading, "add" if intake.overlap == "add" else None)
    trial.other_options = intake.other_options
    merged = _merge(each(_summarize, shards.placed, **how), parts, records, trial.overlap)
    if merged is None:
        return False
    if not new:
        merged.cover(shards.extent)
    try:
        merging.add_history(trial, merged.state)
    except OverlapError:
        return False
    intake.state = trial.state
    bad_rows = sum(facts.bad.count for facts in parts.facts)
    intake.counts.update(trial.counts, skipped=merged.counts["skipped"], bad_rows=bad_rows)
    for warning in warnings:
        warn(warning)
    return True


def _by_file(parts: Parts) -> list[list[int]]:
    """The positions of each file's parts."""
    return [list(own) for _, own in groupby(range(len(parts.files)), parts.files.__getitem__)]


def _records(
    state: State, parts: Parts, shards: Shards, new: list[File], first: int
) -> list[Record]:
    """The record of each file, as one machine would make it. Positions begin at `first`."""
    tasks, records, start = [], [], first
    for positions in _by_file(parts):
        own = [shards.tasks[at] for at in positions] if shards.in_order else None
        own = own or assembled(parts.take(positions))
        described = each(_describe, own, blank=state.blank(), labels=parts.labels)
        tasks.append(folded(described, partial(reduce, Record.extended)))
    of_rows = computed(tasks, "Comparing")
    for file, rows, positions in zip(new, of_rows, _by_file(parts), strict=True):
        taken = Interval(first, first + shards.extent.end)  # if a basket may span several files
        if not parts.is_grouped:
            taken = Interval(start, start := start + sum(shards.facts[at].size for at in positions))
        rows = rows._replace(bad_rows=sum(parts.facts[at].bad.count for at in positions))
        records.append(file.finished_record([rows], NO_TIME if shards.clock.timed else taken))
    return records


def _needs_held_rows(
    intake: Intake, shards: Shards, parts: Parts, records: Sequence[Record]
) -> bool:
    """Whether the input continues an open basket, or has no times and may repeat something."""
    state, timed, labels = intake.state, shards.clock.timed, parts.labels
    grouping = Grouping.of(intake.reading, shards.clock)
    if intake.overlap == "skip" and not (grouping or (records and timed)):
        return not state.empty or len(records) > 1
    if grouping and state.clock.timed == timed:
        held = intake.continuable(grouping, shards.extent)
        held = held if timed or intake.overlap == "add" else state.held(state.extent)
        tasks = each(_has_twin, shards.tasks, labels=labels, grouping=grouping, held=held)
        if held and any(computed(tasks, "Comparing")):
            return True
    if timed or not records or intake.overlap == "add" or (grouping and not state.windows):
        return False
    firsts = [] if grouping else [shards.tasks[own[0]] for own in _by_file(parts)]
    starts = computed(each(_start, firsts, labels=labels), "Comparing")
    if any(is_excerpt(state, start) for start in starts):
        return True
    own = np.array([(record.first_run, record.last_run) for record in records]).ravel()
    runs = {"old": known_runs(state.ledger), "own": (own := own[own != 0])}
    tasks = each(_count_runs, shards.tasks, labels=labels, blank=state.blank(), **runs)
    return bool(sum(computed(tasks, "Comparing")) > len(own))


def _merge(
    leaves: list[Delayed], parts: Parts, records: list[Record], overlap: Overlap | None
) -> Intake | None:
    """Merge the shards. Files with times are compared on the way, and `None` is a conflict."""
    are_compared = len(records) > 1 and parts.clock.timed and not parts.is_grouped
    groups = _by_file(parts) if are_compared else [list(range(len(leaves)))]
    add_up = partial(_merged, overlap="add")
    wholes = [folded([leaves[at] for at in own], add_up, fan=2) for own in groups]
    wholes = each(_with_records, wholes, [[r] for r in records] if are_compared else [records])
    whole = folded(wholes, partial(_merged, overlap=overlap), fan=2)
    merged: Intake | None = computed([whole], "Summarising")[0]
    return merged


def _describe(shard: Shard, *, blank: State, labels: pl.Series) -> Record:
    return files.record_of_rows(blank.kind, labelled(shard, labels))


def _start(shard: Shard, *, labels: pl.Series) -> Any:
    data = labelled(shard, labels)
    return data.take(np.arange(min(len(data), EXCERPT_START)))


def _has_twin(shard: Shard, *, labels: pl.Series, grouping: Grouping, held: list[Any]) -> bool:
    return any(grouping.twins(part, labelled(shard, labels)) for part in held)


def _count_runs(shard: Shard, *, labels: pl.Series, blank: State, old: Ints, own: Ints) -> int:
    """Count how many of the new files' `own` runs occur in a shard (see `fingerprints.py`).

    If it has an `old` run, of an earlier file, the result is more than `own` could account for.
    """
    data = labelled(shard, labels)
    return len(own) + 1 if count_runs(blank.kind, data, old) else count_runs(blank.kind, data, own)


def _summarize(
    shard: Shard, *, labels: pl.Series, first: int, blank: State, reading: Reading
) -> Intake:
    data, intake = labelled(shard, labels), Intake(blank, reading)
    data = replace(data, times=data.times + first)
    intake.place(data, data)
    intake.finish()
    return intake


def _with_records(intake: Intake | None, records: list[Record]) -> Intake | None:
    return intake and Intake(files.with_records(intake.state, records), intake.reading)


def _merged(intakes: list[Any], *, overlap: Overlap | None) -> Intake | None:
    """Merge some shards' histories into one, or return `None` if they conflict.

    A conflict is not raised, since Dask would log that as the failure of a task.
    """
    if None in intakes:
        return None
    merged = Intake(intakes[0].state, intakes[0].reading, overlap)
    merged.counts["skipped"] = sum(intake.counts["skipped"] for intake in intakes)
    try:
        for other in intakes[1:]:
            merging.add_history(merged, other.state)
    except OverlapError:
        return None
    merged.finish()
    return merged
