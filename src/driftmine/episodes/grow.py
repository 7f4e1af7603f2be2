"""The search kernel: depth first, an event at a time, for every measure.

A place extends the last entry before it, whose anchor is the latest. So each entry is scanned
only up to the next one, and a node reads no place twice, however much its spans overlap.
"""

from driftmine.core.arrays import Codes, Ints
from driftmine.core.jit import helper, inline, kernel
from driftmine.episodes.measures import (
    DISJOINT,
    ENTRIES,
    HEADS,
    JOINED,
    MINIMAL,
    NOTHING,
    RANGES,
    Gauge,
    anchor_of,
    entry_of,
    gain,
    place_of,
)
from driftmine.episodes.prune import ends_fit, lacking, overshadowed, score
from driftmine.episodes.state import (
    ALL,
    CLOSED,
    EXCLUDED,
    FREE,
    UNCOUNTED,
    Goal,
    Harvest,
    Record,
    Stack,
    Tally,
)
from driftmine.episodes.steps import Layout
from driftmine.episodes.trie import ABSENT, child


@kernel
def grow(
    layout: Layout,
    gauge: Gauge,
    goal: Goal,
    stack: Stack,
    waiting: int,
    tally: Tally,
    harvest: Harvest,
    budget: int,
) -> int:
    """Visit nodes until the budget is spent or an array may be full. Returns how many wait."""
    status = harvest.status[0]
    while waiting and budget > 0 and status["rows"] < len(harvest.counts):
        node = stack.nodes[waiting - 1]
        if (
            node["start"] + len(tally.scanned) > len(stack.entries)
            or waiting + len(tally.tokens) > len(stack.nodes)
            or harvest.offsets[status["rows"]] + node["length"] > len(harvest.tokens)
        ):
            break
        budget -= node["stop"] - node["start"] + node["length"] + 16
        status["effort"] = max(status["effort"], node["effort"])
        waiting = _visit(layout, gauge, goal, stack, waiting - 1, tally, harvest)
    return waiting


@inline
def _visit(
    layout: Layout,
    gauge: Gauge,
    goal: Goal,
    stack: Stack,
    top: int,
    tally: Tally,
    harvest: Harvest,
) -> int:
    """Report the top node if it is wanted, and put its children in its place."""
    node, status, path = stack.nodes[top], harvest.status[0], stack.path
    length, count, bar = node["length"], node["count"], status["bar"]
    if length:
        path[length - 1] = node["token"]
    in_first_step = _in_first_step(path, length)
    scanned = room = met = 0
    if length < goal.max_len and score(goal, count, length + 1) >= bar:
        scanned, room = _scan(layout, stack.entries, node, tally.scanned)
        if gauge.rule == HEADS and in_first_step:
            _number_heads(layout, gauge, stack.entries, node)
        met = _tally(layout, gauge, tally, scanned, in_first_step, count)

    opened, closed = ends_fit(goal, path, length)
    lacks, ceiling = lacking(goal, tally, path, length, count)
    if length + room < max(goal.min_len, length + lacks):
        ceiling = 0
    may_open = opened or length == 0 or goal.kind != ALL
    shortest = max(goal.min_len, length + max(1, lacks))
    highest, stop = 0, node["start"]
    for joins in range(1, -1, -1):  # those that join lie deeper: they renumber the heads
        for index in range(met if joins or may_open else 0):
            token = tally.tokens[index]
            if token & 1 == joins and not goal.roles[token >> 1] & EXCLUDED:
                highest = max(highest, tally.counts[token])
                if score(goal, min(ceiling, tally.counts[token]), shortest) >= bar:
                    tally.cursors[token] = stop
                    stop += tally.sizes[token]

    outdone = highest == count if goal.kind == CLOSED else score(goal, highest, 0) >= bar
    wanted = length >= goal.min_len and not lacks and node["guide"] == FREE
    shown = opened and closed
    if (
        wanted
        and score(goal, count, length) >= bar
        and (shown if goal.kind == ALL else not outdone)
    ):
        _report(goal, path, length, count, shown, harvest)

    share, waiting = node["share"], top
    if stop > node["start"]:
        _deliver(layout, tally, scanned, stack.entries)
        condensing = goal.kind != ALL and length + room <= goal.max_len
        least = count if gauge.rule == HEADS and in_first_step else 0
        waiting = _push(layout, goal, stack, top, tally, met, least if condensing else -1)
    for index in range(top, waiting):
        stack.nodes[index]["share"] = share / (waiting - top)
    status["done"] += share if waiting == top else 0
    for index in range(met):
        token = tally.tokens[index]
        tally.sizes[token] = tally.counts[token] = tally.cursors[token] = 0
        tally.lasts[token] = NOTHING
    return waiting


@inline
def _in_first_step(path: Codes, length: int) -> bool:
    depth = 1
    while depth < length and path[depth] & 1:
        depth += 1
    return depth >= length


@inline
def _token(layout: Layout, entry: int) -> int:
    return 2 * layout.events[place_of(entry)] + (entry >> 31 & 1)  # type: ignore[no-any-return]


@helper
def _scan(layout: Layout, entries: Ints, node: Record, scanned: Ints) -> tuple[int, int]:
    """List the entries of all extensions. Returns how many, and the most events that can follow."""
    size = room = 0
    if node["length"] == 0:
        for place in range(len(layout.events)):
            scanned[place] = entry_of(place, place)
            room = max(room, layout.reach[place] - place)
        return len(layout.events), room
    last = node["stop"] - 1
    for index in range(node["start"], last + 1):
        anchor, place = anchor_of(entries[index]), place_of(entries[index])
        step_end, stop = layout.step_end[place] + 0, layout.reach[anchor] + 0
        room = max(room, stop - place - 1)
        if index < last:
            stop = min(stop, layout.step_end[place_of(entries[index + 1])])
        for following in range(place + 1, stop):
            scanned[size] = entry_of(anchor, following) | (JOINED if following < step_end else 0)
            size += 1
    return size, room


@helper
def _number_heads(layout: Layout, gauge: Gauge, entries: Ints, node: Record) -> None:
    """The entries of a first step are the heads. Note which of them reach each place."""
    place = 0
    for head in range(node["start"], node["stop"]):
        anchor = anchor_of(entries[head])
        gauge.highs[anchor] = head
        place = max(place, anchor)
        while place < layout.reach[anchor]:  # no earlier head gets here
            gauge.lows[place] = head - 1
            place += 1


@helper
def _tally(
    layout: Layout, gauge: Gauge, tally: Tally, scanned: int, in_first_step: bool, count: int
) -> int:
    """Count each extension, never above its parent's `count`. Returns how many there are."""
    rule = gauge.rule
    if rule == ENTRIES or (rule == HEADS and count == UNCOUNTED):
        met = _tally_by(ENTRIES, layout, gauge, tally, scanned)
    elif rule == MINIMAL:
        met = _tally_by(MINIMAL, layout, gauge, tally, scanned)
    elif rule == DISJOINT:
        met = _tally_by(DISJOINT, layout, gauge, tally, scanned)
    else:
        met = _tally_by(RANGES, layout, gauge, tally, scanned)
    for index in range(met):
        token = tally.tokens[index]
        each_is_a_head = rule == HEADS and in_first_step and token & 1
        measure = tally.sizes[token] + 0 if each_is_a_head else tally.counts[token]
        tally.counts[token] = min(count, measure)
    return met


@inline
def _tally_by(rule: int, layout: Layout, gauge: Gauge, tally: Tally, scanned: int) -> int:
    """Called with a constant rule, so that each gets a loop with no branch in it."""
    met = 0
    for index in range(scanned):
        entry = tally.scanned[index]
        token = _token(layout, entry)
        tally.tokens[met] = token
        met += tally.sizes[token] == 0
        tally.sizes[token] += 1
        added, tally.lasts[token] = gain(rule, gauge, layout, entry, tally.lasts[token])
        tally.counts[token] += added
    return met


@helper
def _deliver(layout: Layout, tally: Tally, scanned: int, entries: Ints) -> None:
    """Hand each entry to its extension. A cursor at 0 stays there, so the others fall in a bin."""
    for index in range(scanned):
        entry = tally.scanned[index]
        token = _token(layout, entry)
        cursor = tally.cursors[token]
        entries[cursor] = entry
        tally.cursors[token] = cursor + (cursor != 0)


@helper
def _push(
    layout: Layout, goal: Goal, stack: Stack, top: int, tally: Tally, met: int, least: int
) -> int:
    """Replace the top node by the extensions that got entries, and are worth a visit."""
    parent = stack.nodes[top]
    length, effort, guide = parent["length"] + 1, parent["effort"], parent["guide"]
    for joins in range(1, -1, -1):
        for index in range(met):
            token = tally.tokens[index]
            if token & 1 != joins or tally.cursors[token] == 0:
                continue
            seed = FREE if guide == FREE else child(goal.seeds, guide, token)
            if seed == ABSENT or (
                least >= 0 and overshadowed(layout, tally, stack.entries, token, least)
            ):
                continue
            node = stack.nodes[top]
            node["token"], node["length"], node["count"] = token, length, tally.counts[token]
            node["stop"] = tally.cursors[token]
            node["start"] = node["stop"] - tally.sizes[token]
            node["effort"] = effort + tally.sizes[token] + length
            node["guide"] = FREE if seed == FREE or goal.seeds.shortest[seed] == length else seed
            top += 1
    return top


@helper
def _report(goal: Goal, path: Codes, length: int, count: int, shown: bool, into: Harvest) -> None:
    status = into.status[0]
    row = status["rows"]
    start = into.offsets[row]
    joins = 0
    for depth in range(length):
        if goal.mirrored:
            token = path[length - 1 - depth]
            into.tokens[start + depth], joins = token & ~1 | joins, token & 1
        else:
            into.tokens[start + depth] = path[depth]
    into.offsets[row + 1], into.counts[row], into.shown[row] = start + length, count, shown
    status["rows"] = row + 1
    if shown and len(into.best):
        _replace_lowest(into.best, score(goal, count, length))
        status["bar"] = max(status["bar"], into.best[0])


@inline
def _replace_lowest(heap: Ints, value: int) -> None:
    hole, lower = 0, 1
    while lower < len(heap):
        if lower + 1 < len(heap) and heap[lower + 1] < heap[lower]:
            lower += 1
        if heap[lower] >= value:
            break
        heap[hole] = heap[lower]
        hole, lower = lower, 2 * lower + 1
    heap[hole] = value
