"""Rules and their measures. A rule splits a pattern, and has that pattern's count."""

from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from driftmine.core.arrays import Floats
from driftmine.core.clock import Clock
from driftmine.core.patterns import Counted, Patterns
from driftmine.core.query import ITEMS_PER_PATTERN, MiningOptions, Query
from driftmine.core.timeline import EpisodeView, View
from driftmine.core.work import progress
from driftmine.insight import ranking, shapes
from driftmine.insight.chance import Chance
from driftmine.insight.search import most_frequent
from driftmine.insight.splits import DemandOptions, Demands, Splits, Splitter, too_many_rules
from driftmine.insight.stats import log_tail, ratio, share_score

_PLAIN_PATTERNS = 2_000  # how many a first look splits when none is surprising
_MOST_FOR_TOP = 1 << 18  # how far down `top` looks without a threshold


class RuleOptions(MiningOptions, DemandOptions, total=False):
    """The options of `rules`."""


def rules(view: View, clock: Clock, query: Query, demands: Demands) -> pl.DataFrame:
    """The answer to `rules`."""
    named = (*query.containing, *demands.antecedent, *demands.consequent)
    query = replace(query, measure="head", containing=tuple(dict.fromkeys(named)))
    if query.max_len != 1:
        query = replace(query, min_len=max(2, query.min_len))
    maker = _Maker(view, query, demands)
    if ranking.is_first_look(query):
        table = _first_look(view, query, demands)
    elif query.sort == "surprise":
        table = maker.table(ranking.by_surprise(view, maker.roomy, None), query.top)
    elif query.top is None:
        table = maker.table(view.mine(maker.roomy), None)
    else:
        table = _top(view, query, maker, query.top)
    table = table.drop("row")
    return table if "count_max" in table.columns else _with_delays(view, clock, query, table)


def _top(view: View, query: Query, maker: "_Maker", top: int) -> pl.DataFrame:
    """Split more and more of the most frequent patterns, until enough rules pass."""
    asked, most = top, max(top, maker.roomy.max_patterns if query.has_threshold else _MOST_FOR_TOP)
    while True:
        found = view.count(most_frequent(view, query, asked), query)
        table = maker.table(found, top)
        if len(table) == top or len(found) < asked:
            return table
        if asked == most:
            raise too_many_rules(query)
        asked = min(16 * asked, most)


def _first_look(view: View, query: Query, demands: Demands) -> pl.DataFrame:
    """The most confident rule of each of some varied patterns, and then their next best."""
    roomy = replace(query, max_patterns=Query.max_patterns)
    found = ranking.informative(view, query)
    if found.patterns.opens is None:  # a long itemset has too many splits
        narrow = min(demands.max_consequent, max(1, len(demands.consequent)))
        table = _Maker(view, roomy, replace(demands, max_consequent=narrow)).table(found, None)
    else:
        table = _Maker(view, roomy, demands).table(found, None)
    if table.is_empty():
        found = ranking.plain(view, query, _PLAIN_PATTERNS)
        return _Maker(view, roomy, demands).table(found, ranking.FIRST_LOOK)
    rows = table["row"].unique(maintain_order=True).to_numpy()
    shown = table.filter(pl.col("row").is_in(rows[ranking.varied(found.patterns.take(rows))]))
    turn = pl.col("confidence").rank("ordinal", descending=True).over("row")
    shown = shown.filter(turn.rank("ordinal") <= ranking.FIRST_LOOK)
    return shown[ranking.in_order(shown["count"].to_numpy(), query)]


class _Maker:
    """Makes and measures the rules of counted patterns."""

    def __init__(self, view: View, query: Query, demands: Demands) -> None:
        self._view, self._query, self._demands = view, query, demands
        self._splitter = Splitter(view, query, demands)
        self.roomy = replace(query, max_patterns=max(query.max_patterns, Query.max_patterns))

    def table(self, found: Counted, top: int | None) -> pl.DataFrame:
        """The first `top`: by `row` of the pattern, shorter consequents, higher confidence."""
        patterns, query = found.patterns, self._query
        if top is None:
            sure = self._splitter.fewest_splits(found)
            self._check(
                self.roomy if self._demands.min_lift else query,
                sure.sum(),
                float(sure @ patterns.lengths),
            )
        chance = (
            None if patterns.opens is None else Chance(self._view, query, patterns.labels, True)
        )
        nothing = found.take(np.arange(0))
        tables = [self._measured(nothing, Splits(nothing.count, nothing, nothing.patterns), chance)]
        counts = np.zeros(len(found), np.int64)  # of each pattern's rules so far
        rules = items = 0
        for batch in shapes.batches(self._splitter.most_splits(patterns) * patterns.lengths):
            if top and rules >= top:
                break
            some, wanted, levels = found.take(batch), np.ones(len(batch), np.bool_), []
            before = rules
            for splits in self._splitter.levels(some, wanted):
                level = self._measured(some, splits, chance)
                rows = batch[level["row"].to_numpy()]
                levels.append(level.with_columns(row=rows))
                np.add.at(counts, rows, 1)
                rules, items = (
                    rules + len(rows),
                    items + int(some.patterns.lengths[level["row"].to_numpy()].sum()),
                )
                if top:
                    wanted &= before + np.cumsum(counts[batch]) < top
                else:
                    self._check(query, rules, items)
                progress("Making rules", batch.min(initial=0), len(found))
            if levels:
                size = pl.col("consequent").list.len()
                tables.append(
                    pl.concat(levels).sort("row", size, -pl.col("confidence"), maintain_order=True)
                )
        table = pl.concat(tables)[:top]
        self._check(query, len(table), 0)
        return table

    def _check(self, limits: Query, rules: float, items: float) -> None:
        if rules > limits.max_patterns or items > ITEMS_PER_PATTERN * limits.max_patterns:
            raise too_many_rules(self._query)

    def _measured(self, found: Counted, splits: Splits, chance: Chance | None) -> pl.DataFrame:
        rows, antecedents, consequents = splits
        count, given, total = found.count[rows], antecedents.count, float(max(found.total, 1))
        usual = self._usual_counts(found, splits, chance)
        confidence, lift = ratio(count, given), ratio(count * total, given * usual)
        elsewhere = (usual - count).clip(0, total - given)
        columns = {
            "antecedent": antecedents.patterns.column(),
            "consequent": consequents.column(),
            "count": count,
            **({"count_max": found.count_max[rows]} if chance is None else {}),
            "support": count / total,
            "confidence": confidence,
            "lift": lift,
            "leverage": (count - given * usual / total) / total,
            "conviction": ratio(1 - usual / total, 1 - confidence),
            "p_value": np.exp(log_tail(share_score(count, given, elsewhere, total - given))),
            "row": rows,
        }
        table = pl.DataFrame(columns)
        return table.filter(lift >= self._demands.min_lift) if self._demands.min_lift else table

    def _usual_counts(self, found: Counted, splits: Splits, chance: Chance | None) -> Floats:
        """How often each consequent would hold if every basket or step were its antecedent."""
        rows, antecedents, consequents = splits
        if chance is None:
            return shapes.counted(self._view, consequents, self._query).count.astype(np.float64)
        whole = chance.log_expected(found.patterns) + chance.log_thinning(found.patterns)
        rest = (
            whole[rows] - chance.log_expected(antecedents.patterns) + chance.log_lift(consequents)
        )
        return np.asarray(chance.total * np.exp(np.minimum(rest, 0)))


def _with_delays(view: View, clock: Clock, query: Query, table: pl.DataFrame) -> pl.DataFrame:
    """Add the median time from the antecedent's last step to the consequent's."""
    joined = table.select(pl.concat_list("antecedent", "consequent")).to_series()
    prefixes, episodes = (
        Patterns.given(column, "episode") for column in (table["antecedent"], joined)
    )
    ticks = pl.Series("delay", cast(EpisodeView, view).delays(prefixes, episodes, query))
    return table.with_columns(
        (ticks / 1000).round().cast(pl.Duration("us")) if clock.timed else ticks
    )
