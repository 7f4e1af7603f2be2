"""Data in memory as raw tables: other libraries' tables, and Python records."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from driftmine.core.arrays import nest, offsets_of
from driftmine.core.errors import DriftmineError, quote
from driftmine.core.labels import from_values, holds_several
from driftmine.read.names import literal
from driftmine.read.options import Reading
from driftmine.read.raw import Table, flattened

VALUE = "value"  # the name of a column that has none


def is_table(source: Any) -> bool:
    """Whether a source has columns, or is one. Anything else is iterated."""
    if isinstance(source, np.ndarray):
        return source.dtype.names is not None
    protocols = ("__arrow_c_stream__", "__arrow_c_array__")
    return isinstance(source, pl.LazyFrame | Mapping) or any(hasattr(source, p) for p in protocols)


def table_of(source: Any, reading: Reading) -> Table:
    """A table of any library, a column, a dict of columns, or an iterable of records."""
    if not is_table(source):
        records = list(source)
        for record in records:
            if not isinstance(record, Mapping) and not hasattr(record, "_asdict"):
                raise DriftmineError(
                    "Columns are named, so the source must be a file, a table or a list of "
                    f"dicts. It holds {quote(record)}."
                )
        dicts = [r if isinstance(r, Mapping) else r._asdict() for r in records]
        frame, header = from_records(dicts, reading)
        return Table(frame, range(len(dicts)), header=header, sparse=True)
    try:
        frame, header = _frame(source, reading)
    except (pl.exceptions.PolarsError, pa.ArrowException) as error:
        reason = quote(str(error).splitlines()[0], 200)
        raise DriftmineError(f"The table cannot be read: {reason}.") from None
    numbered = all(isinstance(name, Integral) for name in header or [""])
    return Table(flattened(frame), range(len(frame)), header=[*map(str, header)], numbered=numbered)


def _frame(source: Any, reading: Reading) -> tuple[pl.DataFrame, list[Any]]:
    """The columns that the reading needs, and the names of all."""
    pandas = sys.modules.get("pandas")
    if isinstance(source, pl.DataFrame):
        return source, []
    if isinstance(source, pl.LazyFrame):
        header = source.collect_schema().names()
        return source.select(pl.selectors.by_name(*filter(reading.needs, header))).collect(), header
    if pandas and isinstance(source, pandas.Series):
        source = source.to_frame(VALUE if source.name is None else source.name)
    if pandas and isinstance(source, pandas.DataFrame):
        levels = [name for name in source.index.names if name and name not in source.columns]
        index = {
            name: source.index.get_level_values(name) for name in levels if reading.names(str(name))
        }
        source = dict(source.items()) | index if source.columns.is_unique else _repeated(source)
    elif isinstance(source, np.ndarray):
        source = {name: source[name] for name in source.dtype.names or ()}
    elif isinstance(source, pa.Table) and len(set(source.column_names)) == source.num_columns:
        source = dict(zip(source.column_names, source.columns, strict=True))
    elif hasattr(source, "schema"):
        return pl.DataFrame(source), []
    elif not isinstance(source, Mapping):
        source = {getattr(source, "name", None) or VALUE: source}
    needed = {str(name): _column(source[name]) for name in source if reading.needs(str(name))}
    return pl.DataFrame(needed), list(source)


def _repeated(source: Any) -> Any:
    name = source.columns[source.columns.duplicated()][0]
    raise DriftmineError(f"The table has several columns named {quote(name)}.")


def _column(values: Any) -> pl.Series:
    if isinstance(values, pl.Series | pa.Array | pa.ChunkedArray):
        return pl.Series(values)
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise DriftmineError(f"A column must be a list of values, not {quote(values)}.")
    if not hasattr(values, "dtype") and dict not in set(map(type, values := list(values))):
        return column_of(list(values))
    try:
        array = pa.array(values, from_pandas=True)
        if isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
            return column_of([str(v) if v is not None and v == v else None for v in values])
        return pl.Series(array)
    except (pa.ArrowException, pl.exceptions.PolarsError, TypeError, OverflowError):
        return column_of(list(values))  # objects of mixed types, which Arrow has no type for


def column_of(values: Sequence[Any]) -> pl.Series:
    """Python values as a column; as a column of lists if any of them is a list."""
    lists = {kind for kind in set(map(type, values)) if holds_several(kind) and kind is not dict}
    if not lists:
        return from_values(values)
    rows = [value if type(value) in lists else (value,) for value in values]
    offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    return nest(offsets, from_values(chain.from_iterable(rows)))


def from_records(records: Sequence[Any], reading: Reading) -> tuple[pl.DataFrame, list[str]]:
    """The columns that the reading needs from some dicts, and the names of all."""
    rows = [dict(fields_of(record)) for record in records]
    header = list(dict.fromkeys(chain.from_iterable(rows)))
    needed = filter(reading.needs, header)
    columns = {literal(name): column_of([row.get(name) for row in rows]) for name in needed}
    return pl.DataFrame(columns or None, height=len(rows)), header


def fields_of(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """A record's values under dotted names. In a list of records, each field is a list."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from fields_of(inner, f"{name}.{key}" if name else str(key))
    elif isinstance(value, list) and any(isinstance(inner, Mapping | list) for inner in value):
        lists: dict[str, list[Any]] = {}
        for field, inner in chain.from_iterable(fields_of(inner, name) for inner in value):
            lists.setdefault(field, []).extend(inner if isinstance(inner, list) else [inner])
        yield from lists.items()
    else:
        yield name or VALUE, value
