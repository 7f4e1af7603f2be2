"""Events of integer kinds, a few common and many rare, with episodes planted among them."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.random import Generator, default_rng

from driftmine.generate.draws import after_start, zipf


def skewed_events(
    count: int,
    *,
    kinds: int = 100,
    keys: int = 1,
    ties: float = 0,
    planted: Mapping[Sequence[int], int] | None = None,
    gap: int = 3,
    seed: int = 0,
) -> pl.DataFrame:
    """`count` rows of `time`, `key` and `event`, in order of time. Event 0 is the most common.

    Each key takes a step a second, and the share `ties` of its events join the step before.
    `planted` says how often to plant each chain of events. A chain stays in one key, and its
    events are 1 to `gap` seconds apart, between the steps of the others.

    >>> skewed_events(1000, planted={(70, 80, 90): 15}).columns
    ['time', 'key', 'event']
    """
    random = default_rng(seed)
    chains = planted or {}
    size = count - sum(len(chain) * times for chain, times in chains.items())
    background = pl.DataFrame(
        {
            "second": random.random(size) >= ties,
            "key": random.integers(keys, size=size),
            "event": zipf(random, kinds, size),
        }
    ).with_columns(pl.col("second").cum_sum().over("key").cast(pl.Float64))
    seconds = size * (1 - ties) / keys
    plantings = [plant(random, *chain, keys, seconds, gap) for chain in chains.items()]
    rows = pl.concat([background, *plantings]).sort("second", maintain_order=True)
    return rows.select(after_start(rows["second"].to_numpy()), "key", "event")


def plant(
    random: Generator, chain: Sequence[int], times: int, keys: int, seconds: float, gap: int
) -> pl.DataFrame:
    """The `second`, `key` and `event` of `times` copies of a chain, off the whole seconds."""
    starts = np.floor(random.random((times, 1)) * max(seconds - gap * len(chain), 0))
    delays = random.integers(1, gap + 1, (times, len(chain))).cumsum(axis=1)
    return pl.DataFrame(
        {
            "second": (starts + delays + 0.5).ravel(),
            "key": random.integers(keys, size=times).repeat(len(chain)),
            "event": np.tile(chain, times),
        }
    )
