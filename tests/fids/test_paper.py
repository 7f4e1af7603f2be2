"""The paper's own examples, and those that break it as printed."""

from math import gcd, prod

import polars as pl
import pytest

import driftmine as dm
from driftmine.fids.primes import Numbering, first_primes

TRANSACTIONS = [[1, 2, 3, 4, 5], [8, 9], [1, 2], [1, 2, 3], [1, 2, 8, 9]]
T_A, T_B, T_C, T_D, T_E = PRODUCTS = [2310, 437, 6, 30, 2622]


def found(model, **options):
    return {tuple(items): count for items, count, *_ in model.itemsets(**options).rows()}


@pytest.fixture(scope="module")
def example():
    """Figure 1: three batches, of two transactions, one and two."""
    model = dm.Fids(batch="1s", per_level=3)
    model.update(
        pl.DataFrame({"items": TRANSACTIONS, "time": [0, 0, 1, 2, 2]}), item="items", time="time"
    )
    return model


def test_example_1(example):
    half = {"min_support": 0.5, "start": 0}
    assert found(example, **half, end=1, kind="maximal") == {(1, 2, 3, 4, 5): 1, (8, 9): 1}
    assert found(example, **half, end=2, kind="maximal") == {(1, 2): 2}
    assert found(example, **half, end=3) == {(1, 2): 4, (1,): 4, (2,): 4}
    assert found(example, **half, end=3, kind="maximal") == {(1, 2): 4}


def test_the_tables_follow_figure_1_where_figures_10_12_and_13_do_not(example):
    itemsets = [[1, 2, 3], [8, 9], [1, 2], [3], [8]]
    tables = [example.count(itemsets, start=t, end=t + 1)["count"].to_list() for t in range(3)]
    assert list(zip(*tables, strict=True)) == [
        (1, 0, 1),
        (1, 0, 1),
        (1, 1, 2),
        (1, 0, 1),
        (1, 0, 1),
    ]


def test_figure_15():
    figure_14 = Numbering(pl.Series(range(1, 10)), first_primes(9))
    _, transactions = figure_14.transform(dm.Baskets(TRANSACTIONS)._data)
    assert list(map(prod, transactions)) == PRODUCTS
    assert (T_A % T_C, gcd(T_A, T_E), gcd(T_B, T_E)) == (0, T_C, T_B)


def test_the_regions_of_section_4_1(example):
    """T_e becomes the root of the second region."""
    state = example._state
    label = dict(zip(state.numbering.primes.tolist(), state.labels, strict=True))
    lattice = state.summary.lattice

    def spelled(itemset):
        return "".join(sorted(str(label[prime]) for prime in lattice.isets[itemset]))

    regions = {spelled(root): set(map(spelled, held)) for root, held in lattice.regions.items()}
    assert regions == {"12345": {"12345", "123", "12"}, "1289": {"1289", "89"}}


def test_meeting_only_the_roots_would_miss_a_count():
    """bcde shares bcd with the root abcd, and bc only with abc below it."""
    model = dm.Fids(batch=10)
    model.update([list("abcd"), list("abc"), list("bcde")])
    assert model.count([list("bc"), list("bcd")])["count"].to_list() == [3, 2]


def test_losses_do_not_add_up_across_a_merge():
    """As printed, 9 of 100 is dropped, and then 19 of 200: 0 is left of 28, where 8 is promised."""
    model = dm.Fids(batch=100, error=0.1)
    for times in (9, 19, 0):
        model.update([["p", "q"]] * times + [["r"]] * (100 - times))
    assert model.windows().row(0)[:3] == (0, 200, 200)
    _, count, count_max, _ = model.count([["p", "q"]], end=200).row(0)
    assert 28 - 20 <= count <= 28 <= count_max <= count + 20
    assert ("p", "q") in found(model, min_count=28, end=200)
