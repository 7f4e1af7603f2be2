"""A window as a store holds it: a few counters, and its rows in blocks that never change.

A commit writes one block, of the rows that are new or were moved by late ones. It takes in the
small blocks before it, so there are few of them and a row is rewritten only a few times.
"""

from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from driftmine.core.clock import Clock
from driftmine.read import Reading
from driftmine.store import Contents, Part, new_name
from driftmine.window.dictionary import Values
from driftmine.window.intake import Intake
from driftmine.window.recent import Recent, Shape
from driftmine.window.ring import Ring, Rows

_MERGED_ROWS = 2**15  # blocks are merged up to this size
_COUNTERS = ("position", "late", "bad_rows")


class Block(NamedTuple):
    """Rows `start` to `stop` of the stream. Its part may go on with rows that have since moved."""

    name: str
    start: int
    stop: int


class Blocks:
    """The blocks that a window last wrote or read."""

    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._parts: dict[str, Part] = {}

    def dump(self, intake: Intake) -> Contents:
        """All that the window holds."""
        recent = intake.recent
        state = {name: getattr(intake, name) for name in _COUNTERS}
        state["reading"] = intake.reading.options()
        if recent is not None:
            self._cover(recent.ring)
            state["recent"] = {
                "shape": asdict(recent.shape),
                "types": _types(recent.ring),
                "start": recent.start,
                "tied_at": recent.tied_at,
                "first": recent.ring.origin + recent.ring.first,
                "blocks": self._blocks,
            }
        return Contents(state, {name: partial(dict, part) for name, part in self._parts.items()})

    def load(self, intake: Intake, contents: Contents) -> None:
        """Make the window hold `contents`, reading only the blocks that it lacks."""
        recent, state = intake.recent, contents.state.get("recent")
        blocks = [Block(*block) for block in state["blocks"]] if state else []
        parts = {name: self._parts.get(name) or contents.parts[name]() for name, _, _ in blocks}
        if state is None:
            recent = None
        else:
            shape = Shape(**state["shape"] | {"clock": Clock(**state["shape"]["clock"])})
            ring = self._rewound(recent.ring, blocks, state) if recent else None
            ring = Ring(_rows(parts[blocks[0].name]), state["first"]) if ring is None else ring
            for name, start, stop in blocks:
                if (known := ring.origin + ring.end) < stop:
                    ring.slide(0, _rows(parts[name]).cut(slice(known - start, stop - start)))
            ring.settled = ring.origin + ring.end
            recent = Recent(intake.size, shape, ring)
            recent.start, recent.tied_at = state["start"], state["tied_at"]
        self._blocks, self._parts = blocks, parts
        for name in _COUNTERS:
            setattr(intake, name, contents.state[name])
        intake.reading = Reading.parse(contents.state["reading"])
        intake.hold(recent)

    def _rewound(self, ring: Ring, blocks: list[Block], state: dict[str, Any]) -> Ring | None:
        """The ring, cut down to the rows that it shares with a stored window, if that can be."""
        own = {block.name: block for block in self._blocks}
        shared = first = state["first"]
        for name, _, stop in blocks:
            if name not in own:
                break
            shared = min(stop, own[name].stop, ring.settled)
            if shared < stop:
                break
        if not ring.origin + ring.first <= first < shared or state["types"] != _types(ring):
            return None
        ring.take_back(shared - ring.origin)
        ring.expire(first - ring.origin - ring.first)
        return ring

    def _cover(self, ring: Ring) -> None:
        """Drop the blocks that have expired, and add one for the rows that none holds."""
        first, end = ring.origin + ring.first, ring.origin + ring.end
        blocks = [block._replace(stop=min(block.stop, ring.settled)) for block in self._blocks]
        blocks = [block for block in blocks if max(block.start, first) < block.stop]
        start = blocks[-1].stop if blocks else first
        if start < end:
            while blocks and start - blocks[-1].start < min(2 * (end - start), _MERGED_ROWS // 2):
                start = max(blocks.pop().start, first)
            blocks.append(Block(new_name(), start, end))
            self._parts[blocks[-1].name] = _part(ring.rows(slice(start - ring.origin, ring.end)))
        self._blocks, self._parts = blocks, {name: self._parts[name] for name, _, _ in blocks}
        ring.settled = end


def _types(ring: Ring) -> list[str]:
    return [str(column.dictionary.dtype) for column in ring.columns]


def _part(rows: Rows) -> Part:
    """Times are stored as differences, which compress far better. A table keeps labels' names."""
    part = {"gaps": pl.Series(np.diff(rows.times, prepend=0))}
    for name, values in zip(("event", "key"), rows[1:], strict=True):
        if isinstance(values, Values):
            labels = values.labels.to_frame().to_struct()
            part |= {name: pl.Series(values.codes), f"{name}_labels": labels}
    return part


def _rows(part: Part) -> Rows:
    columns = (
        Values(part[f"{name}_labels"].struct.unnest().to_series(), part[name].to_numpy())
        for name in ("event", "key")
        if name in part
    )
    return Rows(part["gaps"].to_numpy().cumsum(), *columns)
