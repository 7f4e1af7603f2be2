"""The few rows of a window that can share an episode with some given ones.

An excerpt holds whole steps, and a whole span on either side of each given row. So an occurrence
that touches such a row is the same in the excerpt as in the window, whatever is left out between.
"""

from typing import NamedTuple

import numpy as np

from driftmine.core.arrays import Codes, Ints, stable_order
from driftmine.core.clock import LAST_TICK
from driftmine.core.jit import helper, inline, lean_kernel
from driftmine.episodes.steps import Span
from driftmine.window.queues import FRONT, rows_before
from driftmine.window.ring import Coded, Mark, Ring

# The versions of a key's track in a slide, as the low bits of its key.
AFTER, NEW_END = 1, 2  # as it is now, and not as it was; its new end, and not its old one
_VERSIONS = 4


class Slide(NamedTuple):
    """Both ends of each key's track, before and after a slide, where they have changed steps."""

    rows: Coded
    changed: Coded  # the rows of those steps: the first at the old end, and the last at the new


class _Anchors(NamedTuple):
    """Points in keys' tracks, each just before a row and at a time."""

    keys: Codes
    rows: Ints
    times: Ints


class _Tracks(NamedTuple):
    times: Ints
    bounds: Ints
    pool: Codes  # empty where there are no keys: the one track is then the rows themselves
    first: int
    stop: int


class _Reach(NamedTuple):
    ticks: int
    steps: int
    ties_are_steps: bool


class Excerpts:
    """Excerpts of one ring, for one span."""

    def __init__(self, ring: Ring, span: Span, ties_are_steps: bool) -> None:
        self._ring = ring
        self._reach = _Reach(min(span.within, 2**63 - 1), min(span.width, 2**62), ties_are_steps)

    def around(self, rows: Ints) -> Coded:
        """Around some ascending rows."""
        found = self._ring.coded(rows)
        return self._near(_Anchors(found.keys, rows, found.times), self._reach, self._ring.end)

    def of_slide(self, mark: Mark) -> Slide:
        """Around all that has changed since a mark. Rows leave first, and then others come."""
        ring, moved = self._ring, mark.moved[::-1]
        left = ring.coded(slice(mark.first, ring.first))
        came = ring.coded(slice(mark.stop, ring.end))
        keys = 1 if ring.keys is None else len(ring.keys.dictionary)
        lasts, firsts = np.full(keys, -LAST_TICK), np.full(keys, LAST_TICK)
        np.maximum.at(lasts, left.keys, left.times)
        for rows in (*moved, came):
            np.minimum.at(firsts, rows.keys, rows.times)
        early = self._beside(ring.first, lasts, mark.stop)
        late = self._beside(mark.stop, firsts, mark.stop)
        past_late = slice(len(late.times), None)
        versions = [
            self._version(0, [left, early, *moved], slice(len(left.times)), lasts),
            self._version(AFTER, [early, *moved], slice(0), lasts),
            self._version(NEW_END, [late, *moved], past_late, firsts),
            self._version(NEW_END | AFTER, [late, came], past_late, firsts),
        ]
        return Slide._make(map(Coded.concat, zip(*versions, strict=True)))

    def _beside(self, row: int, edges: Ints, stop: int) -> Coded:
        """The rows before `stop` that share a span with a step at `row`, at its key's edge."""
        keys = np.flatnonzero(np.abs(edges) < LAST_TICK).astype(np.int32)
        anchors = _Anchors(keys, np.full(len(keys), row), edges[keys])
        return self._near(anchors, self._reach._replace(steps=self._reach.steps - 1), stop)

    def _version(self, version: int, parts: list[Coded], own: slice, edges: Ints) -> Slide:
        """A step has changed if it has one of the rows `own`, or a changed row had its time."""
        rows = Coded.concat(parts)
        is_changed = (rows.times == edges[rows.keys]) & self._reach.ties_are_steps
        is_changed[own] = True
        has_changed = np.zeros(len(edges), np.bool_)
        has_changed[rows.keys[is_changed]] = True
        tracks = rows._replace(keys=_VERSIONS * rows.keys + version)
        return Slide(tracks.where(has_changed[rows.keys]), tracks.where(is_changed))

    def _near(self, anchors: _Anchors, reach: _Reach, stop: int) -> Coded:
        ring, order = self._ring, stable_order(anchors.keys.astype(np.int64))
        bounds, pool = np.empty((0, 4), np.int64), np.empty(0, np.int32)
        if ring.keys is not None:
            bounds, pool = ring.keys.queues.bounds, ring.keys.queues.pool
        tracks = _Tracks(ring.times, bounds, pool, ring.first, stop)
        by_key = _Anchors(anchors.keys[order], anchors.rows[order], anchors.times[order])
        rows = np.empty(stop - ring.first, np.int64)
        return ring.coded(rows[: _gather(tracks, by_key, reach, rows)])


@lean_kernel
def _gather(tracks: _Tracks, anchors: _Anchors, reach: _Reach, rows: Ints) -> int:
    """Anchors come by key and row. Each goes back to where the last stopped, and on to the next."""
    size = done = 0
    for index in range(len(anchors.keys)):
        key, time = anchors.keys[index], anchors.times[index]
        if index == 0 or anchors.keys[index - 1] != key:
            done = _slot(tracks, key, 0)
        is_last = index + 1 == len(anchors.keys) or anchors.keys[index + 1] != key
        at = _slot(tracks, key, anchors.rows[index])
        limit = _slot(tracks, key, tracks.stop if is_last else anchors.rows[index + 1])
        start = _extend(tracks, reach, time, range(at - 1, done - 1, -1)) + 1
        done = _extend(tracks, reach, time, range(at, limit, 1))
        for slot in range(start, done):
            rows[size] = _row(tracks, slot)
            size += 1
    return size


@helper
def _extend(tracks: _Tracks, reach: _Reach, time: int, slots: range) -> int:
    """The first of these slots that is out of reach. A step at `time` itself is not counted."""
    steps, last = 0, time
    for slot in slots:
        tick = tracks.times[_row(tracks, slot)]
        steps += tick != last or not reach.ties_are_steps
        if steps > reach.steps or abs(tick - time) > reach.ticks:
            return slot
        last = tick
    return slots.stop


@inline
def _slot(tracks: _Tracks, key: int, row: int) -> int:
    """Where in a key's track the rows from `row` on begin."""
    if len(tracks.pool) == 0:
        return max(row, tracks.first)
    return int(tracks.bounds[key, FRONT] + rows_before(tracks.bounds, tracks.pool, key, row))


@inline
def _row(tracks: _Tracks, slot: int) -> int:
    return int(tracks.pool[slot]) if len(tracks.pool) else slot
