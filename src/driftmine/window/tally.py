"""Add the heads in some events to the counts of a tree, or take them away.

The walk follows the tree and searches for nothing. A node has an entry for each step where it
ends, with the latest head that gets there, and reads each place after those once. Walking
backward, each entry of an extension is one head; walking forward, it brings the earlier heads
that still reach it, which are a range.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftmine.core.arrays import Codes, Ints
from driftmine.core.jit import inline, lean_kernel, prefetch
from driftmine.core.work import progress
from driftmine.episodes.steps import Layout, Span, Steps
from driftmine.window.tree import ROOT, Records, Tables, Tree, claim_cell, home_slot, make_room

Signs = NDArray[np.int8]

SKIP, PASS, COUNT = range(3)  # what to do at a node: nothing, go to its children, or count too

_PLACES_PER_CALL = 2**22  # between two looks at Ctrl-C

# `low` and `high` are the first and last heads that reach an entry, as entries of the first step.
_ENTRY = np.dtype([(name, np.uint32) for name in ("place", "reach", "low", "high")])
# `counted` is the head after the last that an extension has counted; `cursor` is 0 if it is not
# to be visited, so that its entries fall in a bin.
_EXTENSION = np.dtype([(name, np.int64) for name in ("gain", "entries", "counted", "cursor")])
# A visit's own entries are from `start` to `stop`, and its children's go from `free`.
_VISIT = np.dtype([(name, np.int64) for name in ("node", "start", "stop", "free", "is_first_step")])


class _Job(NamedTuple):
    layout: Layout
    signs: Signs  # of each place
    forward: bool
    modes: NDArray[np.uint8]  # of each node
    visits: Records  # a stack
    entries: Records
    scanned: Records  # the entries of one node's extensions
    tokens: NDArray[np.uint32]  # of each of those
    extensions: Records  # by token; all 0 between visits
    met: Codes  # the distinct tokens


def tally(tree: Tree, nodes: Ints, steps: Steps, signs: Signs, span: Span, forward: bool) -> None:
    """Count the extensions of some nodes, each head with the sign of its step."""
    if len(steps) < len(steps.events):
        signs = signs[steps.step_at]
    if not forward:
        steps, signs = steps.mirrored, signs[::-1].copy()
    places, tokens = len(steps.events), 2 * steps.alphabet
    job = _Job(
        steps.layout(span),
        signs,
        forward,
        _modes(tree, nodes),
        visits=np.empty(len(tree), _VISIT),
        entries=np.empty(8 * places + 1, _ENTRY),
        scanned=np.empty(2 * places, _ENTRY),
        tokens=np.empty(2 * places, np.uint32),
        extensions=np.zeros(tokens, _EXTENSION),
        met=np.empty(tokens + 1, np.int32),
    )
    job.visits[0], waiting = (ROOT, 0, 0, 1, True), 1
    while waiting:
        progress("Counting", 0, None)
        tree.reserve(6 * tokens + 2**16)
        if job.visits[waiting - 1]["free"] + 2 * places > len(job.entries):
            job = job._replace(entries=np.tile(job.entries.view(np.uint32), 2).view(_ENTRY))
        waiting = _walk(tree.tables, job, waiting)


def _modes(tree: Tree, nodes: Ints) -> NDArray[np.uint8]:
    modes, parents = np.full(len(tree), SKIP, np.uint8), tree.tables.nodes["parent"]
    modes[nodes] = COUNT
    above = parents[nodes]
    while len(above := above[modes[above] == SKIP]):
        modes[above] = PASS
        above = parents[above]
    return modes


@lean_kernel
def _walk(tables: Tables, job: _Job, waiting: int) -> int:
    """Make visits until an array may be full, or for a while. Returns how many still wait."""
    budget = _PLACES_PER_CALL
    while waiting and budget > 0:
        visit = job.visits[waiting - 1]
        if visit.free + len(job.scanned) > len(job.entries):
            break
        if tables.used[0] + 6 * len(job.extensions) > len(tables.cells):
            break
        scanned, met = _scan_all(job) if visit.node == ROOT else _scan(job, visit)
        siblings = waiting - 1
        waiting = _record(tables, job, siblings, met)
        for index in range(scanned if waiting > siblings else 0):
            extension = job.extensions[job.tokens[index]]
            job.entries[extension.cursor] = job.scanned[index]
            extension.cursor += extension.cursor != 0
        for index in range(met):
            extension = job.extensions[job.met[index]]
            extension.gain = extension.entries = 0
            extension.counted = extension.cursor = 0
        budget -= scanned + 1
    return waiting


@inline
def _scan_all(job: _Job) -> tuple[int, int]:
    """Every place is a head of its own event."""
    layout, met = job.layout, 0
    for place in range(len(layout.events)):
        job.scanned[place].place, job.scanned[place].reach = place, layout.reach[place]
        met = _meet(job, place, 2 * layout.events[place], job.signs[place], met)
    return len(layout.events), met


@inline
def _scan(job: _Job, visit: Any) -> tuple[int, int]:
    """List the entries of a node's extensions. Returns how many, and how many extensions."""
    layout, entries, is_first_step = job.layout, job.entries, visit.is_first_step
    size = met = 0
    low = visit.start if is_first_step else 0
    for index in range(visit.start, visit.stop):
        entry = entries[index]
        step_end, stop = int(layout.step_end[entry.place]), int(entry.reach)
        if index + 1 < visit.stop:
            stop = min(stop, int(layout.step_end[entries[index + 1].place]))
        high = index if is_first_step else int(entry.high)
        low = low if is_first_step else max(low, int(entry.low))
        for place in range(entry.place + 1, stop):
            joins = place < step_end
            token, heads = 2 * layout.events[place] + joins, 1
            if job.forward and not (joins and is_first_step):
                while entries[low].reach <= place:
                    low += 1
                extension = job.extensions[token]
                heads, extension.counted = high + 1 - max(low, extension.counted), high + 1
            found = job.scanned[size]
            found.place, found.reach = place, entry.reach
            found.low, found.high = low, high
            met = _meet(job, size, token, heads * job.signs[place], met)
            size += 1
    return size, met


@inline
def _meet(job: _Job, index: int, token: int, gain: int, met: int) -> int:
    extension = job.extensions[token]
    job.tokens[index] = job.met[met] = token
    extension.gain += gain
    extension.entries += 1
    return met + (extension.entries == 1)  # type: ignore[no-any-return]


@inline
def _record(tables: Tables, job: _Job, top: int, met: int) -> int:
    """Count the extensions of the top visit, and put its children's visits in its place."""
    visit, first = job.visits[top], top
    node, free, is_first_step = tables.nodes[visit.node], visit.free, visit.is_first_step
    counting = job.modes[visit.node] == COUNT
    make_room(tables, node, met)
    for index in range(met):
        prefetch(tables.cells, node.start + home_slot(node, job.met[index]))
    for index in range(met):
        token = job.met[index]
        extension, cell = job.extensions[token], tables.cells[claim_cell(tables.cells, node, token)]
        cell.count += extension.gain if counting else 0
        if cell.child == ROOT:
            node.highest = max(node.highest, cell.count)
            continue
        tables.nodes[cell.child].count = cell.count
        if job.modes[cell.child] != SKIP:
            child = job.visits[top]
            child.node, child.start = cell.child, free
            child.is_first_step = node.length == 0 or (is_first_step and token & 1)
            extension.cursor = free
            child.stop = free = free + extension.entries
            top += 1
    for index in range(first, top):
        job.visits[index].free = free
    return top
