"""The ways to split patterns into an antecedent and a consequent that are confident enough."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, TypedDict

import numpy as np

from driftmine.core.arrays import Flags, Floats, Ints
from driftmine.core.errors import DriftmineError, option, quote
from driftmine.core.patterns import Counted, Patterns
from driftmine.core.query import ITEMS_PER_PATTERN, Query, is_number, labels_given, whole_number
from driftmine.core.timeline import View
from driftmine.insight import shapes


class DemandOptions(TypedDict, total=False):
    """What a rule must satisfy."""

    min_confidence: float | None
    min_lift: float | None
    antecedent: Iterable[Any]
    consequent: Iterable[Any]
    max_consequent: int | None


@dataclass(frozen=True)
class Demands:
    """Checked `DemandOptions`."""

    min_confidence: float = 0
    min_lift: float = 0
    antecedent: tuple[Any, ...] = ()
    consequent: tuple[Any, ...] = ()
    max_consequent: int = 2**56

    @classmethod
    def take(cls, options: dict[str, Any]) -> "Demands":
        """Remove these options from a caller's, and check them."""
        taken = {field.name: options.pop(field.name, None) for field in fields(cls)}
        given = {name: value for name, value in taken.items() if value is not None}
        for name, most, what in [
            ("min_confidence", 1, "a share from 0 to 1"),
            ("min_lift", np.inf, "0 or more"),
        ]:
            if name in given and not (is_number(given[name]) and 0 <= given[name] <= most):
                raise DriftmineError(f"{option(name)} must be {what}, not {quote(given[name])}.")
        for name in given.keys() & {"antecedent", "consequent"}:
            given[name] = labels_given(given[name])
        if "max_consequent" in given:
            given["max_consequent"] = whole_number(given["max_consequent"], "max_consequent")
        return cls(**given)


class Splits(NamedTuple):
    """Rules before they are measured."""

    rows: Ints  # of the patterns that were split
    antecedents: Counted
    consequents: Patterns


class Splitter:
    """Splits patterns that hold every label which the demands name."""

    def __init__(self, view: View, query: Query, demands: Demands) -> None:
        self._view, self._query, self._demands = view, query, demands

    def most_splits(self, patterns: Patterns) -> Floats:
        """For each pattern, a bound on the number of its rules."""
        if patterns.opens is not None:
            return patterns.lengths.astype(np.float64)
        return np.exp2(np.minimum(patterns.lengths, 64))

    def fewest_splits(self, found: Counted) -> Floats:
        """For each pattern, how many confident rules it is sure to have.

        If the pattern is a confident consequence of one item, so it is of all that holds the item.
        """
        patterns, demands = found.patterns, self._demands
        if patterns.opens is not None or not len(found):
            return np.zeros(len(found))
        alone = self._view.count(shapes.singles(patterns.labels, episodes=False), self._query).count
        banned = shapes.named(patterns, demands.consequent)
        rarest = np.minimum.reduceat(
            np.where(banned, np.inf, alone[patterns.codes]), patterns.offsets[:-1]
        )
        free = patterns.lengths - 1 - len(demands.antecedent) - len(demands.consequent)
        sure = (found.count >= demands.min_confidence * rarest.clip(max=found.total)) & (
            found.count > 0
        )
        sure &= patterns.lengths - 1 <= demands.max_consequent
        return np.where(sure, np.exp2(free.clip(0, 64)) - 1, 0)

    def levels(self, found: Counted, wanted: Flags) -> Iterator[Splits]:
        """The confident splits, a size of consequent at a time.

        The caller may clear the flags of the patterns whose further splits it has no use for.
        """
        return (
            self._of_itemsets(found, wanted)
            if found.patterns.opens is None
            else self._of_episodes(found)
        )

    def _of_episodes(self, found: Counted) -> Iterator[Splits]:
        episodes, demands = found.patterns, self._demands
        last_steps = shapes.steps(episodes)[episodes.offsets[1:] - 1]
        rows, numbers, whole = shapes.copies(episodes, last_steps)
        moved = shapes.steps(whole) > np.repeat(last_steps[rows] - 1 - numbers, whole.lengths)
        allowed = shapes.tally(whole, moved) <= demands.max_consequent
        for side, labels in [(~moved, demands.antecedent), (moved, demands.consequent)]:
            for label in labels:
                allowed &= shapes.tally(whole, side & shapes.named(whole, (label,))) > 0
        kept = np.repeat(allowed, whole.lengths)
        yield self._confident(found, rows[allowed], whole.take(allowed), moved[kept])[0]

    def _of_itemsets(self, found: Counted, wanted: Flags) -> Iterator[Splits]:
        """Moving an item to the consequent never raises confidence, so only what passed grows."""
        itemsets, demands = found.patterns, self._demands
        moved = shapes.named(itemsets, demands.consequent)
        staying = shapes.named(itemsets, demands.antecedent)
        if (moved & staying).any():
            wanted[:] = False
        size = int(shapes.tally(itemsets, moved).max(initial=0))
        parents = rows = np.flatnonzero(wanted & (itemsets.lengths > size))
        whole, moved = itemsets.take(rows), shapes.spread(itemsets, moved, rows)
        last_moved, passed = np.full(len(rows), -1), np.ones(len(rows), np.bool_)
        while len(rows) and size <= demands.max_consequent:
            if size:
                splits, passed = self._confident(found, rows, whole, moved)
                yield splits
            size += 1
            growing = (
                passed & wanted[rows] & (whole.lengths > size) & (size <= demands.max_consequent)
            )
            places, owners = shapes.places(whole), shapes.owners(whole)
            movable = places > np.where(growing, last_moved, 2**62)[owners]
            movable &= ~(moved | shapes.named(whole, demands.antecedent))
            parents, last_moved = owners[movable], places[movable]
            if (
                whole.lengths[parents].sum()
                > ITEMS_PER_PATTERN * max(self._query.max_patterns, Query.max_patterns) // 4
            ):
                raise too_many_rules(self._query)
            rows, moved, whole = (
                rows[parents],
                shapes.spread(whole, moved, parents),
                whole.take(parents),
            )
            moved[whole.offsets[:-1] + last_moved] = True

    def _confident(
        self, found: Counted, rows: Ints, whole: Patterns, moved: Flags
    ) -> tuple[Splits, Flags]:
        """The splits that pass, and which they are."""
        antecedents = shapes.counted(self._view, shapes.select(whole, ~moved), self._query)
        counts = found.count[rows]
        passed = (counts > 0) & (counts / antecedents.count.clip(1) >= self._demands.min_confidence)
        consequents = shapes.select(whole, moved)
        if passed.all():
            return Splits(rows, antecedents, consequents), passed
        return Splits(rows[passed], antecedents.take(passed), consequents.take(passed)), passed


def too_many_rules(query: Query) -> DriftmineError:
    """The refusal of more rules than `max_patterns` allows."""
    return DriftmineError(
        f"There are too many rules to list or to test: the limit is {query.max_patterns:,}, or "
        f"{ITEMS_PER_PATTERN * query.max_patterns:,} items in all. Raise the threshold or "
        f"{option('min_confidence')}, or narrow them with {option('top')}, {option('kind')}, "
        f"{option('max_len')} or {option('max_consequent')}; "
        f"{option('max_patterns')} sets this limit."
    )
