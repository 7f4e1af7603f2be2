"""What a new file has in common with those that were taken in before."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from driftmine.core.arrays import Flags, Ints, Masks
from driftmine.core.data import BasketData
from driftmine.history.hashing import mixed
from driftmine.history.ledger import RECEIPT, Page, all_receipts, arrivals, fingerprints
from driftmine.history.outline import POINTS, combined, edges, outline_of

SURE = 8  # so many equal baskets are no coincidence

_ENDING = slice(-SURE - 1, -1)  # the baskets before a file's last, which may have been cut


class Origin(NamedTuple):
    """The file that baskets were read from, and the condition that chose its rows."""

    path: Path
    where: str | None


class Shared(NamedTuple):
    """Stretches of time in which earlier files had baskets that a new one seems to repeat."""

    starts: Ints
    ends: Ints
    surplus: Ints  # how many more baskets the new file has there
    difference: Masks  # its digest less the earlier one: 0 where the baskets are the same


class Survey:
    """One pass over a file in bounded memory: its receipt, and which earlier ones it repeats."""

    def __init__(self, ledger: Sequence[Page] = (), origin: Origin | None = None) -> None:
        self.receipt = np.zeros(1, RECEIPT)
        self.receipt["outline"] = outline_of(np.zeros(0, np.int64), np.zeros(0, np.uint64))
        self._earlier = earlier = all_receipts(ledger)
        self._starts, self._ends = edges(earlier["outline"])
        # What this file has up to each earlier one's last row, and in each of its stretches.
        self._before_last, self._through_last = np.zeros((2, len(earlier)), np.uint64)
        self._counts = np.zeros(self._starts.shape, np.int64)
        self._digests = np.zeros(self._starts.shape, np.uint64)
        self._has_last = np.zeros(len(earlier), np.bool_)
        self._ending_rows = np.full((len(earlier), SURE), -1)  # where it has each one's ending
        self._has_bytes = np.zeros(len(earlier), np.bool_) if origin is None else self._read(origin)
        self._keyed = self._varied = False

    @property
    def baskets(self) -> int:
        return int(self.receipt["baskets"][0])

    @property
    def same(self) -> bool:
        """Whether an earlier file had just these baskets; or these bytes, and no fewer rows."""
        earlier, own = self._earlier, self.receipt
        chosen = (earlier["condition"] == 0) | (earlier["condition"] == own["condition"])
        same_bytes = self._has_bytes & (earlier["bytes"] == own["bytes"])
        return bool(((earlier["digest"] == own["digest"]) | (same_bytes & chosen)).any())

    @property
    def continues(self) -> bool:
        """Whether it begins with an earlier file, or overlaps one."""
        return bool(self.grown_from() or len(self.shared().starts) or self.repeated_rows)

    @property
    def repeated_rows(self) -> int:
        """With keys but no times: how many of its first rows repeat the end of an earlier file."""
        rows = self._earlier["outline"]["times"]
        shifts = rows[:, _ENDING] - self._ending_rows
        found = (self._ending_rows >= 0) & (shifts > 0) & (shifts == shifts[:, :1]) & self._varied
        return int((rows[:, -1] - shifts[:, 0] + 1).max(initial=0, where=found.all(axis=1)))

    @property
    def starts_inside(self) -> bool:
        """Whether it starts after an earlier export of the same data did, and overlaps it."""
        oldest = self._earlier["outline"]["oldest"][self._overlapping()]
        return bool((oldest < self.receipt["outline"]["oldest"]).any())

    def watch(self, batches: Iterable[BasketData]) -> Iterator[BasketData]:
        """Pass the batches on, having looked at each."""
        for batch in batches:
            if batch.bad_rows:  # other options may yet make them good
                self.receipt["checksum"] = 0
            if len(batch):
                prints = fingerprints(batch)
                self._varied |= len(batch.labels) >= SURE
                self._follow(batch, prints)
                if batch.clock.timed:
                    self._compare(batch, prints)
                elif batch.keys is not None:
                    self._find_endings(batch, prints)
            yield batch

    def extend(self, other: "Survey") -> None:
        """Take in the survey of other baskets of the same file, against the same ledger."""
        own, theirs = self.receipt, other.receipt
        if other.baskets and theirs["last_row"][0] >= own["last_row"][0]:
            for name in ("last_row", "last_tick", "last_term", "last_print"):
                own[name] = theirs[name]
        own["baskets"] += theirs["baskets"]
        own["digest"] += theirs["digest"]
        own["outline"] = combined(own["outline"], theirs["outline"])
        self._before_last += other._before_last
        self._through_last += other._through_last
        self._counts += other._counts
        self._digests += other._digests
        self._has_last |= other._has_last
        self._ending_rows = np.maximum(self._ending_rows, other._ending_rows)
        self._keyed |= other._keyed
        self._varied |= other._varied

    def grown_from(self) -> tuple[Any, bool] | None:
        """The receipt of the longest file that this one begins with, and if its end was cut."""
        whole, cut = self._beginnings()
        places = np.flatnonzero(whole | cut)
        if not len(places):
            return None
        longest = places[np.argmax(2 * self._earlier["last_row"][places] + whole[places])]
        return self._earlier[longest], not whole[longest]

    def shared(self) -> Shared:
        """The stretches of the other earlier files that are exports of the same data."""
        earlier = self._earlier["outline"]
        surplus, difference = self._counts - earlier["counts"], self._digests - earlier["digests"]
        overlapping = self._overlapping() & ~np.logical_or(*self._beginnings())
        chosen = overlapping[:, None] & (self._counts > 0)
        return Shared(self._starts[chosen], self._ends[chosen], surplus[chosen], difference[chosen])

    def _overlapping(self) -> Flags:
        """An equal basket with a key says much. Without keys, servers log equal lines too.

        But a later export lacks nothing of an earlier one, and has few late lines beside it.
        Either file may have been cut within its first or last time, so those say nothing against.
        """
        own, counts = self.receipt["outline"], self._earlier["outline"]["counts"]
        surplus = self._counts - counts
        equal = (counts > 0) & (self._digests == self._earlier["outline"]["digests"])
        covered = (own["oldest"] < self._starts) & (self._ends <= own["times"][0, -1])
        covered[:, -1] = False
        lacking = covered & (counts > 0) & ~equal & (surplus <= 0)
        matches = equal.sum(axis=1)
        if self._keyed:
            return np.array(4 * (matches + self._has_last) > lacking[:, -POINTS:].sum(axis=1))
        telling = (matches >= 2) | (self._varied & (counts.sum(axis=1, where=equal) > SURE))
        few_late = surplus.sum(axis=1, where=covered) <= 1 + counts.sum(axis=1, where=covered) // 2
        return np.array(telling & few_late & (lacking.sum(axis=1) <= matches // 16))

    def _beginnings(self) -> tuple[Flags, Flags]:
        """Which earlier files this one begins with; and which, but for their last basket."""
        earlier = self._earlier
        cut = self._before_last == earlier["digest"] - earlier["last_term"]
        cut &= (earlier["baskets"] > SURE) | self._has_bytes
        return self._through_last == earlier["digest"], cut

    def _read(self, origin: Origin) -> Flags:
        """Note the file's checksum, and say which earlier files its bytes begin with."""
        size, sizes = origin.path.stat().st_size, self._earlier["bytes"].tolist()
        checksums = _checksums(origin.path, {size, *(each for each in sizes if each < size)})
        self.receipt["bytes"], self.receipt["checksum"] = size, checksums[size]
        if origin.where:
            self.receipt["condition"] = _word(hashlib.sha256(origin.where.encode()).digest())
        found = np.array([checksums.get(each, 0) for each in sizes], np.uint64)
        return np.array((found != 0) & (found == self._earlier["checksum"]))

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

    def _compare(self, batch: BasketData, prints: Masks) -> None:
        running, own = _running(prints), self.receipt
        firsts, lasts = batch.times.searchsorted([self._starts, self._ends])
        self._counts += lasts - firsts
        self._digests += running[lasts] - running[firsts]
        self._has_last |= np.isin(self._earlier["last_print"], prints)
        self._keyed = batch.keys is not None
        own["outline"] = combined(own["outline"], outline_of(batch.times, prints))

    def _find_endings(self, batch: BasketData, prints: Masks) -> None:
        """Without times an outline is one of rows, so its last stretches are single baskets."""
        rows, own = arrivals(batch, 0), self.receipt
        endings, order = self._earlier["outline"]["digests"][:, _ENDING], prints.argsort()
        places = order[prints[order].searchsorted(endings) % len(order)]
        self._ending_rows = np.where(prints[places] == endings, rows[places], self._ending_rows)
        own["outline"] = combined(own["outline"], outline_of(rows, prints))


def _running(hashes: Masks) -> Masks:
    """The sums of the first 0, 1, 2... hashes."""
    return np.cumsum(np.concatenate([np.zeros(1, np.uint64), hashes]))


def _checksums(path: Path, sizes: Iterable[int]) -> dict[int, int]:
    """A checksum of the file's first so many bytes, for each size."""
    checksums, hasher = {}, hashlib.sha256()
    with path.open("rb") as file:
        for size in sorted(sizes):
            while chunk := file.read(min(size - file.tell(), 2**20)):
                hasher.update(chunk)
            checksums[size] = _word(hasher.digest())
    return checksums


def _word(digest: bytes) -> int:
    return int.from_bytes(digest[:8])
