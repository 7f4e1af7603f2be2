import random
from itertools import combinations
from math import gcd, prod

import pytest

from driftmine.core.clock import Clock, Duration
from driftmine.fids.algorithm import Summary
from driftmine.fids.primes import first_primes
from driftmine.frames import Logarithmic

PRIMES = first_primes(9).tolist()


def transactions(seed, count):
    draw = random.Random(seed)
    chances = [draw.random() * 0.8 for _ in PRIMES]
    return [
        tuple(
            prime for prime, chance in zip(PRIMES, chances, strict=True) if draw.random() < chance
        )
        for _ in range(count)
    ]


def assert_well_formed(lattice):
    assert all(prod(primes) == itemset for itemset, primes in lattice.isets.items())
    assert all(gcd(*pair) in lattice.isets for pair in combinations(lattice.isets, 2))
    several = sorted(itemset for itemset, primes in lattice.isets.items() if len(primes) > 1)
    assert sorted(each for members in lattice.regions.values() for each in members) == several
    assert sorted(each for item in lattice.items.values() for each in item.filed) == several
    assert lattice.size == sum(len(lattice.isets[itemset]) for itemset in several)
    assert all(root % each == 0 for root, members in lattice.regions.items() for each in members)
    for prime, item in lattice.items.items():
        assert item.roots == {root for root in lattice.regions if root % prime == 0}


@pytest.mark.parametrize("seed", range(20))
def test_it_holds_the_items_the_transactions_and_their_intersections(seed):
    summary, expected = Summary(Logarithmic(Clock(), Duration(100)), error=0), {1}
    given = transactions(seed, 25)
    for time, primes in enumerate(given):
        summary.update(primes, time)
        expected |= {*primes, prod(primes), *(gcd(prod(primes), each) for each in expected)}
        assert summary.lattice.isets.keys() == expected
    assert_well_formed(summary.lattice)
    counts = {each: sum(prod(primes) % each == 0 for primes in given) for each in expected - {1}}
    assert summary.windows[0].counts == counts


@pytest.mark.parametrize("seed", range(20))
def test_pruning_keeps_it_closed_and_its_bounds_true(seed):
    summary = Summary(Logarithmic(Clock(), Duration(7), 1 + seed % 3), error=0.25)
    given = transactions(seed, 150)
    for time, primes in enumerate(given):
        summary.update(primes, time)
    assert_well_formed(summary.lattice)
    assert summary.windows[0].slack > 0
    for window in summary.windows:
        products = [prod(primes) for primes in given[slice(*window.interval)]]
        for itemset in summary.lattice.isets.keys() - {1}:
            count, true = window.counts[itemset], sum(each % itemset == 0 for each in products)
            assert count <= true <= count + window.slack - window.spared[itemset]


def test_there_are_as_many_primes_as_asked_for():
    assert [len(first_primes(count)) for count in range(200)] == list(range(200))
    assert first_primes(10_000)[-1] == 104_729
