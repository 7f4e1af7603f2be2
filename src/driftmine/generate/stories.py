"""The demo's shop and network: readable names, and something to find in each."""

import numpy as np
import polars as pl
from numpy.random import default_rng

from driftmine.generate.draws import after_start, zipf, zipf_labels
from driftmine.generate.events import plant

SEASONAL = ("cinnamon", "oranges", "red wine")
CASCADE = ("fan failure", "overheating", "link down")

_PRODUCTS = [
    *("milk", "bread", "bananas", "eggs", "coffee", "apples", "cheese", "yoghurt", "potatoes"),
    *("chicken", "onions", "rice", "chocolate", "tea", "carrots", "beer", "juice", "butter"),
    *("cereal", "crisps", "pasta", "red wine", "oranges", "ham", "lettuce", "soap", "flour"),
    *("sugar", "salmon", "olive oil", "tomato sauce", "jam", "honey", "parmesan", "lemons"),
    *("salsa", "tortilla chips", "toothpaste", "cinnamon", "batteries"),
]
_DAY = 86_400
_DECEMBER = 334  # the days of 2025 before it
_HABITS = [  # what is bought together, in what share of the baskets, and from which day on
    (("bread", "butter"), 0.12, 0),
    (("parmesan", "pasta", "tomato sauce"), 0.07, 0),
    (("salsa", "tortilla chips"), 0.04, 0),
    (SEASONAL, 0.2, _DECEMBER),
]
_ALARMS = [
    *("heartbeat late", "high latency", "login failed", "packet loss", "clock drift"),
    *("config changed", "disk nearly full", "high memory", "link down", "port flapping"),
    *("backup late", "overheating", "certificate expiring", "power dip", "fan failure"),
]
_DEVICES = [f"router-{number:02}" for number in range(1, 13)]


def shop_sales(baskets: int = 20_000, *, seed: int = 0) -> pl.DataFrame:
    """A grocer's 2025, a row per item: `invoice`, `time` and `product`.

    Some products go together all year, and those of `SEASONAL` only in December.
    """
    random = default_rng(seed)
    days = random.integers(365, size=baskets)
    seconds = np.sort(days * _DAY + random.integers(8 * 3600, 20 * 3600, baskets))
    buyers = np.repeat(np.arange(baskets), 1 + random.poisson(2, baskets))
    parts = [pl.DataFrame({"row": buyers, "product": zipf_labels(random, _PRODUCTS, len(buyers))})]
    for products, share, first_day in _HABITS:
        rows = np.flatnonzero((random.random(baskets) < share) & (seconds >= first_day * _DAY))
        parts += [pl.DataFrame({"row": rows, "product": product}) for product in products]
    sales = pl.concat(parts).unique().sort("row", "product")
    times = after_start(seconds).gather(sales["row"])
    return sales.select((pl.col("row") + 100_001).alias("invoice"), times, "product")


def alarm_log(count: int = 30_000, *, seed: int = 0) -> pl.DataFrame:
    """A week of a network's alarms: `time`, `device` and `alarm`.

    Among `count` unrelated ones, `CASCADE` runs its course on one device, within a minute, once
    for every 200 of them.
    """
    random = default_rng(seed)
    week, devices = 7 * _DAY, len(_DEVICES)
    noise = pl.DataFrame(
        {
            "second": random.random(count) * week,
            "key": random.integers(devices, size=count),
            "event": zipf(random, len(_ALARMS), count),
        }
    )
    chain = [_ALARMS.index(alarm) for alarm in CASCADE]
    rows = pl.concat([noise, plant(random, chain, count // 200, devices, week, gap=25)])
    return pl.DataFrame(
        {
            "time": after_start(np.floor(rows["second"].to_numpy())),
            "device": pl.Series(_DEVICES).gather(rows["key"]),
            "alarm": pl.Series(_ALARMS).gather(rows["event"]),
        }
    ).sort("time", maintain_order=True)
