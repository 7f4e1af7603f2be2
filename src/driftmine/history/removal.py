"""Takes rows out of a history: all those of an interval, or certain baskets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from driftmine.core.arrays import Flags, Ints
from driftmine.core.clock import NO_TIME, Interval, hull
from driftmine.core.data import extent
from driftmine.core.errors import IntervalError
from driftmine.core.stream_time import StreamTime
from driftmine.frames import Layout, Spans
from driftmine.history.fingerprints import fingerprints, match
from driftmine.history.kind import Block, Data, Kind
from driftmine.history.state import NO_INTERIOR, State, Windows


def delete(state: State, interval: Interval) -> State:
    """The state without the rows of an interval, which must not cut a window."""
    layout = Layout(state.clock, state.windows.spans, state.extent)
    if (wider := layout.answerable(interval, snap=True)) != interval:
        raise IntervalError(
            f"The interval {layout.describe(interval)} cuts through a rolled-up window, which can "
            f"only be removed whole. The nearest that can be deleted is {layout.describe(wider)}."
        )
    windows, ledger = list(state.windows), state.ledger.without(interval)
    if (later := overhang(state, interval)) != NO_TIME:
        ledger = ledger.partly_held(later)
    del windows[layout.within(interval)]
    state = replace(without(state, interval), windows=Windows(windows), overflow=0)
    rolled = state.windows.spans.intersection(Spans.of([state.extent])).intervals()
    left = hull(*rolled, *(block.extent for block in state.blocks + state.open))
    time = StreamTime() if left == NO_TIME else StreamTime(min(state.time.now, left.end - 1))
    if left == NO_TIME:
        state = replace(state, forgotten=None, interior=NO_INTERIOR, prototype=None)
    return replace(state, extent=left, time=time, ledger=ledger)


def overhang(state: State, interval: Interval) -> Interval:
    """The time after an interval in which the baskets that start in it have rows, if any do."""
    if not (longest := state.longest_basket) or interval.end >= state.extent.end + longest:
        return NO_TIME
    last = Interval(max(interval.start, interval.end - longest), interval.end)
    ends = [int(part.last_times.max()) + 1 for part in state.held(last)]
    if state.windows.spans.overlaps(last):  # whose baskets may be as long as any
        ends.append(interval.end + longest)
    end = max(ends, default=interval.end)
    return Interval(interval.end, end) if end > interval.end else NO_TIME


def without(state: State, interval: Interval) -> State:
    """The state without the rows that its blocks have in an interval."""
    spans = Spans.of([interval])

    def kept(blocks: tuple[Block, ...]) -> tuple[Block, ...]:
        not_inside = [block for block in blocks if hull(interval, block.extent) != interval]
        return split_off(state.kind, not_inside, spans)[0]

    state = replace(state, digests=tuple(d for d in state.digests if not d.overlaps(interval)))
    return replace(state, blocks=kept(state.blocks), open=kept(state.open), edges=kept(state.edges))


def split_off(
    kind: Kind, blocks: Sequence[Block], spans: Spans
) -> tuple[tuple[Block, ...], dict[int, list[Data]]]:
    """The blocks without their rows in the spans, and those rows by the position of their span."""
    left, taken = [], dict[int, list[Data]]()
    for block in blocks:
        if not spans.overlaps(block.extent):
            left.append(block)
            continue
        data = kind.rows(block)
        firsts, lasts = (np.searchsorted(data.times, edges) for edges in spans)
        stays = np.ones(len(data), np.bool_)
        for position in np.flatnonzero(firsts < lasts).tolist():
            first, last = int(firsts[position]), int(lasts[position])
            taken.setdefault(position, []).append(data.between(first, last))
            stays[first:last] = False
        if stays.any():
            left.append(block if stays.all() else kind.block(data.take(stays)))
    return tuple(left), taken


def take_out(state: State, wanted: Data) -> tuple[State, Flags, Ints]:
    """Remove one held row that equals each wanted one, looking at the newest first.

    Returns which were found, and their times or positions.
    """
    if len(state.open) == 1 and wanted is state.open[0].value:  # the usual cut basket
        return replace(state, open=()), np.ones(len(wanted), np.bool_), wanted.times
    kind, hashes = state.kind, fingerprints(state.kind, wanted)
    found, times = np.zeros(len(wanted), np.bool_), wanted.times.copy()
    still_open, closed = list(state.open), list(state.blocks)
    for blocks in (still_open, closed):
        for position, block in reversed(list(enumerate(blocks))):
            if found.all() or (wanted.clock.timed and not block.overlaps(extent(wanted.times))):
                continue
            data, missing = kind.rows(block), np.flatnonzero(~found)
            held = fingerprints(kind, data)
            goes = match(held[::-1].copy(), hashes[missing])[::-1]
            rows = missing[match(hashes[missing], held)]
            found[rows] = True
            times[rows[hashes[rows].argsort()]] = data.times[goes][held[goes].argsort()]
            if goes.all():
                del blocks[position]
            elif goes.any():
                blocks[position] = kind.block(data.take(~goes))
    state = replace(state, open=tuple(still_open), blocks=tuple(closed))
    return state.without_digests_at(np.sort(times[found])), found, times
