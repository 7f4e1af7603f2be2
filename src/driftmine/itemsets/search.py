"""The depth-first search for frequent itemsets.

A branch adds one candidate to its parent's itemset, and has the later candidates as its own.
An item that is in every row of an itemset is *perfect*: it changes no count below that point, so
it is set aside, and one find stands for a whole family of itemsets. The earlier slots of a
parent stay with a branch only to show that a find is not closed, or not maximal, so no thread
needs another's results.
"""

from typing import NamedTuple

from driftmine.core.arrays import Codes, Ints
from driftmine.core.heap import replace_lowest
from driftmine.core.jit import inline, lean_kernel, part
from driftmine.core.work import THRESHOLD, claim
from driftmine.itemsets.branch import Branch, by_bits, by_lists, needs_rows, take_pivot
from driftmine.itemsets.families import Families, binomial
from driftmine.itemsets.stack import ALL, MAXIMAL, Goal, Level, Path, Scratch, Stack

DONE, PAUSED, NEEDS_ROOM = range(3)


class Finds(NamedTuple):
    """Where one thread's results go."""

    families: Families
    cell_limit: int  # past this, the next family might not fit
    best: Ints  # with `top`: a min-heap of the highest counts so far, at first all 0


@lean_kernel
def search(
    root: Stack,
    own: Stack,
    path: Path,
    scratch: Scratch,
    finds: Finds,
    goal: Goal,
    signals: Ints,
    until_step: int,
) -> int:
    """Search on from `path` until a step, a full buffer or the end. Level 0 is in `root`."""
    progress = path.progress[0]
    while progress.steps < until_step:
        if progress.families == len(finds.families.count) or progress.cells > finds.cell_limit:
            break
        depth = progress.depth
        parent, child = path.levels[depth], path.levels[depth + 1]
        if depth and parent.taken == parent.branches:
            progress.depth -= 1
            continue
        fits = parent.slot_top + parent.slots < len(own.items)
        if not fits or parent.top + parent.room > len(own.bits):
            return NEEDS_ROOM
        turn = parent.taken if depth else claim(signals)
        if turn >= parent.branches:
            return DONE
        parent.taken += 1

        # With `top`, the most frequent go first, to raise the bar early.
        slot = parent.first_candidate + (parent.branches - 1 - turn if len(finds.best) else turn)
        source = own if depth else root
        bar = max(goal.threshold, signals[THRESHOLD])
        progress.steps += 4
        if 0 <= source.sums[parent.first_slot + slot] < bar:
            continue
        branch = Branch(parent, slot, child)
        _start(source, path, branch)
        if slot < 0 or (needs_rows(parent, goal) and (goal.kind != ALL or slot + 1 < parent.slots)):
            threshold = goal.threshold if goal.kind == MAXIMAL else bar
            aim = Goal(threshold, goal.kind, goal.min_len, goal.max_len)
            if parent.words:
                steps = by_bits(source, own, path, branch, aim)
            else:
                steps = by_lists(source, own, path, scratch, branch, aim)
            progress.steps += abs(steps)
            if steps < 0:
                continue
        _visit(own, path, child, finds, goal)
        if len(finds.best) and finds.best[0] > signals[THRESHOLD]:
            signals[THRESHOLD] = finds.best[0]  # any thread's bar is right, so a race is harmless
        progress.depth += child.branches > 0
    return PAUSED


@inline
def _start(source: Stack, path: Path, branch: Branch) -> None:
    """Begin a level with no slots. The seed's one branch, slot -1, adds no item."""
    parent, slot, child = branch
    child.sum = source.sums[parent.first_slot + slot]
    child.chosen, child.perfect = parent.chosen + (slot >= 0), parent.perfect
    path.chosen[parent.chosen] = source.items[parent.first_slot + slot]
    child.first_slot, child.top = parent.slot_top, parent.top
    child.slots = child.first_candidate = child.branches = child.taken = 0
    child.words = child.room = 0


@inline
def _visit(own: Stack, path: Path, level: Level, finds: Finds, goal: Goal) -> None:
    """Report the level's itemsets, and settle which of its candidates get a branch."""
    level.slot_top = level.first_slot + level.slots + 1
    candidates = level.slots - level.first_candidate
    whole = level.chosen + level.perfect
    shortest = level.chosen if goal.kind == ALL else whole
    if shortest > goal.max_len or whole + candidates < goal.min_len:
        return
    level.branches = candidates if shortest < goal.max_len else 0
    added, weight = 0, level.sum
    if goal.kind == MAXIMAL and level.slots:
        weight = 0
        if level.words and level.branches:
            added, weight = take_pivot(own, level, goal.threshold)
            level.branches -= added
    if weight > 0 and whole + added >= goal.min_len and shortest + added <= goal.max_len:
        end = level.first_slot + level.slots
        _report(path, level, own.items[end - added : end], weight, shortest + added, finds)
        if len(finds.best):
            _raise_bar(finds.best, weight, shortest + added, whole - shortest, goal)


@inline
def _report(
    path: Path, level: Level, added: Codes, weight: int, required: int, finds: Finds
) -> None:
    progress, families = path.progress[0], finds.families
    for items in (part(path.chosen, 0, level.chosen), part(path.perfect, 0, level.perfect), added):
        codes = part(families.codes, progress.cells, len(items))
        for place in range(len(items)):
            codes[place] = items[place]
        progress.cells += len(items)
    families.required[progress.families] = required
    families.count[progress.families] = weight
    progress.families += 1
    families.offsets[progress.families] = progress.cells


@inline
def _raise_bar(best: Ints, weight: int, required: int, optional: int, goal: Goal) -> None:
    """Put a family's count on the heap, once for each of its itemsets."""
    for length in range(max(required, goal.min_len), min(required + optional, goal.max_len) + 1):
        for _ in range(binomial(optional, length - required)):
            if weight <= best[0]:
                return
            replace_lowest(best, weight)
