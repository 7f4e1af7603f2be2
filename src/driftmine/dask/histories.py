"""A history of each shard, merged in a tree."""

from copy import deepcopy
from dataclasses import asdict, replace
from functools import reduce
from itertools import groupby
from operator import add
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl
from dask.sizeof import sizeof

from driftmine.core.data import BasketData
from driftmine.core.errors import held_warnings
from driftmine.dask.graph import computed, each, folded
from driftmine.dask.parts import Parts, read_parts
from driftmine.dask.shards import Shard, Shards, assembled, baskets_in
from driftmine.history.intake import Intake, Update
from driftmine.history.ledger import RECEIPT, Page, Receipts, with_receipts
from driftmine.history.settings import Settings
from driftmine.history.state import State
from driftmine.history.survey import Survey
from driftmine.history.upkeep import added
from driftmine.models.history import BasketHistory, report_intake
from driftmine.models.streams import reading_of, to_remember, zoned
from driftmine.read import ReadOptions

sizeof.register(BasketHistory, lambda history: history.info().bytes)


class _Files(NamedTuple):
    """The files of a source, by what a history has seen of them."""

    new: list[int]  # their parts
    receipts: list[Receipts]  # of the new ones
    continuing: list[Path]
    skipped: int  # the baskets of those that it has taken in whole


def update(history: BasketHistory, source: Any, **options: Unpack[ReadOptions]) -> Update:
    """As `history.update`, with the work done on the cluster: all that is new, or on error none.

    A file that continues or overlaps one that the history has taken in is added by this process,
    which holds the baskets to compare it with.
    """
    with history.transaction():
        before = history._timeline.state
        reading = reading_of(Path(), options, before.reading)  # a frame has columns, as a file has
        parts = read_parts(source, zoned(reading, before.settings.tz), events=False, stream=True)
        files = _files(parts, before)
        intake = Intake(before)
        if files.new:
            summary = _summary(Shards.of(parts.take(files.new)), parts.labels, before)
            intake.take_history(_with_ledger(summary, files.receipts))
        intake.pass_over(files.skipped, sum(parts.facts[at].bad.count for at in files.new))
        history._hold(replace(intake.state, reading=to_remember(reading) or before.reading))
        rest = history.update(files.continuing, **options) if files.continuing else Update()
    report_intake(before, intake)
    return Update(*map(add, intake.update, rest))


def _files(parts: Parts, state: State) -> _Files:
    """Each file is surveyed on its own, so that its receipt is the one that one machine makes."""
    if not parts.files:
        return _Files(list(range(len(parts.tasks))), [], [], 0)
    by_file = groupby(range(len(parts.tasks)), parts.files.__getitem__)
    places = [tuple(own) for _, own in by_file]
    shared = {"labels": parts.labels, "ledger": state.ledger}
    tasks = [folded(each(_survey, assembled(parts.take(own)), **shared), _joined) for own in places]
    files, digests = _Files([], [], [], 0), set[int]()
    for own, survey in zip(places, computed(tasks, "Reading"), strict=True):
        digest = int(survey.receipt["digest"][0])
        if survey.same or (digest in digests and not parts.is_grouped):
            files = files._replace(skipped=files.skipped + survey.baskets)
        elif survey.continues:
            files.continuing.append(parts.files[own[0]][1])
        else:
            files.new.extend(own)
            files.receipts.append(survey.receipt)
            digests.add(digest)
    return files


def _summary(shards: Shards, labels: pl.Series, before: State) -> State:
    """Positions go on from the newest that the history holds."""
    start, settings = 0 if shards.clock.timed else before.extent.end, before.settings
    shards.report()
    leaves = each(_summarised, shards.placed, labels=labels, settings=settings, start=start)
    merged: BasketHistory = computed([folded(leaves, _merged, fan=2)], "Summarising")[0]
    return merged._timeline.state


def _with_ledger(state: State, of_files: list[Receipts]) -> State:
    receipts = np.concatenate([np.zeros(0, RECEIPT), *of_files])
    if not state.clock.timed:
        later = receipts["baskets"].sum() - receipts["baskets"].cumsum()
        receipts["last_tick"] = state.extent.end - 1 - later
    return replace(state, ledger=with_receipts((), receipts[receipts["baskets"] > 0]))


def _labelled(shard: Shard, labels: pl.Series) -> BasketData:
    data = baskets_in(shard)
    return replace(data, labels=labels.gather(data.labels.cast(pl.UInt32)))


def _survey(shard: Shard, *, labels: pl.Series, ledger: tuple[Page, ...]) -> Survey:
    survey = Survey(ledger)
    next(survey.watch([_labelled(shard, labels)]))
    return survey


def _joined(surveys: list[Survey]) -> Survey:
    whole = deepcopy(surveys[0])
    for survey in surveys[1:]:
        whole.extend(survey)
    return whole


def _summarised(
    shard: Shard, *, labels: pl.Series, settings: Settings, start: int
) -> BasketHistory:
    history, data = BasketHistory(**asdict(settings)), _labelled(shard, labels)
    history._hold(added(history._timeline.state, replace(data, times=data.times + start)))
    return history


def _merged(histories: list[BasketHistory]) -> BasketHistory:
    """Only the last merge, into the caller's history, has anything to warn of."""
    first, *others = histories
    whole = BasketHistory(**first._settings)
    whole._hold(first._timeline.state)
    with held_warnings():
        return reduce(BasketHistory.merge, others, whole)
