"""The basket data sets that suites share: generated, or the public ones from a folder."""

import gzip
from functools import cache
from pathlib import Path

from driftmine import generate

GENERATED = {
    "retail-like": lambda: generate.retail_baskets(100_000),
    "Quest": lambda: generate.quest_baskets(100_000),
    "dense": lambda: generate.dense_baskets(8_000, fields=22),
    "dense, noisy": lambda: generate.dense_baskets(50_000, fields=36, classes=40, noise=0.15),
}


@cache
def basket_lists(name: str, folder: Path | None) -> list[list[int]]:
    """A data set as Python lists of integers."""
    if name in GENERATED:
        return GENERATED[name]().to_series().to_list()
    with gzip.open(folder / "baskets" / f"{name}.dat.gz", "rt") as lines:
        return [[int(item) for item in line.split()] for line in lines]
