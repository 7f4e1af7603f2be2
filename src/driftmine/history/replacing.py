"""Replaces what a history holds in an input's time, as `overlap="replace"` asks.

A basket has the time of its first row, and its items have no times of their own. So one that
crosses an end of the input's time cannot be cut there:

    held      [bread jam]    [tea]    [milk eggs]
    input            [jam]   [tea]    [milk]

The first stays and is united with its new part. The last goes whole, and with it the eggs.
"""

from collections.abc import Callable

from driftmine.core.clock import NO_TIME, Interval
from driftmine.core.errors import warn
from driftmine.history import merging, removal
from driftmine.history.intake import Intake
from driftmine.history.state import State


def replace_with(intake: Intake, add: Callable[[Intake], None]) -> None:
    """Replace what the history holds in an input's time by that input, which `add` reads.

    The input is first built into a history of its own, since its time is known only at its end.
    """
    apart, before = Intake(intake.state.blank(), intake.reading, "add"), intake.state
    add(apart)
    intake.counts.update(skipped=apart.counts["skipped"], bad_rows=apart.counts["bad_rows"])
    merging.add_history(intake, new := apart.state)
    if new.empty or (grouping := intake.grouping) is None:
        return
    _warn_of_later_rows(before, new)
    start = new.extent.start
    if grouping.by != "bucket":
        _join_first_baskets(intake, start)
    elif any(first < start for first, _ in before.ledger.inputs(Interval(start, start + 1))):
        warn(
            f"The bucket at {new.clock.moment(start)} was replaced whole. To restore any earlier "
            "rows that it had, add their file again."
        )


def _warn_of_later_rows(before: State, new: State) -> None:
    """Say so if the baskets that were removed had rows after the input's last."""
    own_end = max(new.extent.end, removal.overhang(new, new.extent).end)
    if (later := removal.overhang(before, new.extent)) != NO_TIME and later.end > own_end:
        warn(
            "Some of the replaced baskets had rows after the input's last, up to "
            f"{new.clock.moment(later.end - 1)}. To restore those, add their files again."
        )


def _join_first_baskets(intake: Intake, start: int) -> None:
    """Unite the baskets that began before the input's `start` with their parts in it."""
    state, grouping = intake.state, intake.grouping
    earlier = state.rows(Interval(start - state.longest_basket, start))
    if not (grouping and earlier and len(earlier := earlier.take(earlier.last_times >= start))):
        return
    parts = state.rows(Interval(start, int(earlier.last_times.max()) + 1))
    if not (twins := parts and grouping.twins(earlier, parts)):
        return
    united, still_open = twins.unite_all(), state.rows(state.extent, state.open)
    open_twins = still_open and grouping.twins(still_open, united)
    for old in (earlier.take(twins.of_held >= 0), parts.take(twins.of_new >= 0)):
        intake.state, *_ = removal.take_out(intake.state, old)
    intake.hold(united, open_twins.of_new >= 0 if open_twins else None)
    intake.counts.update(added=-int((twins.of_new >= 0).sum()), completed=len(united))
    warn(f"The input continues {state.kind.amount(len(united))}, whose old items all stay.")
