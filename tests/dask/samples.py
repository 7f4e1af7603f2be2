"""Random tables, random ways to partition them, and the comparison with one machine."""

from itertools import pairwise

import dask
import dask.dataframe as dd
import pandas as pd
from polars.testing import assert_frame_equal

import driftmine as dm


def frame_of(partitions):
    """A Dask DataFrame of exactly these pandas frames, whatever their types."""
    tasks = [dask.delayed(partition, traverse=False) for partition in partitions]
    return dd.from_delayed(tasks, meta=partitions[0].iloc[:0], verify_meta=False)


def partitioned(table, random, most=5):
    """Cut anywhere, so that some partitions are empty or tiny and one may hold nearly all."""
    cuts = [random.choice([0, 1, random.randint(0, len(table))]) for _ in range(most - 1)]
    edges = [0, *sorted(cuts[: random.randint(1, most)]), len(table)]
    return frame_of([table.iloc[first:last] for first, last in pairwise(edges)])


def log(random, rows=90):
    """Rows in no order, of a few keys of which one may be huge, with ties and missing labels."""
    keys = random.choices(range(random.choice([1, 3, 20])), k=rows)
    letters = random.choices([*"abcdef", None], [9, 7, 5, 3, 2, 1, 1], k=rows)
    return pd.DataFrame(
        {
            "key": [key * (random.random() < 0.6) for key in keys],
            "time": random.choices(range(random.choice([20, 60, 300])), k=rows),
            "label": letters,
        }
    )


def filters(random, threshold):
    """Some of the options that itemsets and episodes share."""
    options = random.choice(
        [{"min_count": threshold}] * 3
        + [{"top": random.randint(1, 25)}, {"top": 7, "min_count": threshold}]
    )
    kinds = ["all", "closed", "maximal"] if "min_count" in options else ["all", "closed"]
    extras = {
        "min_len": 2,
        "max_len": random.randint(2, 4),
        "containing": random.sample("abc", random.randint(1, 2)),
        "excluding": [random.choice("ad")],
    }
    chosen = {name: value for name, value in extras.items() if random.random() < 0.25}
    when = random.choice([{}, {}, {}, {"start": 5, "end": 45}, {"last": 15}])
    return {**options, "kind": random.choice(kinds), **chosen, **when}


def assert_same_itemsets(whole, source, reading, **choosing):
    expected = dm.Baskets(whole, **reading).itemsets(**choosing)
    assert_frame_equal(dm.dask.itemsets(source, **reading, **choosing), expected, check_exact=True)
    return expected


def assert_same_episodes(whole, source, reading, **choosing):
    expected = dm.Events(whole, **reading).episodes(**choosing)
    assert_frame_equal(dm.dask.episodes(source, **reading, **choosing), expected, check_exact=True)
    return expected
