"""Find the patterns that score highest, with no threshold and with bounded work."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from driftmine.core.arrays import Floats
from driftmine.core.patterns import Patterns
from driftmine.core.query import Query
from driftmine.core.timeline import View
from driftmine.insight import shapes

Scorer = Callable[[Patterns], Floats]

LONGEST = 8
_MOST_FREQUENT = {1: 50_000, 2: 20_000}  # how many to start from, by length
_MOST_FREQUENT_LONGER = 3_000
_BEAM = 40  # how many patterns of each length are grown, and by how many labels
_PROMISING = 3.0  # the lowest score that is grown
_HOLDING_UP = 0.7  # the share of its score that a pattern must keep as it grows


def search(views: Sequence[View], query: Query, score: Scorer) -> tuple[Patterns, Floats]:
    """The most frequent short patterns of each view and what grows from the best, with scores.

    They are distinct, and their dictionary is ascending.
    """
    first = max(query.min_len, len(query.containing))
    last = min(max(3, first + bool(query.containing)), query.max_len or 2**62)
    mined = [
        most_frequent(view, replace(query, min_len=length, max_len=length), top)
        for length in range(min(first, last), last + 1)
        for top in [_MOST_FREQUENT.get(length, _MOST_FREQUENT_LONGER)]
        for view in views
    ]
    found = shapes.compact(shapes.concat(mined))
    found = found.take(shapes.distinct(found)[0])
    scores = score(found)
    for length in range(first, query.max_len or max(LONGEST, last)):
        grown, floors = _grown(found, scores, length, query)
        if not len(grown):
            continue
        both = shapes.concat([found, grown])
        new = shapes.distinct(both)[0][len(found) :]
        new_scores = score(both.take(new))
        kept = new_scores >= floors[new - len(found)]
        found = both.take(np.append(np.arange(len(found)), new[kept]))
        scores = np.append(scores, new_scores[kept])
        if found.lengths.max() <= length >= last:
            break
    return found, scores


def most_frequent(view: View, query: Query, top: int) -> Patterns:
    """The first `top` that pass the query, as far down as the view's counts are reliable."""
    threshold = max(query.threshold(view.total(query)), view.lowest_threshold)
    bounded = replace(query, min_support=None, min_count=threshold, top=top)
    return view.mine(replace(bounded, max_patterns=Query.max_patterns)).patterns


def without_constants(views: Sequence[View], query: Query) -> Query:
    """Exclude the items that every basket holds, unless asked for or too little is left."""
    if query.within is not None or query.width is not None:
        return query
    each = Query(max_len=1, excluding=query.excluding, threads=query.threads)
    items = most_frequent(views[0], each, _MOST_FREQUENT[1])
    counts = [view.count(items, query) for view in views]
    constant = np.logical_and.reduce([found.count_max >= found.total for found in counts])
    constant &= ~shapes.named(items, query.containing)
    if np.count_nonzero(~constant) < query.min_len:
        return query
    return replace(query, excluding=(*query.excluding, *items.labels.gather(items.codes[constant])))


def _grown(found: Patterns, scores: Floats, length: int, query: Query) -> tuple[Patterns, Floats]:
    """The best of one length, each with a label of the best of all, and the scores to reach."""
    best = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= _PROMISING)]
    parents = best[found.lengths[best] == length][:_BEAM]
    met = np.append(found.take(parents).codes, found.take(best[: _BEAM**2]).codes)
    labels = met[np.sort(np.unique(met, return_index=True)[1])][: 2 * _BEAM]
    seeds = found.take(parents)
    first_slot, slots = 1, np.ones(len(seeds), np.int64)
    if seeds.opens is not None:
        first_slot = int(bool(query.starts_with))
        slots = 2 * shapes.tally(seeds, seeds.opens) + 1 - first_slot - bool(query.ends_with)
    rows, numbers, whole = shapes.copies(seeds, slots * len(labels))
    slot, label = np.divmod(numbers, max(len(labels), 1))
    grown = shapes.with_label(whole, labels[label], first_slot + slot)
    longer = grown.lengths > length
    return grown.take(longer), _HOLDING_UP * scores[parents][rows][longer]
