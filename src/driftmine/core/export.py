"""Results as readable text, CSV, JSON Lines and Parquet. In each, users' text stays text.

A pattern is written `bread + butter`, or `fan + heat → link` for an episode of two steps. A
label that could be misread there is written as a JSON string.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
import polars as pl

from driftmine.core.arrays import nest, unnest
from driftmine.core.errors import DriftmineError, listing, quote
from driftmine.core.labels import as_text

Format = Literal["csv", "jsonl", "parquet"]

ENDINGS: dict[str, Format] = {
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
}

_ROWS_AT_ONCE = 100_000
_SHARES = ("support", "confidence")
# Beyond what JSON itself escapes: the other terminal controls, line breaks and bidi controls.
_CONTROLS = r"\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
_CONTROL = re.compile(f"[{_CONTROLS}]")
_MISLEADING = rf'[\x00-\x1f{_CONTROLS}]|^$|^[\s"\[]|\s$|(^|\s)(\+|→|->)(\s|$)'
_LABEL = re.compile(r'\s*("(?:[^"\\]|\\.)*"|\S.*?)(?:\s+(\+|→|->)\s|\s*$)', re.DOTALL)
_FORMULA = r"^('*[=+\-@＝＋－＠])"
_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"


def pattern_text(patterns: pl.Series, arrow: str = "→") -> pl.Series:
    """A column of labels, itemsets or episodes as text. A key of several columns is a set.

    >>> pattern_text(pl.Series([[["a", "b"], ["c + d"]]])).item()
    'a + b → "c + d"'
    """
    if isinstance(patterns.dtype, pl.Struct):
        fields = pl.DataFrame([pattern_text(field) for field in patterns.struct.unnest()])
        return fields.select(pl.concat_str("*", separator=" + ").alias(patterns.name)).to_series()
    if not isinstance(patterns.dtype, pl.List):
        return _label_text(patterns)
    offsets, values = unnest(patterns)
    in_order = isinstance(values.dtype, pl.List) or patterns.name == "events"
    return nest(offsets, pattern_text(values)).list.join(f" {arrow} " if in_order else " + ")


def parse_pattern(text: str, *, episode: bool) -> list[Any]:
    """Read one pattern, as JSON Lines or `pattern_text` writes it; `->` may stand for `→`.

    >>> parse_pattern('a + b -> "c + d"', episode=True), parse_pattern("[7, 8]", episode=False)
    ([['a', 'b'], ['c + d']], [7, 8])
    """
    steps: list[list[str]] = [[]]
    try:
        if text.lstrip().startswith("["):
            return list(json.loads(text))
        for label, joint in _LABEL.findall(text):
            steps[-1].append(json.loads(label) if label.startswith('"') else label)
            steps += [[]] if joint in ("→", "->") else []
    except (ValueError, RecursionError):
        raise DriftmineError(
            f"""The pattern {quote(text)} is not valid JSON. Write it as '["a", "b"]', or as """
            "'a + b' for an itemset and 'a -> b' for an episode."
        ) from None
    if len(steps) > 1 and not episode:
        raise DriftmineError(f"{quote(text)} is an episode, but the source is read as baskets.")
    return steps if episode else steps[0]


def readable(result: pl.DataFrame) -> pl.DataFrame:
    """The same table with every cell as text for people to read. Numbers are rounded."""
    return pl.DataFrame([_readable(column) for column in result])


def moment_text(moment: datetime | int) -> str:
    """A time in its own zone, or a position, as a query would take it.

    >>> moment_text(datetime(2025, 3, 1)), moment_text(datetime(2025, 3, 1, 9, 30))
    ('2025-03-01', '2025-03-01 09:30:00')
    """
    if not isinstance(moment, datetime):
        return str(moment)
    ambiguous = moment.replace(fold=0).utcoffset() != moment.replace(fold=1).utcoffset()
    return str(moment if ambiguous else moment.replace(tzinfo=None)).removesuffix(" 00:00:00")


def as_csv(result: pl.DataFrame, *, header: bool = True) -> str:
    """Text that a spreadsheet would run as a formula gets a `'` before it."""
    cells = _with_seconds(result).with_columns(
        _defused(pattern_text(column, "->")) for column in result if _holds_labels(column)
    )
    cells.columns = _defused(_label_text(pl.Series(result.columns))).to_list()
    return cells.write_csv(include_header=header, datetime_format="%Y-%m-%dT%H:%M:%S%.f%:z")


def as_jsonl(result: pl.DataFrame) -> str:
    """An object per row. A number that is infinite or undefined is `null`."""
    return _without_controls(_with_seconds(result).write_ndjson())


def write(result: pl.DataFrame, file: IO[bytes], format: Format) -> None:
    """Write a result of any size. Text is UTF-8, and in text a duration is in seconds."""
    if format == "parquet":
        result.write_parquet(file)
        return
    for first in range(0, max(len(result), 1), _ROWS_AT_ONCE):
        rows = result.slice(first, _ROWS_AT_ONCE)
        text = as_csv(rows, header=first == 0) if format == "csv" else as_jsonl(rows)
        file.write(text.encode())


def format_of(path: Path) -> Format:
    """The format that a file's ending names."""
    if (format := ENDINGS.get(path.suffix.lower())) is None:
        raise DriftmineError(f"{quote(path)} must end in one of {listing(ENDINGS)}.")
    return format


@contextmanager
def saving(path: Path) -> Iterator[IO[bytes]]:
    """A file to write, which takes the place of `path` only once it is whole."""
    target = path.resolve()
    draft = target.with_name(f".{os.getpid()}.driftmine.tmp")
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            with path.open("wb") as file:
                yield file
            return
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    except OSError as error:
        raise DriftmineError(f"Cannot write {quote(path)}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def _label_text(labels: pl.Series) -> pl.Series:
    text = as_text(labels)
    if labels.dtype.is_numeric():
        return text
    distinct = text.unique()
    odd = distinct.filter(distinct.str.contains(_MISLEADING))
    quoted = [_without_controls(json.dumps(label, ensure_ascii=False)) for label in odd]
    return text.replace(odd, quoted) if quoted else text


def _without_controls(json_text: str) -> str:
    if json_text.isascii() and "\x7f" not in json_text:
        return json_text
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", json_text)


def _holds_labels(column: pl.Series) -> bool:
    return not (column.dtype.is_numeric() or column.dtype.is_temporal())


def _defused(text: pl.Series) -> pl.Series:
    return text.zip_with(text.str.contains(_NUMBER), text.str.replace(_FORMULA, "'$1"))


def _with_seconds(result: pl.DataFrame) -> pl.DataFrame:
    return result.with_columns(pl.selectors.duration().dt.total_seconds(fractional=True))


def _readable(column: pl.Series) -> pl.Series:
    if column.name in ("items", "episode"):  # only in `compare` is a pattern empty
        return pattern_text(column).replace("", "(overall rate)")
    if _holds_labels(column) or column.name in ("basket", "key"):
        return pattern_text(column).fill_null("")
    cells = ["" if value is None else _value_text(value, column.name) for value in column]
    return pl.Series(column.name, cells, pl.String)


def _value_text(value: Any, name: str) -> str:
    if isinstance(value, datetime) or name in ("time", "start", "end"):
        return moment_text(value)
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
        return f"{_rounded(seconds)}s" if seconds < 100 else str(timedelta(seconds=round(seconds)))
    if name.endswith(_SHARES):
        return f"{_rounded(100 * value)}%"
    if name == "p_value":
        return f"{value:.2g}" if value >= 1e-99 else "<1e-99"
    return _rounded(value) if isinstance(value, float) else f"{value:,}"


def _rounded(number: float) -> str:
    """To three digits, or to the unit."""
    if abs(number) >= 99.95:
        return f"{number:,.0f}"
    return np.format_float_positional(number, 3, unique=False, fractional=False).rstrip(".")
