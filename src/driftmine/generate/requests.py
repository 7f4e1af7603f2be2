"""A web service's request log, with or without an incident."""

import numpy as np
import polars as pl
from numpy.random import default_rng

from driftmine.generate.draws import after_start, zipf_labels

INCIDENT = {"region": "eu-west", "version": "2.4.1", "status": "503"}

_FIELDS = {
    "region": ["us-east", "us-west", "eu-west", "eu-north", "ap-south", "sa-east"],
    "version": ["2.4.0", "2.3.9", "2.4.1", "2.3.8"],
    "endpoint": ["/", "/search", "/product", "/cart", "/login", "/checkout", "/orders", "/help"],
    "client": ["web", "android", "ios", "partner"],
    "host": [f"web-{number:02}" for number in range(1, 25)],
    "env": ["production"],
}
_STATUSES = {"200": 0.9, "304": 0.05, "404": 0.03, "500": 0.01, "503": 0.01}


def request_log(
    count: int,
    *,
    minutes: int = 120,
    incident: float = 0,
    incident_minutes: int = 15,
    seed: int = 0,
) -> pl.DataFrame:
    """`count` requests over `minutes` from 2025-01-01 00:00, in order of time.

    The columns are `time`; the independent text fields `region`, `version`, `endpoint`,
    `client`, `host`, `env` (a constant) and `status`; and the number `ms`. In the last
    `incident_minutes`, the share `incident` of the rows take the three values of `INCIDENT`.
    """
    random = default_rng(seed)
    seconds = np.sort(random.integers(60_000 * minutes, size=count)) / 1000
    statuses = random.choice(len(_STATUSES), count, p=list(_STATUSES.values()))
    log = pl.DataFrame(
        {
            "time": after_start(seconds),
            **{field: zipf_labels(random, values, count) for field, values in _FIELDS.items()},
            "status": pl.Series(list(_STATUSES)).gather(statuses),
            "ms": np.ceil(random.lognormal(4, 1, count)).astype(np.int64),
        }
    )
    struck = (seconds >= 60 * (minutes - incident_minutes)) & (random.random(count) < incident)
    return log.with_columns(
        pl.when(pl.Series(struck)).then(pl.lit(value)).otherwise(field).alias(field)
        for field, value in INCIDENT.items()
    )
