"""Tests on counts. Each gives a score: the signed root of a likelihood ratio statistic.

By chance a score is close to standard normal, far into the tails and for small counts too.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftmine.core.arrays import Floats, plain
from driftmine.core.jit import lean_kernel

Numbers = NDArray[Any] | float

LEVEL = 0.05  # the chance that is allowed of reporting anything when there is nothing
_TINY = 1e-300


def excess_score(count: Numbers, expected: Numbers) -> Floats:
    """How far a count lies above a Poisson expectation.

    >>> excess_score(np.array([25, 100, 0]), 25).round(1).tolist()
    [0.0, 11.3, -7.1]
    """
    deviance = 2 * (_gain(count, expected) - (count - expected))
    return _root(deviance, count - expected)


def rate_score(
    count: Numbers, exposure: Numbers, other: Numbers, other_exposure: Numbers
) -> Floats:
    """How far one count per exposure lies above another. Corrected for continuity."""
    expected = np.add(count, other) * (exposure / np.maximum(exposure + other_exposure, _TINY))
    excess = _corrected(count - expected)
    return _root(_deviance(expected, count + other - expected, excess), excess)


def share_score(count: Numbers, total: Numbers, other: Numbers, other_total: Numbers) -> Floats:
    """How far one share lies above another: the G-test of a 2 by 2 table, with Yates' correction.

    >>> share_score(np.array([10, 30, 0]), 100, 100, 1000).round(1).tolist()
    [0.0, 5.1, -4.0]
    """
    weight = total / np.maximum(total + other_total, _TINY)
    hits = np.add(count, other)
    misses = total + other_total - hits
    excess = _corrected(count - hits * weight)
    deviance = _deviance(hits * weight, hits * (1 - weight), excess)
    return _root(deviance + _deviance(misses * weight, misses * (1 - weight), -excess), excess)


def from_student(score: Floats, freedom: float) -> Floats:
    """The normal score that is as rare as Student's t, by Wallace's approximation."""
    squared = freedom * np.log1p(score**2 / freedom) * ((8 * freedom + 1) / (8 * freedom + 3)) ** 2
    return _root(squared, score)


def log_tail(scores: Floats) -> Floats:
    """The logarithm of the chance that a standard normal variable reaches each score."""
    logs = np.empty(len(scores))
    _log_tails(plain(scores, np.float64), logs)
    return logs


def step_up(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's adjustment.

    >>> step_up(np.array([0.04, 0.01, 0.03])).round(3).tolist()
    [0.04, 0.03, 0.04]
    """
    falling = np.argsort(-p_values, kind="stable")
    scaled = p_values[falling] * len(falling) / np.arange(len(falling), 0, -1)
    adjusted = np.empty(len(falling))
    adjusted[falling] = np.minimum.accumulate(np.minimum(scaled, 1))
    return adjusted


def ratio(above: Numbers, below: Numbers) -> Floats:
    """A quotient that is infinite where `below` is 0."""
    top, bottom = np.broadcast_arrays(above, below)
    quotients = np.full(top.shape, np.inf)
    np.divide(top, bottom, out=quotients, where=bottom != 0)
    return quotients


def _gain(count: Numbers, expected: Numbers) -> Floats:
    quotient = np.maximum(count, 1e-30) / np.maximum(expected, 1e-250)
    return np.asarray(count * np.log(quotient))


def _deviance(expected: Floats, other_expected: Floats, excess: Floats) -> Floats:
    """Of two cells, when the first has taken `excess` from the second."""
    return 2 * (_gain(expected + excess, expected) + _gain(other_expected - excess, other_expected))


def _corrected(excess: Floats) -> Floats:
    return excess - np.clip(excess, -0.5, 0.5)


def _root(square: Floats, sign: Numbers) -> Floats:
    return np.asarray(np.sqrt(np.maximum(square, 0)) * np.sign(sign))


@lean_kernel
def _log_tails(scores: Floats, logs: Floats) -> None:
    for row in range(len(scores)):
        score = scores[row]
        if score < 30:
            logs[row] = math.log(math.erfc(score / math.sqrt(2)) / 2)
        else:  # `erfc` would underflow
            logs[row] = -score * score / 2 - math.log(score * math.sqrt(2 * math.pi))
