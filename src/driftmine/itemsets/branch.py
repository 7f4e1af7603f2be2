"""Make a level from one slot of its parent: find what is frequent beside it, and keep its rows."""

from typing import NamedTuple

from driftmine.core.arrays import Ints
from driftmine.core.jit import helper, inline, part
from driftmine.itemsets.dense import (
    bits_pay,
    intersect,
    is_subset,
    lay_out,
    size_of,
    squeeze,
    to_bits,
    transpose,
)
from driftmine.itemsets.sparse import (
    Cells,
    Table,
    deliver,
    frequent,
    project,
    project_to_masks,
    tally,
)
from driftmine.itemsets.stack import ALL, CLOSED, MAXIMAL, Goal, Level, Path, Scratch, Stack

_SQUEEZE_WORDS = 16  # closing up the gaps pays from this many words,
_SQUEEZE_CANDIDATES = 8  # and this many candidates
_SHARED_WORDS = 4


class Branch(NamedTuple):
    """The step from `parent`, by one of its slots, to `child`."""

    parent: Level
    slot: int
    child: Level


@inline
def _admit(own: Stack, path: Path, child: Level, item: int, weight: int, place: int) -> None:
    """Make a frequent item perfect, or give it a slot; a weight of 0 makes it no candidate."""
    if weight == child.sum:
        path.perfect[child.perfect] = item
        child.perfect += 1
    else:
        slot = child.first_slot + child.slots
        own.items[slot], own.sums[slot], own.places[slot] = item, weight, place
        child.slots += 1
        child.first_candidate += weight == 0


@inline
def _keep_earlier(own: Stack, child: Level, item: int, place: int) -> None:
    """Give an item that is no candidate a slot before the others."""
    child.first_slot -= 1
    child.first_candidate += 1
    child.slots += 1
    own.items[child.first_slot], own.places[child.first_slot] = item, place


@inline
def _copy_slot(own: Stack, slot: int, to: int) -> None:
    own.items[to], own.sums[to], own.places[to] = own.items[slot], own.sums[slot], own.places[slot]


@inline
def _sort_slots(own: Stack, first: int, end: int) -> None:
    """Shell sort by rising sum. The slots are mostly few, and nearly in order."""
    gap = 1
    while 9 * gap < end - first:
        gap = 3 * gap + 1
    while gap:
        for slot in range(first + gap, end):
            item, weight, place = own.items[slot], own.sums[slot], own.places[slot]
            while slot - gap >= first and own.sums[slot - gap] > weight:
                _copy_slot(own, slot - gap, slot)
                slot -= gap
            own.items[slot], own.sums[slot], own.places[slot] = item, weight, place
        gap //= 3


@inline
def needs_rows(child: Level, goal: Goal) -> bool:
    """Whether any branch of this level will have to count something."""
    short = goal.kind != ALL or child.chosen + 1 < goal.max_len
    return bool(child.slots > max(1, child.first_candidate) and short)


@helper
def by_lists(
    source: Stack, own: Stack, path: Path, scratch: Scratch, branch: Branch, goal: Goal
) -> int:
    """Branch from rows that are lists. Returns its steps; negated if it is not closed."""
    parent, slot, child = branch
    table = Table(
        source.offsets[parent.offsets_at :],
        source.cells[parent.items_at :],
        source.weights[parent.weights_at :],
    )
    starts = source.places[parent.first_slot + slot :]
    chosen = source.occurrences[parent.occurrences_at :][starts[0] : starts[1]]
    tallies = scratch.tallies[: parent.slots]
    cells = tally(table, chosen, tallies)
    size = frequent(table, chosen, cells, tallies, goal.threshold, scratch.frequent)
    closed = True
    for other in scratch.frequent[:size]:
        weight, tallies[other] = -tallies[other], 0
        item = source.items[parent.first_slot + other]
        if other == slot or item < 0:
            continue
        if other > slot:
            _admit(own, path, child, item, weight, other)
        elif goal.kind != ALL:
            closed &= weight != child.sum
            _admit(own, path, child, item, 0, other)
    if not closed:
        return -cells
    first, end = child.first_slot, child.first_slot + child.slots
    _sort_slots(own, first, end)
    if not needs_rows(child, goal):
        return cells
    if child.slots <= 64 and not len(table.weights):
        _keep_few(table, chosen, own, scratch.tallies, child)
    else:
        _keep_rows(table, chosen, own, scratch, child)
    return cells


@inline
def _keep_few(table: Table, chosen: Cells, own: Stack, bit_of: Ints, child: Level) -> None:
    """Give the child its rows as bits, where all its slots fit in a word. `bit_of` is all 0."""
    places, masks = own.places[child.first_slot :], own.bits[child.top :]
    for slot in range(child.slots):
        bit_of[places[slot]] = 1 << slot
    child.rows = project_to_masks(table, chosen, bit_of, masks)
    for slot in range(child.slots):
        bit_of[places[slot]] = 0
    if not child.rows:
        masks[0], child.rows = 0, 1
    bits = _place_bits(own, child, child.top + child.rows, (child.rows + 63) >> 6)
    transpose(masks[: child.rows], child.slots, own.bits[bits:])


@inline
def _keep_rows(table: Table, chosen: Cells, own: Stack, scratch: Scratch, child: Level) -> None:
    """Give the child its own rows over its own slots, as lists or as bits."""
    places = own.places[child.first_slot : child.first_slot + child.slots + 1]
    child.offsets_at = child.top
    child.weights_at = child.offsets_at + len(chosen) + 2
    child.items_at = 2 * (child.weights_at + (len(chosen) if len(own.weights) else 0))
    offsets, cells = own.offsets[child.offsets_at :], own.cells[child.items_at :]
    weights = own.weights[child.weights_at :]
    for slot in range(child.slots):
        scratch.renamed[places[slot]] = slot
    child.rows = project(table, chosen, scratch.renamed, Table(offsets, cells, weights))
    for slot in range(child.slots):
        scratch.renamed[places[slot]] = -1

    kept, size = Table(offsets[: child.rows + 1], cells, weights), offsets[child.rows]
    top = (child.items_at + size) // 2 + 1
    words = lay_out(kept, scratch.classes)
    if words and bits_pay(child.rows, size, child.slots, words):
        first = _place_bits(own, child, top, words)
        to_bits(kept, scratch.classes, own.offsets[top:first], own.bits[first : child.top])
    else:
        child.occurrences_at = 2 * top
        occurrences = own.occurrences[child.occurrences_at :]
        deliver(kept, child.first_candidate, places, occurrences, scratch.classes)
        child.top = top + places[child.slots] // 2 + 1
        child.room = _room_below_lists(child.rows, size, child.slots)


@inline
def _place_bits(own: Stack, child: Level, top: int, words: int) -> int:
    """From `top` on come the words' weights, then each slot's rows. Returns where those start."""
    child.words, child.weights_at, child.top = words, top, top + (child.slots + 1) * words
    for slot in range(child.slots):
        own.places[child.first_slot + slot] = top + (slot + 1) * words
    child.room = _room_below_bits(child)
    return top + words


@inline
def _room_below_bits(level: Level) -> int:
    """Words for a set of rows for each slot, for the words' weights, and for spare sets."""
    return int((level.slots + 5) * level.words)


def room_below_lists(rows: int, cells: int, slots: int) -> int:
    """Words for offsets, weights and cells, and then for occurrences, or for bits and spares."""
    return 5 * rows // 2 + 4 * cells // 3 + 4 * slots + 512


_room_below_lists = inline(room_below_lists)


@inline
def by_bits(source: Stack, own: Stack, path: Path, branch: Branch, goal: Goal) -> int:
    """Branch from rows that are bits. Returns its steps; negated if it is not closed."""
    parent, slot, child = branch
    words, first = parent.words, parent.first_slot
    weights = source.weights[parent.weights_at : parent.weights_at + words]
    rows = part(source.bits, source.places[first + slot], words)
    top = child.top + words
    for other in range(first, first + slot if goal.kind == CLOSED else first):
        others = part(source.bits, source.places[other], words)
        # The subset test is quick to fail, but cannot see rows that were dropped for being short.
        if (
            is_subset(rows, others)
            and intersect(rows, others, part(own.bits, top, words), weights) == child.sum
        ):
            return int(first - other - 1)

    child.first_slot += slot if goal.kind != ALL else 0  # the earlier slots go in before it
    for other in range(first + slot + 1, first + parent.slots):
        weight = intersect(
            rows,
            part(source.bits, source.places[other], words),
            part(own.bits, top, words),
            weights,
        )
        if weight >= goal.threshold:
            _admit(own, path, child, source.items[other], weight, top)
            top += words if weight != child.sum else 0
    _sort_slots(own, child.first_slot, child.first_slot + child.slots)

    candidates = child.slots
    earlier = slot if goal.kind == MAXIMAL or (goal.kind == CLOSED and candidates) else 0
    squeezed = candidates >= _SQUEEZE_CANDIDATES and words >= _SQUEEZE_WORDS
    squeezed = squeezed and 0 < size_of(rows) <= 24 * words
    # For closedness alone, a long set of rows is cheaper to point at than to intersect.
    # Only the root, whose `top` is 0, lies in other memory than the child.
    shared = goal.kind == CLOSED and words >= _SHARED_WORDS and parent.top and not squeezed
    for other in range(first + earlier - 1, first - 1, -1):
        if shared:
            _keep_earlier(own, child, source.items[other], source.places[other])
            continue
        weight = intersect(
            rows,
            part(source.bits, source.places[other], words),
            part(own.bits, top, words),
            weights,
        )
        if weight == child.sum:
            return int(-parent.slots * (1 + words // 4))
        if weight >= goal.threshold:
            _keep_earlier(own, child, source.items[other], top)
            top += words
            if not candidates:  # one is enough to show that a leaf is not maximal
                break

    child.words, child.weights_at, child.rows = words, child.top, parent.rows
    own_weights = own.weights[child.top : child.top + words]
    if squeezed:
        bits = own.bits[child.top + words : top]
        child.words = squeeze(rows, bits, weights, own_weights, own.bits[top:])
    else:
        for word in range(len(weights)):
            own_weights[word] = weights[word]
    child.top = top
    child.room = _room_below_bits(child)
    return int((parent.slots - slot + earlier) * (1 + words // 4))


@helper
def take_pivot(own: Stack, child: Level, threshold: int) -> tuple[int, int]:
    """Greedily make a frequent set that no candidate extends, and move its slots to the end.

    Any other maximal set holds some candidate outside it, so its own items need no branches.
    Returns how many they are, and its weight, or 0 if a slot that is no candidate extends it.
    """
    words, first = child.words, child.first_slot
    weights = own.weights[child.weights_at : child.weights_at + words]
    end = first + child.slots
    size, total, held, free = 1, own.sums[end - 1], own.places[end - 1], child.top
    for slot in range(end - 2, first - 1, -1):
        others = part(own.bits, own.places[slot], words)
        weight = intersect(
            part(own.bits, held, words), others, part(own.bits, free, words), weights
        )
        if weight < threshold:
            continue
        if slot < first + child.first_candidate:
            return size, 0
        held, free = free, child.top + (words if free == child.top else 0)
        size, total = size + 1, weight
        moved = own.items[slot], own.sums[slot], own.places[slot]
        for later in range(slot, end - size):
            _copy_slot(own, later + 1, later)
        own.items[end - size], own.sums[end - size], own.places[end - size] = moved
    return size, total
