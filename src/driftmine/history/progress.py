"""What a stream has added of one file, from which the ledger's record of that file is made."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace

from driftmine.core.clock import NO_TIME, Interval
from driftmine.core.errors import DriftmineError, held_warnings
from driftmine.history import line_runs
from driftmine.history.fingerprints import EndRuns
from driftmine.history.kind import Kind
from driftmine.history.ledger import Record
from driftmine.read import BadRows, Reading, Rows, baskets_of, events_of

_KEPT_ROWS = 4096  # at each end of a file, which is enough to make the baskets of a run


@dataclass(frozen=True)
class EndRows:
    """The first and the last rows of a file without times, as far as it has been read.

    A stream mixes the baskets of its files. So the runs of each file (see `fingerprints.py`) are
    made from its own rows, which gives the runs that an update with that file would record.
    """

    first: Rows | None = None
    last: Rows | None = None

    def extended(self, rows: Rows) -> "EndRows":
        """The ends once the file has had these rows too."""
        if not len(rows.frame):
            return self
        rows = replace(rows, bad=BadRows())
        first, last = (Rows.concat([end, rows]) if end else rows for end in (self.first, self.last))
        head, tail = first.frame.head(_KEPT_ROWS), last.frame.tail(_KEPT_ROWS)
        return EndRows(replace(first, frame=head), replace(last, frame=tail.rechunk()))

    def runs(self, kind: Kind, reading: Reading) -> EndRuns:
        """The file's first and last run."""
        if self.first is None or self.last is None:
            return EndRuns()
        if line_runs.are_needed(reading):
            return EndRuns().followed_by(*map(line_runs.line_hashes, (self.first, self.last)))
        assemble = events_of if kind.noun == "event" else baskets_of
        reading = replace(reading, skip_bad=True, learner=copy(reading.learner))
        with held_warnings():  # the stream has given them
            head, tail = (assemble(end, reading) for end in (self.first, self.last))
        return EndRuns(EndRuns().extended(kind, head).first, EndRuns().extended(kind, tail).last)


@dataclass
class FileProgress:
    """What one run of a stream knows of one of its files."""

    extent: Interval = NO_TIME  # holds all of the file's rows, and maybe those of other files
    record_ids: list[int] = field(default_factory=list)  # of the record that this run has written
    ends: EndRows = EndRows()
    earlier: Record | None = None  # of the bytes that were consumed before this run
    read_earlier: Callable[[], Iterable[Rows]] = tuple

    def note(self, rows: Rows, kind: Kind, reading: Reading) -> None:
        """Take the next rows of a file that has no times."""
        if self.ends.last is None and self._needs_earlier(rows, kind, reading):
            with suppress(OSError, DriftmineError):  # it may have been rotated
                for part in self.read_earlier():
                    self.ends = self.ends.extended(part)
        self.ends = self.ends.extended(rows)

    def _needs_earlier(self, rows: Rows, kind: Kind, reading: Reading) -> bool:
        """Whether the consumed bytes must be read again to find the file's first and last run.

        They need not be if the earlier record, which stays in the ledger, has the first run, and
        these new rows are enough for a last one.
        """
        if self.earlier is None or not len(rows.frame):
            return False
        later = EndRows().extended(rows).runs(kind, reading).noted_in(self.earlier)
        return not (self.earlier.first_run and later.last_run)
