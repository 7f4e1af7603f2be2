"""For each kind of event, the rows that hold it: the state of the paper's RFE-B-Miner.

The maximal episode MF_i of the paper is the events that stand `min_sup_i` or further back in
their queues, so the queues are the base for every threshold and error bound at once, and their
lengths are the paper's table FR. Neither of its two procedures needs a loop over the levels.
"""

import numpy as np

from driftmine.core.arrays import Codes, Ints
from driftmine.core.jit import inline, kernel

FRONT, BACK, LIMIT = range(3)  # a queue is pool[FRONT:BACK], and has room up to LIMIT

# A full queue of n rows moves to 2n + 1 fresh places, which take n + 1 more rows to fill. So a
# row pays for two places that its queue has left behind, and two that it still has.
PLACES_PER_ROW = 4


class Queues:
    """A queue of ascending rows for each code, for rows below a fixed capacity."""

    def __init__(self, capacity: int) -> None:
        self.bounds = np.zeros((0, 3), np.int64)
        self.pool = np.empty(PLACES_PER_ROW * capacity, np.int32)
        self._used = 0

    def lengths(self, codes: Codes | slice) -> Ints:
        """How many rows hold each of these codes."""
        return self.bounds[codes, BACK] - self.bounds[codes, FRONT]

    def rows(self, codes: Codes) -> Ints:
        """The rows that hold any of these codes, ascending."""
        queues = [self.pool[front:back] for front, back, _ in self.bounds[codes]]
        return np.sort(np.concatenate(queues)).astype(np.int64)

    def push(self, codes: Codes, row: int, kinds: int) -> None:
        """Take in the codes of the rows from `row` on, all of them below `kinds`."""
        if kinds > len(self.bounds):
            self.bounds = np.concatenate([self.bounds, np.zeros((kinds, 3), np.int64)])
        self._used = gfe_b_update(self.bounds, self.pool, self._used, codes, row)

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


@kernel
def gfe_b_update(bounds: Ints, pool: Codes, used: int, arrived: Codes, row: int) -> int:
    """Procedure 1. An event that makes its queue `n` long joins the end of each MF_i up to `n`.

    Returns how much of the pool is used.
    """
    for event in arrived:
        back = bounds[event, BACK]
        if back == bounds[event, LIMIT]:
            front = bounds[event, FRONT]
            length = back - front
            for i in range(length):
                pool[used + i] = pool[front + i]
            bounds[event, FRONT], back = used, used + length
            bounds[event, LIMIT] = used = back + length + 1
        pool[back] = row
        bounds[event, BACK] = back + 1
        row += 1
    return used


@kernel
def rfe_b_deduction(bounds: Ints, deleted: Codes) -> None:
    """Procedure 2. All of a kind move up their queue, so each MF_i loses its first of that kind.

    That is the E-delete of Theorem 4.2.
    """
    for event in deleted:
        bounds[event, FRONT] += 1


@kernel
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
