"""Add baskets or another history to a state, then bring it back to its frame and its budget."""

from dataclasses import replace

import numpy as np

from driftmine.core.arrays import Ints
from driftmine.core.clock import Clock, Interval
from driftmine.core.data import BasketData, extent
from driftmine.frames import Calendar, Frame, check_clock
from driftmine.history.block import Block, blocks_of
from driftmine.history.pieces import SMALL, stacked
from driftmine.history.rolling import rolled
from driftmine.history.state import State

_HEADROOM = 0.85  # of the budget: rolling up stops here, so that the next update need not start it


def added(state: State, data: BasketData) -> State:
    """The state with these baskets too, at the times or positions that they have."""
    if not len(data):
        return state
    state = _widened(state, data.clock, extent(data.times))
    most = min(max(state.settings.budget // 16, 2**12), 2**24)  # the most that a change rewrites
    blocks = state.blocks
    for block in blocks_of(replace(data, clock=state.clock), most):
        blocks = stacked([*blocks, block], Block.join, most if state.frame is None else 2 * SMALL)
    return _settled(replace(state, blocks=blocks))


def with_windows(state: State, other: State) -> State:
    """The state with the other's windows too, and without what the other has forgotten."""
    if other.empty:
        return state
    state = _widened(state, other.clock, other.extent)
    marks = [each.forgotten for each in (state, other) if each.forgotten is not None]
    both = replace(state, windows=state.windows + other.windows, forgotten=max(marks, default=None))
    return _settled(both)


def _widened(state: State, clock: Clock, more: Interval) -> State:
    if state.empty:
        return replace(state, clock=replace(clock, tz=state.settings.tz), extent=more)
    check_clock(state.clock, clock)
    start, end = min(state.extent.start, more.start), max(state.extent.end, more.end)
    return replace(state, extent=Interval(start, end))


def _settled(state: State) -> State:
    frame, budget = state.frame, state.settings.budget
    state = rolled(state) if frame is None else _framed(_forgetting(state, frame), frame)
    if state.size > max(budget, state.overflow * 5 // 4):  # what failed is not tried each time
        state = _in_calendar(state) if frame is None else _framed(state, frame, everything=True)
        state = replace(
            state, overflow=state.size, overflowed=state.overflowed or state.size > budget
        )
    return state if state.size > budget or not state.overflow else replace(state, overflow=0)


def _in_calendar(state: State) -> State:
    """The present period is merged only if that meets the budget: it costs the most detail."""
    budget = state.settings.budget
    state = _reduced(state, budget // 4, partial=False)
    if state.size <= budget:
        return state
    smaller = _reduced(state, budget // 16, partial=True)
    return smaller if smaller.size <= budget else state


def _forgetting(state: State, frame: Frame) -> State:
    """Without what is older than the frame keeps."""
    start = frame.kept_from(state.extent.end - 1)
    if start is None or (state.forgotten is None and start <= state.extent.start):
        return state
    kept = Interval(start, state.extent.end)
    blocks = tuple(
        block if block.data.times[0] >= start else Block.of(block.data.during(kept))
        for block in state.blocks
        if block.data.times[-1] >= start
    )
    windows = tuple(window for window in state.windows if window.end > start)
    return replace(state, extent=kept, blocks=blocks, windows=windows, forgotten=start)


def _framed(state: State, frame: Frame, *, everything: bool = False) -> State:
    """With the frame's windows. Baskets stay held in its shortest ones, unless `everything`."""
    newest = state.extent.end - 1
    until = state.extent.end if everything else frame.finest_from(newest)
    ticks = [part.times for part in state.held(Interval(state.extent.start, until))]
    ticks.append(np.array([window.start for window in state.windows], np.int64))
    spans = frame.spans(np.sort(np.concatenate(ticks), kind="stable"), newest)
    return rolled(state, spans.intervals())


def _reduced(state: State, held_size: int, *, partial: bool) -> State:
    """Roll up the oldest baskets until `held_size` is left of them, then merge windows."""
    calendar, goal = Calendar(state.clock), _HEADROOM * state.settings.budget
    while (excess := state.size - goal) > 0:
        if (spare := state.held_size - held_size) > 0:
            share = min(max(2 * excess, goal / 8), spare + held_size / 4) / state.held_size
            spans = calendar.first_windows(_oldest_times(state, share))
        else:
            sizes = np.array([window.size for window in state.windows], np.int64)
            longer = calendar.longer_window(state.spans, sizes, _rolled_until(state), partial)
            if longer is None:
                break
            spans = longer
        state = rolled(state, spans.intervals(), whole=True)
    return state


def _oldest_times(state: State, share: float) -> Ints:
    times = np.sort(np.concatenate([block.data.times for block in state.blocks]), kind="stable")
    return times[: int(share * len(times)) + 1]


def _rolled_until(state: State) -> int:
    """The time of the first basket after the last window."""
    end = state.windows[-1].end if state.windows else state.extent.start
    after = state.held(Interval(end, state.extent.end))
    return min((int(part.times[0]) for part in after), default=end)
