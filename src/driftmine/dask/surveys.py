"""What each file has in common with earlier ones. Its receipt is the one that one machine makes."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from dask.delayed import Delayed

from driftmine.core.errors import quote
from driftmine.dask.graph import computed, each, folded
from driftmine.dask.parts import Parts
from driftmine.dask.shards import Shard, assembled, labelled
from driftmine.history.ledger import Page, all_receipts
from driftmine.history.survey import Origin, Survey
from driftmine.read.files import readable


class File(NamedTuple):
    """One of a source's files."""

    path: Path
    places: list[int]  # of its parts
    survey: Survey

    @property
    def continues(self) -> bool:
        """Whether an earlier file had some of its baskets, and was not just the same."""
        return self.survey.continues and not self.survey.same


def places_by_file(parts: Parts) -> list[list[int]]:
    """The parts of each file."""
    return [list(own) for _, own in groupby(range(len(parts.tasks)), parts.files.__getitem__)]


def surveyed(files: list[list[int]], parts: Parts, ledger: Sequence[Page]) -> list[File]:
    """The files that have these parts, each compared with a ledger."""
    return _surveyed(files, parts, Page(all_receipts(ledger)), [None] * len(files))


def surveyed_in_order(files: list[File], parts: Parts, ledger: Sequence[Page]) -> list[File]:
    """The same files, each compared with those before it too."""
    before, own = all_receipts(ledger), np.concatenate([file.survey.receipt for file in files])
    is_filled = own["baskets"] > 0
    known = (len(before) + is_filled.cumsum()[:-1]).tolist()
    page = Page(np.concatenate([before, own[is_filled]]))
    return [files[0], *_surveyed([file.places for file in files[1:]], parts, page, known)]


def _surveyed(
    files: list[list[int]], parts: Parts, page: Page, known: Sequence[int | None]
) -> list[File]:
    """Each file is compared with so many of the page's first receipts."""
    ledgers = each(_first, known, page=page)
    tasks = [_task(parts.take(own), ledger) for own, ledger in zip(files, ledgers, strict=True)]
    surveys = zip(files, computed(tasks, "Comparing"), strict=True)
    return [File(parts.files[own[0]].path, own, survey) for own, survey in surveys]


def _task(file: Parts, ledger: Delayed) -> Delayed:
    shards, (_, path, size) = assembled(file), file.files[0]
    used = None if any(facts.bad.count for facts in file.facts) else size
    of_bytes = each(_of_bytes, [ledger], origin=Origin(path, file.reading.where), used=used)
    of_baskets = each(_of_baskets, shards, [ledger] * len(shards), labels=file.labels)
    return folded([*of_bytes, *of_baskets], _joined)


def _first(count: int | None, *, page: Page) -> list[Page]:
    return [Page(page.receipts[:count])]


def _of_bytes(ledger: list[Page], *, origin: Origin, used: int | None) -> Survey:
    """A checksum stands for the baskets only if they `used` every byte: a file may have grown."""
    with readable(quote(origin.path, 200)):
        survey = Survey(ledger, origin)
    survey.receipt["checksum"] *= survey.receipt["bytes"] == used
    return survey


def _of_baskets(shard: Shard, ledger: list[Page], *, labels: pl.Series) -> Survey:
    survey = Survey(ledger)
    next(survey.watch([labelled(shard, labels)]))
    return survey


def _joined(surveys: list[Survey]) -> Survey:
    whole = deepcopy(surveys[0])
    for survey in surveys[1:]:
        whole.extend(survey)
    return whole
