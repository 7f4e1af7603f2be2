"""Weighted rows: the one form in which raw baskets and summarised windows are mined."""

from typing import NamedTuple

import numpy as np

from driftmine.core.arrays import Codes, Ints


class Rows(NamedTuple):
    """Itemsets with two weights each. With the `slack` of the data that they stand for:

        count(X)     =         sum of low   over the rows that contain X
        count_max(X) = slack + sum of extra over the rows that contain X

    A weight may be negative, as long as neither sum grows when X does.
    """

    offsets: Ints
    codes: Codes  # distinct within a row, in any order
    low: Ints
    extra: Ints

    @classmethod
    def raw(cls, offsets: Ints, codes: Codes) -> "Rows":
        """Baskets as they are: both weights are 1, and are one array."""
        ones = np.ones(len(offsets) - 1, np.int64)
        return cls(offsets, codes, ones, ones)
