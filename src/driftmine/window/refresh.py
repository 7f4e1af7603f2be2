"""When to answer a query from the work done the last time that it was asked."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from driftmine.core.patterns import Counted
from driftmine.core.query import Query
from driftmine.window.recent import Recent
from driftmine.window.standing import Standing
from driftmine.window.tree import Outgrown

SMALLEST_WINDOW = 20_000  # rows; fewer are mined in a few milliseconds
LARGEST_SLIDE = 1 / 8  # of the window; past it, mining afresh is about as quick
_MOST_QUERIES = 4


class _Asked(NamedTuple):
    at: int  # the row of the stream that came next
    standing: Standing | None
    retry_at: int  # an answer too large to follow is not tried again before this row


class Refresher:
    """The last few queries of one window."""

    def __init__(self) -> None:
        self._asked: dict[Query, _Asked] = {}

    def mine(self, recent: Recent, query: Query, afresh: Callable[[Query], Counted]) -> Counted:
        """What `afresh` would give for the whole window."""
        ring = recent.ring
        if len(ring) < SMALLEST_WINDOW or not _can_stand(query):
            return afresh(query)
        name, now = replace(query, start=None, end=None, last=None), ring.origin + ring.end
        at, standing, retry_at = self._asked.pop(name, (now, None, now))
        answer = None
        if standing is not None and ring.changes(standing.mark) <= 2 * LARGEST_SLIDE * len(ring):
            with suppress(Outgrown):
                standing.slide()
                answer = standing.answer()
        if answer is None:
            standing = None
            if now >= retry_at and now - at <= LARGEST_SLIDE * len(ring):
                answer = afresh(query) if query.top else None
                is_cut = answer is not None and len(answer) == query.top
                try:
                    lowest = int(answer.count[-1]) if answer and is_cut else None
                    standing = Standing(recent, query, lowest)
                    answer = standing.answer()
                except Outgrown:
                    standing, retry_at = None, now + len(ring)
        self._asked[name] = _Asked(now, standing, retry_at)
        if len(self._asked) > _MOST_QUERIES:
            del self._asked[next(iter(self._asked))]
        return afresh(query) if answer is None else answer


def _can_stand(query: Query) -> bool:
    has_span = query.within is not None or query.width is not None
    names_labels = query.containing or query.excluding or query.starts_with or query.ends_with
    is_plain = query.kind == "all" and not names_labels
    return has_span and is_plain and query.measure in ("total", "head")
