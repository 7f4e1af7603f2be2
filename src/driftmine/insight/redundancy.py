"""Leave out the changes that say nothing new."""

import numpy as np

from driftmine.core.arrays import Flags, Floats, Ints
from driftmine.core.patterns import Patterns
from driftmine.insight import shapes
from driftmine.insight.contrast import Contrast, Sides
from driftmine.insight.significance import Tested
from driftmine.insight.stats import LEVEL, ratio, share_score

_FEW = 10  # fewer occurrences than this do not show what usually goes with them
_MILD = 0.2  # a share that moves by less may just have made room for another
_LEAP = 2  # the factor by which a share leaps
_MOSTLY = 0.6  # a change is explained once this much of it is


def weakest_label(sides: Sides, changes: Contrast) -> Floats:
    """For each change, the lowest score of a label: how its share moved among the rest's rows.

    Where the rest is new or has vanished, the label is held against its share of all rows.
    Labels that the query demands need add nothing.
    """
    query, scores = sides.query, np.full(len(changes), np.inf)
    longer = np.flatnonzero(changes.patterns.lengths > query.min_len)
    patterns = changes.patterns.take(longer)
    rows = longer[shapes.owners(patterns)]
    rose = changes.rose[rows]
    high, low = (counts[rows] for counts in changes.oriented(changes.rose))
    rest_high, rest_low = sides.count(shapes.each_left_out(patterns)).oriented(rose)
    imagined = (_FEW - rest_low).clip(0)
    shares = np.minimum(*_label_shares(sides, patterns))[patterns.codes]
    if patterns.opens is not None:  # a label has many places in a span to fall in by chance
        shares = np.sqrt(shares)
    below = low + imagined * shares, np.maximum(rest_low, low) + imagined
    moves = share_score(high, np.maximum(rest_high, high), *below)
    moves[shapes.named(patterns, (*query.containing, *query.starts_with, *query.ends_with))] = (
        np.inf
    )
    np.minimum.at(scores, rows, moves)
    return scores


def unexplained(sides: Sides, tested: Tested, growth: float, top: int) -> Ints:
    """The first `top` changes that those taken before them do not explain.

    A label that leapt is news even among the rows of another change, unless it comes with most of
    them: a new version does not explain away its errors. `growth` is the interval's overall rate over the baseline's.
    """
    changes = tested.changes
    excess = np.abs(changes.count - changes.expected)
    now, then = (shares[changes.patterns.codes] for shares in _label_shares(sides, changes.patterns))
    rose = changes.rose[shapes.owners(changes.patterns)]
    leapt = np.where(rose, now >= _LEAP * then, then >= _LEAP * now)
    by_one, by_wholes = np.zeros((2, len(changes)))
    waiting, taken = np.arange(len(changes)), list[int]()
    while len(waiting) and len(taken) < top:
        row, waiting = int(waiting[0]), waiting[1:]
        taken.append(row)
        alike = waiting[changes.rose[waiting] == changes.rose[row]]
        carried, inside = _carried(sides, changes, row, alike)
        own = ~np.isin(changes.patterns.codes, changes.patterns.take(np.array([row])).codes)
        carried[(carried < _MOSTLY) & (shapes.tally(changes.patterns, leapt & own) > 0)[alike]] = 0
        by_one[alike] = np.maximum(by_one[alike], excess[row] * carried)
        by_wholes[alike[inside]] += excess[row]
        unlike = waiting[changes.rose[waiting] != changes.rose[row]]
        by_one[unlike] = np.maximum(
            by_one[unlike], changes.expected[unlike] * _displaced(changes, row, growth)
        )
        explained = np.maximum(by_one, by_wholes)
        waiting = waiting[
            ((explained < _MOSTLY * excess) & (tested.p_values(explained) <= LEVEL))[waiting]
        ]
    return np.array(taken, np.int64)


def _label_shares(sides: Sides, patterns: Patterns) -> tuple[Floats, Floats]:
    """The share of each label of the dictionary, in the interval and in the baseline."""
    alone = sides.count(shapes.singles(patterns.labels, patterns.opens is not None))
    return np.divide(alone.now.count, alone.now.total), np.divide(alone.then.count, alone.then.total)


def _carried(sides: Sides, changes: Contrast, row: int, others: Ints) -> tuple[Floats, Flags]:
    """How many occurrences of each other pattern one more of this one brings; and its parts."""
    rose = bool(changes.rose[row])
    view, side = (sides.now, changes.now) if rose else (sides.then, changes.then)
    one, patterns = changes.patterns.take(np.array([row])), changes.patterns.take(others)
    own, counts = side.count[row], side.count[others]
    shared = np.isin(patterns.codes, one.codes)
    inside = shapes.tally(patterns, shared) == patterns.lengths
    if patterns.opens is None:
        both = view.count(_united(patterns, one), sides.query).count
        return both / own - (counts - both) / max(side.total - own, 1), inside
    related = shapes.tally(patterns, shared) > 0
    common = shapes.counted(view, shapes.select(patterns, shared).take(related), sides.query)
    carried = np.zeros(len(others))
    carried[related] = np.minimum(ratio(counts[related], common.count), 1)
    return carried, inside


def _united(itemsets: Patterns, one: Patterns) -> Patterns:
    rows = np.append(shapes.owners(itemsets), np.arange(len(itemsets)).repeat(len(one.codes)))
    codes = np.append(itemsets.codes, np.tile(one.codes, len(itemsets)))
    return shapes.arranged(itemsets, rows, np.zeros_like(rows), codes)


def _displaced(changes: Contrast, row: int, growth: float) -> float:
    """By what part of itself any other share may move, to make room for this change or to fill it.

    A large move is news in its own right, unless the overall rate accounts for it.
    """
    rows_each = 1 if changes.patterns.opens is None else changes.patterns.lengths[row]
    moved = rows_each * abs(changes.count[row] - changes.expected[row])
    room = max(changes.now.total - changes.expected[row], 1)
    return float(min(moved / room, max(_MILD, changes.sign[row] * (1 - 1 / growth))))
