"""Random uses of several files at once, by every way in, checked against a plain set of rows."""

import gzip
from collections import Counter
from itertools import count
from random import Random

import pytest

import driftmine as dm

pytestmark = pytest.mark.filterwarnings("ignore::driftmine.DriftmineWarning")

READINGS = {
    "lines": {"fields": "id", "time": "time"},
    "lines without times": {"fields": "id"},
    "orders": {"basket": "order", "item": "id", "time": "time"},
    "events": {"event": "id", "time": "time"},
    "events without times": {"event": "id"},
}
STEP = 18  # rows, so that an overlap is longer than a run, and no order is cut


class Use:
    """A store, the logs of two servers, and the ids of the rows that the store should hold."""

    def __init__(self, seed, folder):
        self.random, self.folder, self.names = Random(seed), folder, count()
        self.reading = list(READINGS.values())[seed % len(READINGS)]
        self.is_of_events, self.store = "event" in self.reading, folder / "s.db"
        self.held, self.contents = set(), {}
        self.log_ends = {"a": 0, "b": 0}

    def run(self):
        steps = self.random.choice([[self.logs], [self.exports], [self.logs, self.exports]])
        for _ in range(4):
            paths = self.random.choice(steps)()
            self.random.shuffle(paths)
            way = self.random.choice([self.watch, self.watch, self.ingest, self.monitor])
            if (refusal := self.refusal(way, paths)) is None:
                self.held.update(*(self.contents[path] for path in paths))
            else:
                assert self.exports in steps, refusal
                assert "overlap" in refusal
                assert self.refusal(way, paths), "the same command went through at its second try"
            assert self.stored() == Counter(self.held)

    def logs(self):
        """Let each log grow and maybe rotate, and name all its files, as a glob does."""
        for server in self.log_ends:
            log = self.folder / f"{server}.csv"
            self.grow(log, self.random.choice([0, 3, 18, 36]))
            if self.random.random() < 0.4:
                self.rotate(log)
                self.grow(log, self.random.choice([3, 18]))
        return sorted(self.folder.glob("[ab].csv*"))

    def grow(self, log, length):
        start = self.log_ends[log.stem]
        self.log_ends[log.stem] = end = start + length
        rows = [f"{log.stem}{number}" for number in range(start, end)]
        self.write(log, self.contents.get(log, []) + rows)

    def rotate(self, log):
        numbered = [
            (int(path.name.split(".")[2]), path) for path in log.parent.glob(f"{log.name}.*")
        ]
        for number, path in [*sorted(numbered, reverse=True), (0, log)]:
            rows = self.contents.pop(path)
            is_packed = path.suffix == ".gz" or self.random.random() < 0.5
            older = log.with_name(f"{log.name}.{number + 1}{'.gz' * is_packed}")
            if is_packed and path.suffix != ".gz":
                self.write(older, rows)
                path.unlink()
            else:
                self.contents[path.rename(older)] = rows

    def exports(self):
        """Stretches of a third server's rows, which may overlap, or be copies of each other."""
        paths = []
        for _ in range(self.random.randint(1, 3)):
            start, length = self.random.randrange(10), self.random.randint(1, 3)
            paths.append(self.folder / f"{next(self.names)}.csv{self.random.choice(['', '.gz'])}")
            self.write(paths[-1], [f"c{n}" for n in range(start * STEP, (start + length) * STEP)])
        return paths

    def write(self, path, rows):
        lines = (f"{1_700_000_000 + int(r[1:]) // 3},{r[0]}{int(r[1:]) // 3},{r}\n" for r in rows)
        text = "".join(["time,order,id\n", *lines]).encode()
        path.write_bytes(gzip.compress(text, 1) if path.suffix == ".gz" else text)
        self.contents[path] = rows

    def refusal(self, way, paths):
        try:
            way(paths)
        except dm.DriftmineError as error:
            return str(error)
        return None

    def new_monitor(self):
        span = {"within": 2} if self.is_of_events else {}
        return dm.Monitor(every=10_000, top=1, max_len=1, store=self.store, **span)

    def watch(self, paths):
        with self.new_monitor().watch(paths, follow=False, **self.reading) as watcher:
            list(watcher.reports())

    def monitor(self, paths):
        with self.new_monitor() as monitor:
            monitor.update(paths, **self.reading)

    def ingest(self, paths):
        with self.open() as history:
            history.update(paths, **self.reading)

    def open(self):
        if self.is_of_events:
            return dm.EventHistory.open(self.store, within=2)
        return dm.BasketHistory.open(self.store)

    def stored(self):
        with self.open() as history:
            find = history.episodes if self.is_of_events else history.itemsets
            found = find(min_count=1, max_len=1).rows() if history.overview().total else []
        if self.is_of_events:
            return Counter({step[0]: number for (step,), number, *_ in found})
        return Counter({item.removeprefix("id="): number for (item,), number, *_ in found})


@pytest.mark.parametrize("seed", range(40))
def test_files_that_are_read_together_count_each_row_once(tmp_path, seed):
    Use(seed, tmp_path).run()
