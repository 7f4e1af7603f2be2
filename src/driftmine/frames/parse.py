"""The option `frame`."""

from itertools import pairwise

from driftmine.core.clock import Clock
from driftmine.core.errors import DriftmineError, option, quote
from driftmine.frames.logarithmic import Logarithmic
from driftmine.frames.natural import Natural

Frame = Logarithmic | Natural

MOST_PER_LEVEL = 10_000


def parse_frame(text: object, clock: Clock) -> Frame:
    """Read `"log:30s"`, `"log:30s:4"` or `"15m:4,1h:24,1d:31,1mo"` for data with this clock."""
    if not isinstance(text, str):
        raise _malformed(text)
    tiers = [[word.strip() for word in tier.split(":")] for tier in text.split(",")]
    if logarithmic := tiers[0][0].lower() == "log":
        del tiers[0][0]
    counts = [word for tier in tiers for word in tier[1:]]
    if (
        (logarithmic and len(tiers) > 1)
        or any(len(tier) != 2 for tier in tiers[:-1])
        or len(tiers[-1]) not in (1, 2)
        or not all(count.isdecimal() and int(count) > 0 for count in counts)
    ):
        raise _malformed(text)
    try:
        lengths = tuple(Clock(timed=True).duration(tier[0], "frame") for tier in tiers)
    except DriftmineError:
        raise _malformed(text) from None
    if not clock.timed:
        lengths = tuple(clock.duration(tier[0], "frame") for tier in tiers)
    if any(short.longest >= long.longest for short, long in pairwise(lengths)):
        raise DriftmineError(
            f"{option('frame', text)} must go from the shortest period to the longest."
        )
    if not logarithmic:
        return Natural(clock, lengths, tuple(map(int, counts)))
    if counts and int(counts[0]) > MOST_PER_LEVEL:
        raise DriftmineError(f"{option('frame', text)} has over {MOST_PER_LEVEL} windows a level.")
    return Logarithmic(clock, lengths[0], *map(int, counts))


def _malformed(text: object) -> DriftmineError:
    return DriftmineError(
        f"{option('frame')} must be like 'log:30s', 'log:30s:4', 'log:1000' or "
        f"'15m:4,1h:24,1d:31,1mo', not {quote(text)}."
    )
