"""Seeded, generated data for the demo, the tests and the benchmarks, as Polars tables."""

from driftmine.generate.baskets import dense_baskets, quest_baskets, retail_baskets
from driftmine.generate.events import skewed_events
from driftmine.generate.requests import INCIDENT, request_log
from driftmine.generate.stories import CASCADE, SEASONAL, alarm_log, shop_sales

__all__ = [
    "CASCADE",
    "INCIDENT",
    "SEASONAL",
    "alarm_log",
    "dense_baskets",
    "quest_baskets",
    "request_log",
    "retail_baskets",
    "shop_sales",
    "skewed_events",
]
