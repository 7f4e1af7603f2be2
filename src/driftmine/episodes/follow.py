"""Count given episodes, by joining the places of their events from the last to the first.

Time is mirrored here, so an entry is a head with its earliest end, and every suffix's head count
is met on the way. Episodes are taken in order, and one starts from the suffix it shares with the
one before.
"""

from typing import NamedTuple

import numpy as np

from driftmine.core import work
from driftmine.core.arrays import Flags, Ints, offsets_of
from driftmine.core.jit import helper, inline, kernel
from driftmine.core.query import Measure
from driftmine.episodes.measures import Gauge, anchor_of, count_of, entry_of, place_of
from driftmine.episodes.spelling import Spelled
from driftmine.episodes.steps import Index, Layout, Places, Span, Steps

_SHARED = 14  # the longest suffix that is kept; longer ones take turns in two more lists
_BATCH = 32
_SMALL = 1 << 20  # entries: less work than this is done in the calling thread


class Heads(NamedTuple):
    """Episode `i` has the heads from `offsets[i]` to `offsets[i + 1]`, each a step, ascending."""

    offsets: Ints
    starts: Ints
    ends: Ints  # the earliest for each


class _Job(NamedTuple):
    episodes: Spelled  # mirrored
    order: Ints
    lowest: bool  # count an episode no higher than any of its suffixes
    chosen: Flags  # the places whose heads count; empty for all
    counts: Ints
    offsets: Ints  # where in `entries` to leave each episode's own; empty for nowhere
    entries: Ints


class Follower:
    """Counts and heads of any episodes, in some steps and under one span."""

    def __init__(self, steps: Steps, span: Span, threads: int | None) -> None:
        self._steps, self._span = steps.mirrored, span
        self._layout = self._steps.layout(span)
        self._threads = work.thread_count(threads)

    def count(self, episodes: Spelled, measure: Measure, heads: Flags | None = None) -> Ints:
        """Under `head`, `heads` may flag the steps at which heads count."""
        chosen = np.zeros(0, np.bool_) if heads is None else heads[::-1][self._steps.step_at]
        return self._run(episodes, measure, chosen, np.zeros(0, np.int64)).counts[::-1].copy()

    def heads(self, episodes: Spelled, counts: Ints) -> Heads:
        """The heads of episodes with these head counts."""
        job = self._run(episodes, "head", np.zeros(0, np.bool_), offsets_of(counts[::-1]))
        entries, step_at, last = job.entries[::-1], self._steps.step_at, len(self._steps) - 1
        starts, ends = step_at[entries & 0xFFFFFFFF], step_at[entries >> 32]
        return Heads(offsets_of(counts), last - starts, last - ends)

    def _run(self, episodes: Spelled, measure: Measure, chosen: Flags, offsets: Ints) -> _Job:
        steps, mirrored = self._steps, episodes.mirrored()
        order = mirrored.label_order()
        entries = np.empty(offsets.max(initial=0), np.int64)
        counts = np.empty_like(order)
        job = _Job(mirrored, order, measure == "total", chosen, counts, offsets, entries)
        gauge = Gauge.of("total" if measure == "head" else measure, steps, self._span)
        sizes, index = steps.frequencies[mirrored.tokens >> 1], steps.index
        signals = work.new_signals()

        def follow() -> None:
            lists = np.empty((_SHARED + 2, sizes.max(initial=0) + 1), np.int64)
            lengths, lowest = np.zeros((2, _SHARED + 2), np.int64)
            _follow_all(self._layout, index, gauge, job, lists, lengths, lowest, signals)

        if sizes.sum() < _SMALL:
            follow()
        else:
            work.run(follow, signals, self._threads, -(-len(order) // _BATCH), "Counting")
        return job


@kernel
def _follow_all(
    layout: Layout,
    index: Index,
    gauge: Gauge,
    job: _Job,
    lists: Ints,
    lengths: Ints,
    lowest: Ints,
    signals: Ints,
) -> None:
    """`lists[d]` holds `lengths[d]` entries of the last episode's first `d + 1` tokens."""
    offsets, tokens = job.episodes
    previous = kept = 0
    while True:
        batch = work.claim(signals) * _BATCH
        if batch >= len(job.order):
            return
        for turn in range(batch, min(batch + _BATCH, len(job.order))):
            row = job.order[turn]
            first, length = offsets[row], offsets[row + 1] - offsets[row]
            shared = 0
            while (
                shared < min(kept, length) and tokens[first + shared] == tokens[previous + shared]
            ):
                shared += 1
            for depth in range(shared, length):
                if work.stopped(signals):
                    return
                level, token = _level(depth), tokens[first + depth]
                places = index.places[index.offsets[token >> 1] : index.offsets[(token >> 1) + 1]]
                if depth == 0:
                    for at in range(len(places)):
                        lists[0, at] = entry_of(places[at], places[at])
                    lengths[0] = lowest[0] = len(places)
                else:
                    above = _level(depth - 1)
                    entries = lists[above, : lengths[above]]
                    lengths[level] = _join(layout, entries, places, token & 1, lists[level])
                    lowest[level] = min(lowest[above], lengths[level])
            previous, kept, level = first, min(length, _SHARED), _level(length - 1)
            entries = lists[level, : lengths[level]]
            count = _count(layout, gauge, job.chosen, entries)
            job.counts[row] = lowest[level] if job.lowest else count
            for at in range(len(entries) if len(job.offsets) else 0):
                job.entries[job.offsets[row] + at] = entries[at]


@inline
def _level(depth: int) -> int:
    return depth if depth < _SHARED else _SHARED + (depth & 1)


@helper
def _join(layout: Layout, entries: Ints, places: Places, joins: int, into: Ints) -> int:
    """The entries of an episode with one more event, which is at `places`. Returns how many."""
    size = at = 0
    for index in range(len(entries)):
        anchor, place = anchor_of(entries[index]), place_of(entries[index])
        start, stop = layout.step_end[place] + 0, layout.reach[anchor] + 0
        if joins:  # anywhere in the step: a given step need not be in the order of the codes
            start, stop = place, start
            while start and layout.step_end[start - 1] == stop:
                start -= 1
        elif index + 1 < len(entries):
            stop = min(stop, layout.step_end[place_of(entries[index + 1])])
        at = _gallop(places, at, start)
        while at < len(places) and places[at] < stop:
            into[size] = entry_of(anchor, places[at])
            size, at = size + 1, at + 1
    return size


@inline
def _gallop(places: Places, low: int, start: int) -> int:
    """The first index from `low` on whose place is at least `start`."""
    stride = 1
    while low + stride <= len(places) and places[low + stride - 1] < start:
        low, stride = low + stride, 2 * stride
    while stride > 1:
        stride >>= 1
        low += stride * (places[min(low + stride, len(places)) - 1] < start)
    return min(low, len(places))


@inline
def _count(layout: Layout, gauge: Gauge, chosen: Flags, entries: Ints) -> int:
    if len(chosen) == 0:
        return count_of(layout, gauge, entries)
    count = 0
    for index in range(len(entries)):
        count += chosen[place_of(entries[index])]
    return count
