"""How much of the error a window may spend."""

import math
from typing import Any

from driftmine.core.errors import DriftmineError, option, quote
from driftmine.core.query import is_number


def allowance(error: float, baskets: int, *, steep: bool = False) -> int:
    """The most slack that a window of this many baskets may have: less than `error * baskets`.

    The share that is spent grows with the window. So merged windows are allowed more than the sum
    of their slacks, and what was frequent in only one of them can still be dropped. The faster
    the share grows, the sooner that is; `steep` suits a summary that leaves small windows whole.

    >>> [allowance(0.001, baskets) for baskets in (1_000, 100_000, 10_000_000)]
    [0, 62, 7686]
    """
    level = math.log2(1 + error * baskets)
    share = level**2 / (level**2 + 30) if steep else level / (level + 4)
    return math.floor(error * baskets * share)


def checked_error(error: Any) -> float:
    """The option `error`, which is a share of the baskets."""
    if not (is_number(error) and 0 <= error < 1):
        raise DriftmineError(
            f"{option('error')} is a share of at least 0 and below 1, such as 0.001 for 0.1%, "
            f"not {quote(error)}."
        )
    return float(error)
