"""Receipts for the files that were taken in, by which a later file is known to repeat them.

A receipt describes a file's baskets and not its bytes. So it is the same under any name, format
or compression, and for a `Baskets` that was read from the file.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftmine.core.arrays import Flags, Ints, Masks
from driftmine.core.clock import LAST_TICK
from driftmine.core.data import BasketData
from driftmine.core.labels import as_text
from driftmine.frames.spans import Spans, distinct
from driftmine.history.block import key_text
from driftmine.history.hashing import mixed, row_hashes, text_hashes
from driftmine.history.pieces import stacked
from driftmine.store import new_name

_PROBES = 24
_SURE = 8  # equal baskets that show two files to be one, though the next differs
_NEVER = -LAST_TICK - 1  # the time of a probe that a short file lacks

RECEIPT = np.dtype(
    [
        ("baskets", "<i8"),
        ("digest", "<u8"),  # the sum of a term for each, which hashes it with its row
        ("last_row", "<i8"),  # where the last one starts; it may have been cut short
        ("last_term", "<u8"),
        ("last_print", "<u8"),
        ("last_tick", "<i8"),  # where it went in the history
        ("oldest", "<i8"),
        ("probe_times", "<i8", _PROBES),  # the newest distinct times, ascending
        ("probe_digests", "<u8", _PROBES),  # the sum of the fingerprints at each
    ]
)
Receipts = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Page:
    """Some receipts."""

    receipts: Receipts
    name: str = field(default_factory=new_name)

    @classmethod
    def join(cls, pages: Sequence["Page"]) -> "Page":
        return cls(all_receipts(pages))

    @property
    def size(self) -> int:
        return self.receipts.nbytes


def all_receipts(ledger: Sequence[Page]) -> Receipts:
    return np.concatenate([np.zeros(0, RECEIPT), *(page.receipts for page in ledger)])


def with_receipts(ledger: tuple[Page, ...], receipts: Receipts) -> tuple[Page, ...]:
    return stacked([*ledger, Page(receipts)], Page.join, 2**20) if len(receipts) else ledger


def identities(data: BasketData) -> Masks:
    """A hash of each basket's key and time, as far as it has them."""
    hashes = data.times.astype(np.uint64) if data.clock.timed else np.zeros(len(data), np.uint64)
    return mixed(hashes if data.keys is None else hashes + text_hashes(key_text(data.keys)))


def fingerprints(data: BasketData) -> Masks:
    """A hash of each basket's key, time and items."""
    items = row_hashes(data.offsets, data.codes, text_hashes(as_text(data.labels)))
    return mixed(items + identities(data))


def arrivals(batch: BasketData, seen: int) -> Ints:
    """The row of its file at which each basket starts, after `seen` baskets of earlier batches."""
    return np.arange(seen, seen + len(batch)) if batch.arrival is None else batch.arrival


class Survey:
    """One pass over a file in bounded memory: its receipt, and which earlier ones it repeats."""

    def __init__(self, ledger: Sequence[Page] = ()) -> None:
        self.receipt = np.zeros(1, RECEIPT)
        self.receipt["oldest"], self.receipt["probe_times"] = LAST_TICK, _NEVER
        self._earlier = all_receipts(ledger)
        # This file's digests up to each earlier one's last row, and at its probes.
        self._before_last, self._through_last = np.zeros((2, len(self._earlier)), np.uint64)
        self._probed = np.zeros((len(self._earlier), _PROBES), np.uint64)
        self._keyed = False

    @property
    def baskets(self) -> int:
        return int(self.receipt["baskets"][0])

    @property
    def same(self) -> bool:
        """Whether an earlier file had just these baskets."""
        return bool((self._earlier["digest"] == self.receipt["digest"]).any())

    @property
    def continues(self) -> bool:
        """Whether it begins with an earlier file, or repeats the end of one."""
        return bool(self.grown_from() or len(self.overlaps().starts))

    def watch(self, batches: Iterable[BasketData]) -> Iterator[BasketData]:
        """Pass the batches on, having looked at each."""
        for batch in batches:
            if len(batch):
                prints = fingerprints(batch)
                self._follow(batch, prints)
                if batch.clock.timed:
                    self._probe(batch, prints)
            yield batch

    def extend(self, other: "Survey") -> None:
        """Take in the survey of other baskets of the same file, against the same ledger."""
        own, theirs = self.receipt, other.receipt
        if other.baskets and theirs["last_row"][0] >= own["last_row"][0]:
            for name in ("last_row", "last_tick", "last_term", "last_print"):
                own[name] = theirs[name]
        own["baskets"] += theirs["baskets"]
        own["digest"] += theirs["digest"]
        own["oldest"] = np.minimum(own["oldest"], theirs["oldest"])
        self._add_probes(theirs["probe_times"][0], theirs["probe_digests"][0])
        self._before_last += other._before_last
        self._through_last += other._through_last
        self._probed += other._probed
        self._keyed |= other._keyed

    def grown_from(self) -> tuple[Any, bool] | None:
        """The receipt of the longest file that this one begins with, and if its end was cut."""
        whole, cut = self._beginnings()
        places = np.flatnonzero(whole | cut)
        if not len(places):
            return None
        longest = places[np.argmax(2 * self._earlier["last_row"][places] + whole[places])]
        return self._earlier[longest], not whole[longest]

    def overlaps(self) -> Spans:
        """The times covered by the other earlier files whose end this one repeats.

        Logs of different servers share baskets by chance, but not all of those at several times
        in a row. An earlier file may have stopped in the middle of its last time.
        """
        times = self._earlier["probe_times"]
        equal = (self._probed == self._earlier["probe_digests"]) & (times != _NEVER)
        if self._keyed:
            repeated = equal.any(axis=1)
        else:
            inside = (times > self.receipt["oldest"])[:, :-1]
            misses = (inside & ~equal[:, :-1]).sum(axis=1)
            repeated = (equal.sum(axis=1) >= 2) & (misses <= inside.sum(axis=1) // 8)
        repeated &= ~np.logical_or(*self._beginnings())
        oldest, newest = self._earlier["oldest"][repeated], times[repeated, -1]
        return Spans.of(zip(oldest.tolist(), (newest + 1).tolist(), strict=True))

    def _beginnings(self) -> tuple[Flags, Flags]:
        """Which earlier files this one begins with; and which, but for their last basket."""
        earlier = self._earlier
        cut = (self._before_last == earlier["digest"] - earlier["last_term"]) & (
            earlier["baskets"] > _SURE
        )
        return self._through_last == earlier["digest"], cut

    def _follow(self, batch: BasketData, prints: Masks) -> None:
        rows, own = arrivals(batch, self.baskets), self.receipt
        terms = mixed(prints + rows.astype(np.uint64))
        order = rows.argsort(kind="stable")
        running, ascending, last = _running(terms[order]), rows[order], order[-1]
        self._before_last += running[ascending.searchsorted(self._earlier["last_row"])]
        self._through_last += running[ascending.searchsorted(self._earlier["last_row"], "right")]
        own["baskets"] += len(batch)
        own["digest"] += running[-1:]
        if rows[last] >= own["last_row"][0]:
            own["last_row"], own["last_tick"] = rows[last], batch.times[last]
            own["last_term"], own["last_print"] = terms[last], prints[last]

    def _probe(self, batch: BasketData, prints: Masks) -> None:
        running = _running(prints)

        def digests_at(times: Ints) -> Masks:
            firsts, lasts = (
                batch.times.searchsorted(times),
                batch.times.searchsorted(times, "right"),
            )
            return running[lasts] - running[firsts]

        self._probed += digests_at(self._earlier["probe_times"])
        self._keyed = batch.keys is not None
        newest = distinct(batch.times)[-_PROBES:]
        self._add_probes(newest, digests_at(newest))
        self.receipt["oldest"] = np.minimum(self.receipt["oldest"], batch.times[0])

    def _add_probes(self, times: Ints, digests: Masks) -> None:
        own = self.receipt
        times = np.append(own["probe_times"], times)
        digests = np.append(own["probe_digests"], digests)
        newest = np.append(np.full(_PROBES, _NEVER), np.unique(times))[-_PROBES:]
        own["probe_times"] = newest
        own["probe_digests"] = ((newest[:, None] == times) * digests).sum(axis=1)


def _running(hashes: Masks) -> Masks:
    """The sums of the first 0, 1, 2... hashes."""
    return np.cumsum(np.concatenate([np.zeros(1, np.uint64), hashes]))
