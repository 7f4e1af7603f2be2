"""Everything that a history holds at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from driftmine.core.clock import Clock, Interval
from driftmine.core.data import BasketData
from driftmine.frames import Frame, Spans, parse_frame
from driftmine.history.block import Block
from driftmine.history.ledger import Page
from driftmine.history.settings import Settings
from driftmine.history.summary import Summary

_parsed_frame = lru_cache(64)(parse_frame)


class Window(NamedTuple):
    """A rolled-up stretch of time. Late baskets are a small part beside the rest, for a while."""

    start: int
    end: int
    parts: tuple[Summary, ...]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def baskets(self) -> int:
        return sum(part.baskets for part in self.parts)


class Patience(NamedTuple):
    """How shrinking has gone for windows of about one number of baskets."""

    failures: int = 0  # in a row
    skips: int = 0  # how many more such windows to leave as they are


@dataclass(frozen=True, eq=False)
class State:
    """Each basket is in a block or in a window, and no block has one in a window's time."""

    settings: Settings
    clock: Clock  # the first baskets decide whether it is timed
    extent: Interval = Interval(0, 0)  # noqa: RUF009 (a tuple)
    blocks: tuple[Block, ...] = ()
    windows: tuple[Window, ...] = ()  # oldest first
    forgotten: int | None = None  # baskets before this tick were dropped
    patience: Mapping[int, Patience] = field(default_factory=dict)
    overflow: int = 0  # the size at which the budget could not be met, if it could not
    overflowed: bool = False  # whether that has ever happened
    ledger: tuple[Page, ...] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)  # the options last used

    @property
    def empty(self) -> bool:
        return self.extent.start == self.extent.end

    @property
    def frame(self) -> Frame | None:
        text = self.settings.frame
        return None if text is None else _parsed_frame(text, self.clock)

    @cached_property
    def spans(self) -> Spans:
        """Those of the windows."""
        return Spans.of((window.start, window.end) for window in self.windows)

    @property
    def held_size(self) -> int:
        return sum(block.size for block in self.blocks)

    @property
    def size(self) -> int:
        return self.held_size + sum(window.size for window in self.windows)

    @property
    def baskets(self) -> int:
        held = sum(len(block.data) for block in self.blocks)
        return held + sum(window.baskets for window in self.windows)

    def held(self, interval: Interval) -> list[BasketData]:
        """The baskets of an interval that each block holds."""
        return [
            part
            for block in self.blocks
            if block.data.times[0] < interval.end and block.data.times[-1] >= interval.start
            if len(part := block.data.during(interval))
        ]
