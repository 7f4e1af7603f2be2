"""Tilted-time tables, kept a window at a time. An itemset's table is its count in each window."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace

from driftmine.core.clock import Interval
from driftmine.fids.lattice import Itemset


@dataclass
class Window:
    """For every stored itemset, `count <= the true count <= count + slack - spared`.

    `slack` is the most that a count can have lost to pruning. `spared` is the part of it which
    an itemset did not lose, because it outlived that pruning.
    """

    interval: Interval
    baskets: int = 0
    slack: int = 0
    counts: Counter[Itemset] = field(default_factory=Counter)
    spared: Counter[Itemset] = field(default_factory=Counter)
    pruned_at: int = 0  # how many baskets it had when it was last pruned

    @classmethod
    def merged(cls, interval: Interval, windows: Sequence["Window"]) -> "Window":
        """One window for the baskets of several: everything adds up."""
        if len(windows) == 1:
            return replace(windows[0], interval=interval)
        whole = cls(interval)
        for window in windows:
            whole.baskets += window.baskets
            whole.slack += window.slack
            whole.counts.update(window.counts)
            whole.spared.update(window.spared)
        return whole

    def copy(self) -> "Window":
        """One that can change without changing this."""
        return replace(self, counts=self.counts.copy(), spared=self.spared.copy())

    def inherit(self, supersets: dict[Itemset, Itemset]) -> None:
        """UPDATETTW: so far, each new itemset has occurred just where its smallest superset has."""
        for column in (self.counts, self.spared):
            for itemset, superset in supersets.items():
                if superset in column:
                    column[itemset] = column[superset]

    def prune(self, allowance: int) -> bool:
        """Drop each count whose upper bound is within the allowance, and say if there was one.

        The paper drops any count below `error * baskets`, and those losses add up over merges.
        """
        room = allowance - self.slack
        if room <= 0 or self.pruned_at == self.baskets:
            return False
        self.pruned_at = self.baskets
        above_slack = {each: count - self.spared[each] for each, count in self.counts.items()}
        spent = max((extra for extra in above_slack.values() if extra <= room), default=0)
        if spent:
            kept = [itemset for itemset, extra in above_slack.items() if extra > spent]
            self.counts = Counter({itemset: self.counts[itemset] for itemset in kept})
            self.spared = Counter({itemset: self.spared[itemset] + spent for itemset in kept})
            self.slack += spent
        return spent > 0

    def keep(self, itemsets: Set[Itemset]) -> None:
        """Forget all but these."""
        for column in (self.counts, self.spared):
            for itemset in column.keys() - itemsets:
                del column[itemset]
