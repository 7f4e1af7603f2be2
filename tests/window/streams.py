"""Random streams, and a window that is nothing but a sorted list."""

import warnings
from contextlib import contextmanager

import polars as pl

import driftmine as dm

MEASURES = ["total", "head", "minimal", "disjoint", "windows", "keys"]


class Stream:
    """Seeded (time, key, event) rows, with ties and late rows, and those that a window holds."""

    def __init__(self, random, sizes=(1, 30), kinds="abcd"):
        self.random, self.kinds = random, kinds
        self.timed = random.random() < 0.75
        self.keys = random.choice([0, 0, 2, 9])
        self.ties = random.choice(["simultaneous", "ordered"])
        self.size = {random.choice(["last_events", "last"]): random.randint(*sizes)}
        self.delay = random.choice([0, 3, 40])
        self.now, self.held, self.late = 100, [], 0
        self.options = {"event": "event", "by": "key" if self.keys else None}
        if self.timed:
            self.options |= {"time": "time", "ties": self.ties}

    def window(self):
        return dm.EventWindow(**self.size, ties=self.ties)

    def feed(self, window, count):
        """Give a window some more rows, in any of the ways that it takes them."""
        rows = [self._row() for _ in range(count)]
        way = self.random.choice(["add", "table", "events"])
        with quiet():
            if way == "add":
                for time, key, event in rows:
                    window.add(event, time if self.timed else None, key)
                    self._hold([(time, key, event)])
                return
            if way == "table":
                window.update(table(rows), **self.options)
            else:
                window.update(dm.Events(table(rows), **self.options))
        self._hold(rows)

    def events(self):
        return dm.Events(table(self.held), **self.options)

    def _row(self):
        random = self.random
        self.now += random.choice([0, 0, 1, 1, 2]) if self.timed else 1
        delay = random.randint(0, self.delay) if self.timed and random.random() < 0.2 else 0
        key = f"k{random.randrange(self.keys)}" if self.keys else None
        return self.now - delay, key, random.choice(self.kinds)

    def _hold(self, rows):
        most, last = self.size.get("last_events"), self.size.get("last")
        if self.held and (last or len(self.held) == most):
            oldest = self.held[-1][0] - last + 1 if last else self.held[0][0]
            self.late += sum(time < oldest for time, _, _ in rows)
        held = sorted(self.held + rows, key=lambda row: row[0])
        self.held = held[-most:] if most else [r for r in held if r[0] > held[-1][0] - last]


def table(rows):
    schema = {"time": pl.Int64, "key": pl.String, "event": pl.String}
    return pl.DataFrame(rows, schema, orient="row")


def held(window):
    """The events of a window, oldest first."""
    data = window._data
    return data.labels.gather(data.codes).to_list()


@contextmanager
def quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dm.DriftmineWarning)
        yield
