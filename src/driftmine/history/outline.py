"""How a file's baskets are spread over time, in a fixed size, so that files can be compared.

An outline cuts the file's time into stretches, and keeps the number of baskets in each and the
sum of their fingerprints. The newest times are a stretch each. Older ones fall in bins that are
`2 ** shift` ticks long, and as short as their number allows.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftmine.core.arrays import Ints, Masks
from driftmine.core.clock import LAST_TICK

POINTS = 16
_BINS = 48
_STRETCHES = _BINS + POINTS

OUTLINE = np.dtype(
    [
        ("oldest", "<i8"),
        ("shift", "<i8"),
        ("times", "<i8", _STRETCHES),  # ascending; unused stretches come first, and count 0
        ("counts", "<i8", _STRETCHES),
        ("digests", "<u8", _STRETCHES),
    ]
)
Outlines = NDArray[Any]


def outline_of(times: Ints, prints: Masks) -> Outlines:
    """The outline of baskets with these ascending times and fingerprints."""
    oldest = times[0] if len(times) else LAST_TICK
    return _condensed(oldest, 0, times, np.ones(len(times), np.int64), prints)


def combined(one: Outlines, other: Outlines) -> Outlines:
    """The outline of the baskets of both, which is the same however they were split."""
    both = np.concatenate([one, other])
    times, counts, digests = (
        both[name][both["counts"] > 0] for name in ("times", "counts", "digests")
    )
    order = times.argsort()
    oldest, shift = both["oldest"].min(), int(both["shift"].max())
    return _condensed(oldest, shift, times[order], counts[order], digests[order])


def edges(outlines: Outlines) -> tuple[Ints, Ints]:
    """Where each stretch of each outline starts and ends. An unused one is empty."""
    times = outlines["times"]
    starts, ends = np.maximum(times, outlines["oldest"][:, None]), times + 1
    bin_ends = times[:, :_BINS] + (1 << outlines["shift"])[:, None]
    ends[:, :_BINS] = np.minimum(bin_ends, times[:, 1 : _BINS + 1])
    return starts, np.where(outlines["counts"] > 0, ends, starts)


def any_agree(ours: Outlines, theirs: Outlines) -> bool:
    """Whether two files, one of each, have the same baskets over most of the time they share."""
    return any(
        _agree(one, other)
        for one in ours
        for other in theirs[
            (theirs["oldest"] < one["times"][-1]) & (one["oldest"] < theirs["times"][:, -1])
        ]
    )


def _agree(*pair: Any) -> bool:
    """They are compared in the longer bins, without the two at the ends of the shared time."""
    shift = max(each["shift"] for each in pair)
    first = max(each["oldest"] for each in pair) >> shift
    last = min(each["times"][-1] for each in pair) >> shift
    digests = []
    for each in pair:
        bins = each["times"] >> shift
        inside = (first < bins) & (bins < last) & (each["counts"] > 0)
        digests.append(_summed(bins[inside], each["counts"][inside], each["digests"][inside])[2])
    one, other = digests
    return 4 * len(np.intersect1d(one, other)) > 3 * max(len(one), len(other))


def _condensed(oldest: int, shift: int, times: Ints, counts: Ints, digests: Masks) -> Outlines:
    times, counts, digests = _summed(times, counts, digests)
    older = times[:-POINTS]
    if len(older) > _BINS:  # neighbours share a bin once the shift has removed all that differs
        differences = (older[1:] ^ older[:-1]).view(np.uint64)
        shift = max(shift, int(np.partition(differences, -_BINS)[-_BINS]).bit_length())
    binned = np.concatenate([older >> shift << shift, times[-POINTS:]])
    outline = np.zeros(1, OUTLINE)
    outline["oldest"], outline["shift"], outline["times"] = oldest, shift, -LAST_TICK
    for name, values in zip(
        ("times", "counts", "digests"), _summed(binned, counts, digests), strict=True
    ):
        outline[name][0, _STRETCHES - len(values) :] = values
    return outline


def _summed(ascending: Ints, counts: Ints, digests: Masks) -> tuple[Ints, Ints, Masks]:
    """Each distinct time, with the sums of its counts and digests."""
    firsts = np.flatnonzero(np.diff(ascending, prepend=ascending[:1] - 1))
    return ascending[firsts], np.add.reduceat(counts, firsts), np.add.reduceat(digests, firsts)
