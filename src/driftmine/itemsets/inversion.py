"""Möbius inversion: from the counts of closed itemsets to row weights that sum to them."""

from typing import NamedTuple

import numpy as np

from driftmine.core.arrays import Codes, Flags, Ints, plain
from driftmine.core.jit import inline, kernel
from driftmine.itemsets.rows import Rows


class Trie(NamedTuple):
    """Itemsets as paths from node 0. Edges are an open-addressed table; a node is a slot + 1."""

    edges: Ints  # for each slot, its parent node and item in one word, or 0
    rows: Codes  # for each node, one more than the row that ends there, or 0
    parents: Flags  # for each node, whether any edge leaves it


def inverted(counts: Rows, label_count: int, max_steps: int) -> Rows | None:
    """Weights whose sums over the supersets of each itemset are its `low` and `extra`.

    `None` if that takes over `max_steps`. Rarest items come first in the trie, so that few of a
    row's subsets are paths in it.
    """
    lengths = np.diff(counts.offsets)
    by_rank = np.bincount(counts.codes, minlength=label_count).argsort(kind="stable")
    entries = np.repeat(np.arange(len(lengths)) << 32, lengths) | by_rank.argsort()[counts.codes]
    entries.sort()
    ranks = entries.astype(np.int32)
    weights = Rows(counts.offsets, ranks, counts.low.copy(), counts.extra.copy())
    slots = 2 << len(ranks).bit_length()
    trie = Trie(np.zeros(slots, np.int64), np.zeros(slots + 1, np.int32), np.zeros(slots + 1, bool))
    longest_first = plain(np.argsort(-lengths, kind="stable"), np.int64)
    if not _subtract_from_subsets(weights, trie, longest_first, max_steps):
        return None
    return weights._replace(codes=counts.codes)


@kernel
def _subtract_from_subsets(rows: Rows, trie: Trie, longest_first: Ints, steps: int) -> bool:
    """When a row's turn comes, all its supersets have been taken from it: its weights are final."""
    longest = 0
    for row in longest_first:
        _insert(trie, rows, row)
        longest = max(longest, rows.offsets[row + 1] - rows.offsets[row])
    nodes, places = np.zeros(longest + 1, np.int64), np.zeros(longest + 1, np.int64)
    for row in longest_first:
        depth, places[0] = 0, rows.offsets[row]
        while depth >= 0 and (rows.low[row] or rows.extra[row]):
            place = places[depth]
            if place == rows.offsets[row + 1]:
                depth -= 1
                continue
            places[depth] += 1
            steps -= 1
            node = _slot(trie, nodes[depth], rows.codes[place]) + 1
            subset = trie.rows[node] - 1
            if subset >= 0 and subset != row:
                rows.low[subset] -= rows.low[row]
                rows.extra[subset] -= rows.extra[row]
            if trie.parents[node]:
                depth += 1
                nodes[depth], places[depth] = node, place + 1
        if steps < 0:
            return False
    return True


@inline
def _insert(trie: Trie, rows: Rows, row: int) -> None:
    node = 0
    for place in range(rows.offsets[row], rows.offsets[row + 1]):
        slot = _slot(trie, node, rows.codes[place])
        trie.edges[slot], trie.parents[node] = _edge(node, rows.codes[place]), True
        node = slot + 1
    trie.rows[node] = row + 1


@inline
def _slot(trie: Trie, node: int, item: int) -> int:
    """The slot of an edge, or the empty one where it would go."""
    edge, last = _edge(node, item), len(trie.edges) - 1
    slot = (edge * 0x2545F4914F6CDD1D >> 32) & last
    while trie.edges[slot] != edge and trie.edges[slot] != 0:
        slot = (slot + 1) & last
    return slot


@inline
def _edge(node: int, item: int) -> int:
    return (node << 31) + item + 1
