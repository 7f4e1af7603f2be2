"""Itemsets or episodes as arrays, on their way from a miner or a user to a result table."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftmine.core.arrays import (
    Codes,
    Flags,
    Ints,
    ascending,
    nest,
    offsets_of,
    pick,
    take_rows,
    unnest,
)
from driftmine.core.errors import DriftmineError, listing, quote
from driftmine.core.labels import MISSING, converted, encode, from_values
from driftmine.core.query import is_collection

Column = Literal["items", "episode"]


@dataclass(frozen=True, eq=False)
class Patterns:
    """Pattern `i` is `codes[offsets[i] : offsets[i + 1]]`, with its own dictionary.

    The labels of an itemset, or of an episode's step, are distinct and ascending.
    """

    offsets: Ints
    codes: Codes
    labels: pl.Series
    opens: Flags | None = None  # for episodes: whether each event is the first of its step

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        """In items, or in events over all steps."""
        return np.diff(self.offsets)

    def take(self, rows: NDArray[Any]) -> "Patterns":
        """The patterns that an array of row numbers or of flags chooses."""
        offsets, places = take_rows(self.offsets, rows)
        opens = None if self.opens is None else self.opens[places]
        return replace(self, offsets=offsets, codes=self.codes[places], opens=opens)

    def column(self) -> pl.Series:
        """As `items`, a list of labels, or as `episode`, a list of steps."""
        values = pick(self.labels, self.codes)
        if self.opens is None:
            return nest(self.offsets, values.alias("items"))
        step_offsets = np.append(np.flatnonzero(self.opens), len(values))
        steps = nest(step_offsets, values.alias("episode"))
        return nest(offsets_of(self.opens)[self.offsets], steps)

    @classmethod
    def given(cls, patterns: Any, column: Column, dtype: pl.DataType | None = None) -> "Patterns":
        """Read what a user passed: lists of labels or steps, a result's column, or the result.

        Labels take the data's `dtype`, unless one has no value in it.
        """
        if hasattr(patterns, "columns"):
            patterns = _of_result(pl.DataFrame(patterns), column)
        if isinstance(patterns, pl.Series) and patterns.name == column and _depth(patterns.dtype):
            patterns = patterns.filter(patterns.list.len() != 0)  # `compare`'s overall row
        depth = 2 if column == "episode" else 1
        if isinstance(patterns, pl.Series) and _depth(patterns.dtype) == depth:
            outer, values = unnest(patterns)
            inner, values = unnest(values) if column == "episode" else (outer, values)
        else:
            outer, inner, values = _flatten(patterns, column)
        if dtype is not None and not (alike := converted(values, dtype)).has_nulls():
            values = alike
        codes, labels = encode(values)
        if (codes == MISSING).any() or not (np.diff(outer).all() and np.diff(inner).all()):
            raise DriftmineError("A pattern, a step or a label is empty.")
        inner, codes = ascending_sets(inner, codes, labels)
        if column == "items":
            return cls(inner, codes, labels)
        opens = np.zeros(len(codes), np.bool_)
        opens[inner[:-1]] = True
        return cls(inner[outer], codes, labels, opens)


@dataclass(frozen=True, eq=False)
class Counted:
    """Patterns with their counts in one interval: `count <= the true count <= count_max`."""

    patterns: Patterns
    count: Ints
    count_max: Ints
    total: int  # what `support` is a share of

    def __len__(self) -> int:
        return len(self.count)

    def take(self, rows: NDArray[Any]) -> "Counted":
        """The rows that an array of row numbers or of flags chooses."""
        return Counted(self.patterns.take(rows), self.count[rows], self.count_max[rows], self.total)

    def table(self) -> pl.DataFrame:
        """The result as users get it."""
        columns = [self.patterns.column(), pl.Series("count", self.count)]
        if self.patterns.opens is None:
            columns.append(pl.Series("count_max", self.count_max))
        return pl.DataFrame([*columns, pl.Series("support", self.count / max(self.total, 1))])


def ascending_sets(offsets: Ints, codes: Codes, labels: pl.Series) -> tuple[Ints, Codes]:
    """The same rows, each in the order of its labels and without repeats."""
    by_rank = ascending(labels).astype(np.int32)
    rows = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    width = max(len(labels), 1)
    entries = np.sort(rows * width + np.argsort(by_rank)[codes])
    rows, ranks = np.divmod(entries[np.diff(entries, prepend=-1) != 0], width)
    return offsets_of(np.bincount(rows, minlength=len(offsets) - 1)), by_rank[ranks]


def _depth(dtype: Any) -> int:
    return 1 + _depth(dtype.inner) if isinstance(dtype, pl.List) else 0


def _of_result(result: pl.DataFrame, column: Column) -> pl.Series:
    """The patterns that a result lists, or that its rules split."""
    if "antecedent" in result.columns and "consequent" in result.columns:
        name = "episode" if _depth(result["antecedent"].dtype) == 2 else "items"
        whole = pl.concat_list("antecedent", "consequent").alias(name)
        result = result.select(whole if name == "episode" else whole.list.sort())
        result = result.unique(maintain_order=True)
    for name in ["items"] if column == "items" else ["episode", "events"]:
        if name in result.columns:
            return result[name]
    raise DriftmineError(
        f"A table of patterns needs the column {quote(column)}; this one has "
        f"{listing(result.columns) or 'none'}."
    )


def _flatten(patterns: Any, column: Column) -> tuple[Ints, Ints, pl.Series]:
    """The offsets of patterns into sets, the offsets of sets into labels, and the labels."""
    listed = list(patterns) if is_collection(patterns) else [patterns]
    for pattern in listed:
        if not is_collection(pattern) or isinstance(pattern, Mapping):
            raise DriftmineError(
                f"Give a list of patterns, each a list itself, such as [['a', 'b'], ['c']]; "
                f"{quote(pattern)} is not a pattern."
            )
        if column == "episode" and isinstance(pattern, Set) and len(pattern) > 1:
            raise DriftmineError(f"An episode is a list of steps; {quote(pattern)} has no order.")
    if column == "items":
        nested = [[list(pattern)] for pattern in listed]
    else:
        nested = [[list(s) if is_collection(s) else [s] for s in steps] for steps in listed]
    sets = [labels for pattern in nested for labels in pattern]
    outer, inner = (offsets_of(np.array([len(x) for x in xs], np.int64)) for xs in (nested, sets))
    return outer, inner, from_values(label for labels in sets for label in labels)
