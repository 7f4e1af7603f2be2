"""Tell which baskets a history already holds, and complete those that were cut short."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driftmine.core.arrays import Flags, Ints, Masks, offsets_of
from driftmine.core.data import BasketData, extent, places
from driftmine.frames import Spans
from driftmine.history.block import Block, joined, taken
from driftmine.history.hashing import mixed
from driftmine.history.ledger import fingerprints, identities
from driftmine.history.pieces import concatenated
from driftmine.history.state import State


class Twins(NamedTuple):
    """Baskets with the key and time of one that is held."""

    rows: Ints  # their places among the new baskets
    held: BasketData
    held_rows: Ints
    equal: Flags  # whether the items are the same too


def twins(state: State, data: BasketData) -> Twins | None:
    """Without times, a key is enough; but keys that merely start again at 1 are no twins."""
    parts = state.held(extent(data.times) if data.clock.timed else state.extent)
    parts = [part for part in parts if part.keys is not None]
    if not parts:
        return None
    held = joined(parts)
    rows, held_rows = _pairs(identities(data), identities(held))
    equal = fingerprints(taken(data, rows)) == fingerprints(taken(held, held_rows))
    if not data.clock.timed and (
        equal.sum() * 2 <= len(rows) or (~equal).sum() > 1 + len(rows) / 10
    ):
        return None
    return Twins(rows, held, held_rows, equal)


def completions(data: BasketData, found: Twins, *, unite: bool) -> tuple[BasketData, BasketData]:
    """The held twins that lack items, and what they become.

    A new twin must have all the items of the held one, unless the two are parts to `unite`.
    """
    old = taken(found.held, found.held_rows[~found.equal])
    new = taken(data, found.rows[~found.equal])
    offsets, codes, labels = concatenated([(x.offsets, x.codes, x.labels) for x in (old, new)])
    width, pair = max(len(labels), 1), np.tile(np.arange(len(old)), 2)
    pairs, items = np.divmod(np.unique(np.repeat(pair, np.diff(offsets)) * width + codes), width)
    lengths = np.bincount(pairs, minlength=len(old))
    both = replace(old, offsets=offsets_of(lengths), codes=items.astype(np.int32), labels=labels)
    longer = (lengths > np.diff(old.offsets)) & (unite | (lengths == np.diff(new.offsets)))
    rows = np.flatnonzero(longer)[old.times[longer].argsort(kind="stable")]
    return taken(old, rows), taken(both, rows)


def without(state: State, times: Ints, prints: Masks) -> tuple[State, Flags]:
    """Drop one held basket for each ascending time and fingerprint; and say which were held."""
    wanted, found = mixed(times.astype(np.uint64)) + prints, np.zeros(len(times), np.bool_)
    blocks = list(state.blocks)
    for place, data in enumerate(block.data for block in state.blocks):
        first, last = places(data.times, extent(times))
        if first == last:
            continue
        near, missing = data.between(first, last), np.flatnonzero(~found)
        held = mixed(near.times.astype(np.uint64)) + fingerprints(near)
        rows, held_rows = _pairs(wanted[missing], held)
        if len(rows):
            found[missing[rows]] = True
            blocks[place] = Block.of(
                taken(data, np.delete(np.arange(len(data)), first + held_rows))
            )
    return replace(state, blocks=tuple(block for block in blocks if len(block.data))), found


class Overlap:
    """The baskets of a file that repeat those taken in from earlier files, over known times."""

    def __init__(self, state: State, spans: Spans) -> None:
        self._state, self._spans = state, spans
        self._claimed = np.zeros(0, np.uint64)  # held baskets that earlier batches have matched

    def rolled_up(self, data: BasketData) -> Flags:
        """Those that can no longer be compared one by one, and are taken to be repeats."""
        return (self._spans.locate(data.times) >= 0) & (self._state.spans.locate(data.times) >= 0)

    def held(self, data: BasketData) -> Flags:
        """Those without keys that equal a held one. Each held one accounts for only one."""
        repeats = self._spans.locate(data.times) >= 0
        parts = self._state.held(extent(data.times[repeats]))
        if not parts:
            return np.zeros(len(data), np.bool_)
        held, prints = np.concatenate(list(map(fingerprints, parts))), fingerprints(data)[repeats]
        copies = _counts(held, prints) - _counts(self._claimed, prints)
        order = prints.argsort(kind="stable")
        matched = np.empty(len(prints), np.bool_)
        earlier_copies = np.arange(len(order)) - prints[order].searchsorted(prints[order])
        matched[order] = earlier_copies < copies[order]
        self._claimed = np.concatenate([self._claimed, prints[matched]])
        repeats[repeats] = matched
        return repeats


def _counts(among: Masks, wanted: Masks) -> Ints:
    ascending = np.sort(among)
    return ascending.searchsorted(wanted, "right") - ascending.searchsorted(wanted)


def _pairs(one: Masks, other: Masks) -> tuple[Ints, Ints]:
    """The places of the hashes that both have."""
    _, here, there = np.intersect1d(one, other, return_indices=True)
    return here, there
