"""A dictionary that grows with a stream, at a cost that follows each batch and not its size."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftmine.core.arrays import Codes, Ints, pick
from driftmine.core.encoder import Encoder
from driftmine.core.labels import concat, converted


@dataclass(slots=True)
class Values:
    """A column: the `labels` that some codes choose, or with no codes, the labels themselves."""

    labels: pl.Series
    codes: NDArray[Any] | None = None

    def __getitem__(self, rows: slice) -> "Values":
        if self.codes is None:
            return Values(self.labels[rows])
        return Values(self.labels, self.codes[rows])


class Dictionary:
    """Distinct labels of one type; a label's code is its place in the order of arrival."""

    def __init__(self, labels: pl.Series) -> None:
        self._name = labels.name
        self._hold(labels)

    def __len__(self) -> int:
        return len(self._encoder)

    def labels(self, codes: Codes | Ints | None = None) -> pl.Series:
        """The labels of these codes, or all of them."""
        return self._encoder.labels(codes).alias(self._name)

    def find(self, labels: pl.Series) -> Codes:
        """The code of each label, converted to the dictionary's type; `MISSING` if unseen."""
        codes = np.empty(len(labels), np.int32)
        self._encoder.write(converted(labels, self.dtype), codes, adding=False)
        return codes

    def encode(self, values: Values) -> Codes:
        """The code of each value. New labels are added; a mix of types is joined as by `concat`."""
        labels, chosen = values.labels, values.codes
        if chosen is not None and len(chosen) < len(labels):
            labels, chosen = pick(labels, chosen), None
        if labels.dtype != self.dtype and len(labels):
            labels = self._joined(labels)
        codes = np.empty(len(labels), np.int32)
        self._encoder.write(labels, codes)
        return codes if chosen is None else codes.take(chosen)

    def _hold(self, labels: pl.Series) -> None:
        self.dtype, self._encoder = labels.dtype, Encoder()
        self._encoder.write(labels, np.empty(len(labels), np.int32))

    def _joined(self, labels: pl.Series) -> pl.Series:
        """The labels in a type that they share with the dictionary, which it then takes on."""
        is_widest = self.dtype in (pl.String, pl.Int64)  # any one label then stands for all
        own = self.labels(np.arange(min(len(self), 1)) if is_widest else None)
        both = concat([own, labels])
        if both.dtype != self.dtype:
            self._hold(concat([self.labels(), labels])[: len(self)])
        return both[len(own) :]
