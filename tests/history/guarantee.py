"""The guarantee, as a check of any class with `windows`, `itemsets` and `count`."""

import math
import random
import warnings
from collections import Counter
from itertools import combinations

import polars as pl


def assert_guarantee(model, stream, error, intervals=12):
    """On the whole, on its oldest window, and on some other runs of windows."""
    windows = model.windows()
    starts, ends = windows["start"].to_list(), windows["end"].to_list()
    truths = [stream.counts(start, end) for start, end in zip(starts, ends, strict=True)]
    assert windows["baskets"].to_list() == [total for total, _ in truths]
    assert (windows["slack"] <= error * windows["baskets"]).all()

    runs = list(combinations(range(len(windows) + 1), 2))
    chosen = random.Random(0).sample(runs, min(intervals, len(runs)))
    for first, last in {(0, 1), (0, len(windows)), *chosen}:
        total, truth = 0, Counter()
        for baskets, counts in truths[first:last]:
            total += baskets
            truth.update(counts)
        _assert_interval(
            model, {"start": starts[first], "end": ends[last - 1]}, total, truth, error
        )


def _assert_interval(model, when, total, truth, error):
    threshold = math.floor(error * total) + 1
    found = model.itemsets(min_count=threshold, **when)
    frequent = {itemset for itemset, count in truth.items() if count >= threshold}
    assert frequent <= set(map(tuple, found["items"].to_list()))
    assert (found["count_max"] >= threshold).all()

    asked = [list(itemset) for itemset, _ in truth.most_common(400)]
    with warnings.catch_warnings(action="ignore"):  # a rare item may have been forgotten
        counted = pl.concat([found, model.count(asked, **when)] if asked else [found])
    for items, count, count_max, support in counted.iter_rows():
        assert count <= truth[tuple(items)] <= count_max <= count + error * total
        assert support == count / total
