"""For each kind of event, the rows that hold it: the state of the paper's RFE-B-Miner.

The maximal episode MF_i of the paper is the events that stand `min_sup_i` or further back in
their queues, so the queues are the base for every threshold and error bound at once, and their
lengths are the paper's table FR. Neither of its two procedures needs a loop over the levels.
"""

import numpy as np

from driftmine.core.arrays import Codes, Ints
from driftmine.core.jit import inline, lean_kernel, prefetch

# A queue is pool[FRONT:BACK], and has room up to LIMIT. COMING is 0 between calls.
FRONT, BACK, LIMIT, COMING = range(4)

# A queue that outgrows its room moves to twice the places that it needs. So a row pays for two
# places that its queue has left behind, and two that it still has.
PLACES_PER_ROW = 4


class Queues:
    """A queue of ascending rows for each code, for rows below a fixed capacity."""

    def __init__(self, capacity: int) -> None:
        self.bounds = np.zeros((0, 4), np.int64)
        self.pool = np.empty(PLACES_PER_ROW * capacity, np.int32)
        self._used = 0

    def lengths(self, codes: Codes | slice) -> Ints:
        """How many rows hold each of these codes."""
        return self.bounds[codes, BACK] - self.bounds[codes, FRONT]

    def rows(self, codes: Codes) -> Ints:
        """The rows that hold any of these codes, ascending."""
        queues = [self.pool[front:back] for front, back, *_ in self.bounds[codes]]
        return np.sort(np.concatenate(queues)).astype(np.int64)

    def push(self, codes: Codes, row: int, kinds: int) -> None:
        """Take in the codes of the rows from `row` on, all of them below `kinds`."""
        if kinds > len(self.bounds):
            self.bounds = np.concatenate([self.bounds, np.zeros((kinds, 4), np.int64)])
        met = np.empty(min(kinds, len(codes)) + 1, np.int32)
        self._used = _make_room(self.bounds, self.pool, self._used, codes, met)
        gfe_b_update(self.bounds, self.pool, codes, row)

    def repacked(self, codes: Ints, shift: int, capacity: int) -> "Queues":
        """The queues of these codes, as codes from 0 on, with `shift` taken from every row."""
        queues = Queues(capacity)
        queues.bounds = self.bounds[codes]
        queues._used = _repack(queues.bounds, self.pool, queues.pool, shift)
        return queues

    def pop_oldest(self, codes: Codes) -> None:
        """Let go of the oldest rows, which hold these codes."""
        rfe_b_deduction(self.bounds, codes)

    def pop_newest(self, codes: Codes) -> None:
        """Take back the newest rows, which hold these codes."""
        np.subtract.at(self.bounds[:, BACK], codes, 1)

    def total_frequencies(self, offsets: Ints, codes: Codes) -> Ints:
        """The T-freq of each serial episode, with no limit on its span."""
        counts = np.empty(len(offsets) - 1, np.int64)
        _total_frequencies(self.bounds, self.pool, offsets, codes, counts)
        return counts


@lean_kernel
def gfe_b_update(bounds: Ints, pool: Codes, arrived: Codes, row: int) -> None:
    """Procedure 1. An event that makes its queue `n` long joins the end of each MF_i up to `n`."""
    for event in arrived.view(np.uint32):
        back = bounds[event, BACK]
        pool[np.uint64(back)], bounds[event, BACK] = row, back + 1
        prefetch(pool, back + 16)
        row += 1


@lean_kernel
def rfe_b_deduction(bounds: Ints, deleted: Codes) -> None:
    """Procedure 2. All of a kind move up their queue, so each MF_i loses its first of that kind.

    That is the E-delete of Theorem 4.2.
    """
    for event in deleted.view(np.uint32):
        bounds[event, FRONT] += 1


@lean_kernel
def _total_frequencies(
    bounds: Ints, pool: Codes, offsets: Ints, codes: Codes, counts: Ints
) -> None:
    """Proposition 3.1: the least head count of a suffix, along the rightmost occurrence."""
    for episode in range(len(counts)):
        least = row = len(pool)
        for i in range(offsets[episode + 1] - 1, offsets[episode] - 1, -1):
            heads = rows_before(bounds, pool, codes[i], row) if codes[i] >= 0 else 0
            least = min(least, heads)
            if heads == 0:
                break
            row = pool[bounds[codes[i], FRONT] + heads - 1]
        counts[episode] = least


@lean_kernel
def _make_room(bounds: Ints, pool: Codes, used: int, arriving: Codes, met: Codes) -> int:
    """Move each queue that some arrivals would overflow. Returns how much of the pool is used."""
    kinds = 0
    for event in arriving.view(np.uint32):
        if bounds[event, COMING] == 0:
            met[kinds] = event
            kinds += 1
        bounds[event, COMING] += 1
    for event in met[:kinds]:
        queue = bounds[event]
        if queue[BACK] + queue[COMING] > queue[LIMIT]:
            used = _move(queue, pool, pool[used:], used, 2, 0)
        queue[COMING] = 0
    return used


@lean_kernel
def _repack(bounds: Ints, old: Codes, new: Codes, shift: int) -> int:
    """Each queue gets room to last until the next repacking, if its share of the rows holds."""
    used = 0
    for queue in bounds:
        used = _move(queue, old, new[used:], used, 3, shift)
    return used


@inline
def _move(queue: Ints, pool: Codes, into: Codes, start: int, spread: int, shift: int) -> int:
    """Move a queue to `start`, with `spread` times the places that it needs. Returns their end."""
    rows = pool[queue[FRONT] : queue[BACK]]
    for index in range(len(rows)):
        into[index] = rows[index] - shift
    queue[FRONT], queue[BACK] = start, start + len(rows)
    queue[LIMIT] = start + spread * (len(rows) + queue[COMING])
    return int(queue[LIMIT])


@inline
def rows_before(bounds: Ints, pool: Codes, code: int, row: int) -> int:
    """How many of the rows that hold `code` come before `row`."""
    low, high = bounds[code, FRONT], bounds[code, BACK]
    while low < high:
        middle = (low + high) >> 1
        if pool[middle] < row:
            low = middle + 1
        else:
            high = middle
    return int(low - bounds[code, FRONT])
