"""From what was asked for to a `Watcher` that is ready to run."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from driftmine.core.clock import TICKS, Clock, Duration
from driftmine.core.errors import DriftmineError, option, quote
from driftmine.core.query import EPISODE_OPTIONS
from driftmine.live.decode import Decoder
from driftmine.live.feeds import BasketFeed, EventFeed, Feed, GroupedFeed
from driftmine.live.follow import FollowedFile
from driftmine.live.keepers import HistoryKeeper, Keeper, WindowKeeper, stored_reading
from driftmine.live.pipe import Pipe
from driftmine.live.reader import Reader
from driftmine.live.replay import ReplayedFile
from driftmine.live.report import Reporter
from driftmine.live.schedule import Schedule
from driftmine.live.source import Source, check_is_text, is_packed
from driftmine.live.watcher import Watcher
from driftmine.models.history import BasketHistory
from driftmine.models.window import EventWindow
from driftmine.read import Reading, paths, tables, with_own_time
from driftmine.read.files import unpacked
from driftmine.store import kind_of

_SHAPES = {"basket", "item", "fields", "event"}  # with any of these, a reading starts afresh
_EVERY = {True: "1m", False: "1000"}  # with times, and without
_LINGER = {True: 10 * TICKS["m"], False: 10_000}


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The options of `watch`, under the command's names."""

    source: str
    reading: Mapping[str, Any] = field(default_factory=dict)
    query: Mapping[str, Any] = field(default_factory=dict)
    every: str | None = None
    last: str | None = None
    grace: str | None = None
    linger: str | None = None
    follow: bool = True
    start_at: str = "earliest"
    kafka: Mapping[str, str] = field(default_factory=dict)
    store: Path | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # of a new history

    @property
    def is_of_events(self) -> bool:
        """Whether an event or a span is given, or the store is a window."""
        named = "event" in self.reading or bool(self.query.keys() & EPISODE_OPTIONS)
        return named or (self.store is not None and kind_of(self.store) == "window")


@contextmanager
def watching(plan: Plan) -> Iterator[Watcher]:
    """Check all options, open the source, and only then create or lock the store."""
    events, reading = plan.is_of_events, _reading(plan)
    reading.check_for(events=events)
    clock = Clock(bool(reading.time), reading.tz or "UTC")
    every_text = plan.every or plan.last or _EVERY[clock.timed]
    every = clock.duration(every_text, "every" if plan.every else "last")
    last = clock.duration(plan.last or every_text, "last")
    grace = clock.duration(plan.grace or 0, "grace", zero=True)
    schedule = Schedule(clock, every, last, grace.longest)
    reporter = Reporter(plan.query, clock, events=events)
    feed = _feed(plan, reading, schedule)
    with ExitStack() as stack:
        source = stack.enter_context(closing(_source(plan)))
        reader, keeper = Reader(source, Decoder(reading, source, events=events)), None
        if plan.store:
            keeper = stack.enter_context(_keeping(plan, plan.store, feed, plan.last or every_text))
        yield Watcher(reader, feed, schedule, reporter, keeper)


def _reading(plan: Plan) -> Reading:
    """A store remembers its columns, and a history its zone."""
    options = dict(plan.reading)
    if plan.store and kind_of(plan.store):
        with _model(plan).open(plan.store, read_only=True) as model:
            if not options.keys() & _SHAPES:
                options = stored_reading(model) | options
            if isinstance(model, BasketHistory) and options.get("time"):
                options.setdefault("tz", model.info().tz)
    reading = Reading.parse(options)
    if os.path.isfile(plan.source) and not kind_of(plan.source):  # noqa: PTH113  (it never raises)
        reading, _ = with_own_time(reading, tables(plan.source, replace(reading, skip_bad=True)))
    return replace(reading, tz=reading.tz or "UTC") if reading.time else reading


def _model(plan: Plan) -> type[BasketHistory] | type[EventWindow]:
    return EventWindow if plan.is_of_events else BasketHistory


def _feed(plan: Plan, reading: Reading, schedule: Schedule) -> Feed[Any]:
    clock = schedule.clock
    if reading.basket or reading.groups_by_time:
        linger = Duration(max(_LINGER[clock.timed], schedule.last.longest))
        if plan.linger is not None:
            linger = clock.duration(plan.linger, "linger")
        return GroupedFeed(reading, clock, linger)
    return EventFeed(reading, clock) if plan.is_of_events else BasketFeed(reading, clock)


def _source(plan: Plan) -> Source:
    latest = plan.start_at == "latest"
    if re.match(r"(?i)kafka[\w+]*:", plan.source):
        from driftmine.live.kafka import Topic

        return Topic(plan.source, plan.kafka, follow=plan.follow, latest=latest)
    if plan.kafka:
        raise DriftmineError(f"{option('kafka')} is for a source such as kafka://host:9092/topic.")
    if plan.source == "-":
        return Pipe(os.dup(sys.stdin.fileno()), "the input")
    path, *others = paths(plan.source, Reading()) or []
    if others or Path(plan.source).is_dir():
        raise DriftmineError(f"{quote(plan.source)} is not one file. Name the file to follow.")
    if not path.is_file():
        return Pipe(os.open(path, os.O_RDONLY | os.O_NONBLOCK), quote(path, 200))
    if kind_of(path):
        raise DriftmineError(
            f"{quote(path)} is a store. To feed it, name a stream and give it as {option('store')}."
        )
    with path.open("rb") as file:
        head = file.peek()
    check_is_text(head, quote(path))
    if is_packed(head) or (b"\n" not in head and b"\r" in head.rstrip()):
        return ReplayedFile(path, unpacked(path.open("rb")))
    return FollowedFile(path, follow=plan.follow, latest=latest, resume=plan.store is not None)


@contextmanager
def _keeping(plan: Plan, path: Path, feed: Feed[Any], last: str) -> Iterator[Keeper[Any]]:
    """A store that was created here and has taken in nothing does not outlive an error."""
    is_new, settings = not kind_of(path), dict(plan.settings)
    if isinstance(feed, EventFeed):
        for name in settings:
            raise DriftmineError(f"{option(name)} is for a history of baskets, not for events.")
    if is_new:
        settings |= {"tz": feed.clock.tz} | ({"last": last} if isinstance(feed, EventFeed) else {})
    with _model(plan).open(path, **settings) as model:
        keeper: Keeper[Any]
        if isinstance(model, EventWindow):
            keeper = WindowKeeper(model, feed)
        else:
            keeper = HistoryKeeper(model, feed)
        try:
            yield keeper
        except DriftmineError:
            if is_new and not model.overview().total:
                model.close()
                path.expanduser().unlink()
            raise
