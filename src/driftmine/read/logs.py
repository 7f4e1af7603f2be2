"""Text that is read a line at a time: plain lines, logs and FASTA."""

from dataclasses import replace

import polars as pl

from driftmine.core.errors import DriftmineError, option, quote
from driftmine.read.cells import PADDING
from driftmine.read.raw import EXAMPLES, BadRow, BadRows, Table
from driftmine.read.text import Chunk

# Apache's and nginx's common and combined formats. A line cut short keeps the fields that it has.
ACCESS_START = (
    r"^(?:\S+:\d+ )??(?P<host>[^\s,]+)(?:, \S+)* \S+ [^\[]+ \[(?P<time>\d\d/\w{3}/\d{4}:[^\]]+)\]"
)
ACCESS = (
    ACCESS_START + r'(?: "(?:(?P<method>[A-Z]+) (?P<path>(?:[^\s"\\]|\\.)*))?(?:[^"\\]|\\.)*'
    r'(?:" (?P<status>\d{3})(?: (?P<bytes>\d+|-)'
    r'(?: "(?P<referer>(?:[^"\\]|\\.)*)(?:" "(?P<agent>(?:[^"\\]|\\.)*))?)?)?)?)?'
)


def plain_lines(chunk: Chunk, origin: str) -> Table:
    """One column, `line`, without the blank ones."""
    lines = chunk.lines().str.strip_chars_end(PADDING + "\x1a")
    if b"\x1b" in chunk.data:  # a terminal's colours
        lines = lines.str.replace_all(r"\x1b\[[\d;]*m", "")
    return Table(lines.to_frame("line"), chunk.numbers, origin, "lines").filter(lines != "")


def matched(chunk: Chunk, origin: str, regex: str | None) -> Table:
    """A column for each named group of a pattern, by default that of an access log."""
    table = plain_lines(chunk, origin)
    lines = table.frame["line"]
    try:
        groups = lines.str.extract_groups(regex or ACCESS).struct.unnest()
    except pl.exceptions.PolarsError as error:
        reason = next((line for line in str(error).splitlines() if line.startswith("error:")), "")
        raise DriftmineError(f"{option('regex')} {quote(regex)} cannot be used. {reason}") from None
    frame = groups.select(name for name in groups.columns if not name.isdigit())
    if not regex:  # the format writes "-" for a reply of no bytes
        frame = frame.with_columns(pl.col("bytes").replace("-", "0"))
    table = replace(table, frame=frame, kind="log" if regex else "access")
    if not frame.to_series().has_nulls():
        return table
    fits, bad = lines.str.contains(regex or ACCESS), BadRows()
    problem = f"does not match {option('regex')}" if regex else "is not a line of an access log"
    misfits = (~fits).arg_true()
    first = (
        BadRow(int(table.lines[row]), f"{problem}: {quote(lines[row])}.", origin)
        for row in misfits.head(EXAMPLES)
    )
    bad.add(first, len(misfits))
    return replace(table.filter(fits), bad=bad)


class Fasta:
    """A row for each letter, beside the name of its record."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._record = origin.strip("'")
        self._seen: dict[str, int] = {}

    def table(self, chunk: Chunk) -> Table:
        """The letters of a chunk, in upper case: lower case only marks repeats."""
        lines = chunk.lines().str.strip_chars(PADDING)
        titles = lines.str.starts_with(">").arg_true()
        names = [self._record, *map(self._name, lines.gather(titles))]
        self._record = names[-1]
        text = pl.col("text")
        letters = (
            pl.DataFrame({"text": lines, "line": pl.Series(chunk.numbers)})
            .with_columns(
                record=pl.lit(pl.Series(names)).gather(text.str.starts_with(">").cum_sum())
            )
            .filter(text.str.contains("^[^>;]"))
            .select(
                "line",
                "record",
                letter=text.str.to_uppercase().str.replace_all(r"\s", "").str.split(""),
            )
            .explode("letter")
        )
        return Table(letters.drop("line"), letters["line"].to_numpy(), self._origin, "fasta")

    def _name(self, title: str) -> str:
        """A record's first word, numbered if it repeats, so that no episode crosses records."""
        name = (*title[1:].split(), "unnamed")[0]
        self._seen[name] = count = self._seen.get(name, 0) + 1
        return name if count == 1 else f"{name} ({count})"
