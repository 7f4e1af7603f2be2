"""Finds and joins the two parts of a basket that the end of an input has cut.

A basket may be made of several rows: those with one key, such as an order number, those in one
bucket of time, or those that follow each other within a gap. A file can end in the middle of one:

    monday.csv     order 7: bread     order 8: milk
    tuesday.csv    order 8: eggs      order 9: tea

Order 8 must count once, as `{milk, eggs}`. So the baskets at the end of an input stay *open*, which
means that they may yet get more items. A basket that the history already has (a *held* one) and a
new one with the same identity are *twins*. This module pairs twins and builds their union.
`intake.py` and `overlap.py` decide which pairs really are one basket.

Times are integers, in the *ticks* of `core/clock.py`.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from driftmine.core.arrays import Flags, Ints, Masks, offsets_of
from driftmine.core.clock import LAST_TICK, TICKS, Clock
from driftmine.core.data import BasketData
from driftmine.core.hashing import text_hashes, word_hashes
from driftmine.core.jit import kernel
from driftmine.core.recoding import key_text
from driftmine.read import Reading

LONGEST_PAUSE = 6 * TICKS["h"]  # after this long, a key that comes again may be a new basket's


class TwinSide(NamedTuple):
    """The held side or the new side of some twins. Each array has an element for each pair."""

    start: Ints
    end: Ints  # the time of the last row
    items: Ints  # the number of items in its largest basket


class Twins(NamedTuple):
    """Pairs of held and new baskets that have the same identity, and so may be one basket.

    A side of a pair is usually one basket, but can be several, as when a new basket bridges the gap
    between two held ones.
    """

    grouping: "Grouping"
    held_baskets: BasketData  # all that were compared, including those in no pair
    of_held: Ints  # the pair that each held basket is in, or -1
    of_new: Ints  # the same for each new basket
    held: TwinSide
    new: TwinSide
    united: BasketData  # the items of both, in no order of time, with the new basket's `arrival`

    @property
    def distance(self) -> Ints:
        """The ticks between the two; at most 0 if they share some time."""
        held, new = self.held, self.new
        return np.asarray(np.maximum(new.start - held.end, held.start - new.end))

    @property
    def gains(self) -> Flags:
        """Whether the new basket has an item that the held one lacks."""
        return self.united.items.lengths > self.held.items

    def continuations(self) -> Flags:
        """Given that the held baskets are open, return which pairs are one basket.

        Twins by bucket or by gap always are. A key may be used again for another basket, so it
        needs more evidence. Either the new basket is the first of its input and follows soon, as
        when a file was split, or it starts with the held one and has all its items, as when it was
        exported again.
        """
        held, new = self.held, self.new
        if self.grouping.by != "key":
            return np.ones(len(self.united), np.bool_)
        is_first, is_whole = arrivals(self.united) == 0, self.united.items.lengths == new.items
        if not self.united.clock.timed:
            return np.asarray(is_first | is_whole)
        lasted = np.maximum(held.end - held.start, new.end - new.start)
        is_soon = self.distance <= np.maximum(lasted, LONGEST_PAUSE)
        return np.asarray((is_first & is_soon) | (is_whole & (new.start == held.start)))

    def members(self, pairs: Flags) -> tuple[Flags, Flags]:
        """Which held baskets, and which new ones, are in the flagged pairs."""
        flags = np.append(pairs, False)  # a basket in no pair has -1, which picks this False
        return flags[self.of_held], flags[self.of_new]

    def unite(self, pairs: Flags) -> BasketData:
        """One basket for each flagged pair, in order of time."""
        rows = np.flatnonzero(pairs)
        return self.united.take(rows[self.united.times[rows].argsort(kind="stable")])

    def unite_all(self) -> BasketData:
        """One basket for every pair, in order of time."""
        return self.unite(np.ones(len(self.united), np.bool_))


@dataclass(frozen=True)
class Grouping:
    """What makes rows one basket: a key, a period, or following each other within a gap."""

    by: Literal["key", "bucket", "gap"]
    has_keys: bool = True  # with a bucket or a gap: whether each key, such as a user, has its own
    gap: int = 0  # in ticks

    @classmethod
    def of(cls, reading: Reading, clock: Clock) -> "Grouping | None":
        """`None` where nothing identifies a basket, as for single rows or periods without times."""
        if reading.basket:
            return cls("key")
        if not (reading.groups_by_time and clock.timed):
            return None
        has_keys = bool(reading.by or reading.group)
        if reading.gap is None:
            return cls("bucket", has_keys)
        return cls("gap", has_keys, clock.duration(reading.gap, "gap", zero=True).longest)

    def identities(self, data: BasketData) -> Masks:
        """A hash of what the parts of one basket have in common."""
        if self.has_keys and data.keys is not None:
            hashes = text_hashes(key_text(data.keys))
        else:
            hashes = np.zeros(len(data), np.uint64)
        return word_hashes(hashes) + data.times.view(np.uint64) if self.by == "bucket" else hashes

    def twins(self, held: BasketData, new: BasketData, until: int = LAST_TICK) -> Twins | None:
        """How held baskets pair with the new ones that start up to a tick; `None` if none do."""
        ours, theirs = self.identities(held), self.identities(new)
        candidates = np.flatnonzero(np.isin(theirs, ours) & (new.times <= until))
        if not len(candidates):
            return None
        near = new.take(candidates)
        if not held.clock.timed:
            # Without times, `times` holds positions in the history, and a new basket has none yet.
            # Sorting it last gives the united basket the position of the held one.
            near = replace(near, times=np.full(len(near), LAST_TICK))
        times = np.concatenate([held.times, near.times])
        ends = np.concatenate([held.last_times, near.last_times])
        identities = np.concatenate([ours, theirs[candidates]])
        reach = self.gap if self.by == "gap" else -1
        groups = _chains(np.lexsort((times, identities)), identities, times, ends, reach)
        common = np.intersect1d(groups[: len(held)], groups[len(held) :])
        if not len(common):
            return None
        pairs = np.where(np.isin(groups, common), common.searchsorted(groups), -1)
        of_held, of_near, of_new = pairs[: len(held)], pairs[len(held) :], np.full(len(new), -1)
        of_new[candidates] = of_near
        sides = _side(held, of_held, len(common)), _side(near, of_near, len(common))
        united = _unite(held, near, pairs[times.argsort(kind="stable")], len(common))
        arrival = np.zeros(len(common), np.int64)
        arrival[of_near[of_near >= 0]] = arrivals(new)[candidates][of_near >= 0]
        united = replace(united, arrival=arrival)
        if held.clock.timed:
            united = replace(united, ends=np.maximum(sides[0].end, sides[1].end))
        return Twins(self, held, of_held, of_new, *sides, united)

    def still_open(self, data: BasketData, batch: BasketData) -> Flags:
        """Return which baskets of `data` the next input could continue.

        `batch` is the end of the present input, and `data` has the baskets that were made from it.
        """
        if self.by == "key":
            return np.asarray(arrivals(data) == arrivals(batch).max())
        if self.by == "bucket":
            return np.asarray(data.times >= batch.times[-1])
        return np.asarray(data.last_times >= int(batch.last_times.max()) - self.gap)


def arrivals(data: BasketData) -> Ints:
    """The row of its source at which each basket or event starts."""
    return np.arange(len(data)) if data.arrival is None else data.arrival


def _side(data: BasketData, pairs: Ints, count: int) -> TwinSide:
    """Summarise one side's baskets for each of `count` pairs. `pairs` has each basket's pair."""
    start, end = np.full(count + 1, LAST_TICK), np.full(count + 1, -LAST_TICK)
    np.minimum.at(start, pairs, data.times)  # the spare element takes the baskets in no pair
    np.maximum.at(end, pairs, data.last_times)
    items = np.zeros(count + 1, np.int64)
    np.maximum.at(items, pairs, data.items.lengths)
    return TwinSide(start[:-1], end[:-1], items[:-1])


def _unite(held: BasketData, new: BasketData, pairs: Ints, count: int) -> BasketData:
    """A basket for each pair. `pairs` is given for the baskets of both, in order of time."""
    both = BasketData.concat([held, new])
    width, of_item = max(len(both.labels), 1), np.repeat(pairs, both.items.lengths)
    # Pack each (pair, item) into one number, so that `unique` sorts them and drops duplicates.
    owners, codes = np.divmod(np.unique((of_item * width + both.codes)[of_item >= 0]), width)
    # Take the first basket of each pair. The slice leaves out pair -1, which sorts first.
    earliest = both.take(np.unique(pairs, return_index=True)[1][-count:])
    offsets = offsets_of(np.bincount(owners, minlength=count))
    return replace(earliest, offsets=offsets, codes=codes.astype(np.int32), values=None, bad_rows=0)


@kernel
def _chains(order: Ints, identities: Masks, times: Ints, ends: Ints, reach: int) -> Ints:
    """Number the groups of baskets with one identity that follow each other within `reach`.

    `order` sorts the baskets by identity and time. A `reach` of -1 has no limit.
    """
    groups, group, end = np.empty(len(order), np.int64), -1, 0
    for position in range(len(order)):
        row = order[position]
        is_other = position == 0 or identities[row] != identities[order[position - 1]]
        if is_other or (reach >= 0 and times[row] - end > reach):
            group, end = group + 1, ends[row]
        groups[row], end = group, max(end, ends[row])
    return groups
