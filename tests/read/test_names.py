"""Polars takes some names of columns for patterns."""

import json

import pandas as pd
import polars as pl
import pytest

from driftmine import DriftmineError
from tests.read.views import basket_data, baskets, events, items_of, seconds_of

SOURCES = {
    "dict": lambda table, file: table,
    "polars": lambda table, file: pl.DataFrame(table),
    "records": lambda table, file: pd.DataFrame(table).to_dict("records"),
    "csv": lambda table, file: file(pd.DataFrame(table).to_csv(index=False)),
    "parquet": lambda table, file: file(pd.DataFrame(table).to_parquet(), "x.parquet"),
    "jsonl": lambda table, file: file(
        "\n".join(map(json.dumps, pd.DataFrame(table).to_dict("records"))), "x.jsonl"
    ),
}


@pytest.mark.parametrize("name", ["*", "^a.*$"])
@pytest.mark.parametrize("form", SOURCES)
def test_a_name_is_never_a_pattern(file, form, name):
    source = SOURCES[form]({name: [5, 5, 7], "a": [" x", "y", "z"]}, file)
    data = basket_data(source, basket=[name, "a"], item="a", time=name, where=f'"{name}" < 6')
    assert (items_of(data), seconds_of(data)) == ([["x"], ["y"]], [5, 5])
    assert baskets(source, fields=name, bins={name: [6]})[2] == [f"{name}=[6, inf)"]
    assert events(source, event=[name, "a"], missing=["7"]) == ["5 x", "5 y", "- z"]
    with pytest.raises(DriftmineError) as refusal:
        baskets(source, basket=name, item="a", missing=["7"])
    assert f"has no value in '{name}'" in str(refusal.value)
    assert baskets(SOURCES[form]({name: [1, 0], "a": [1, 1]}, file)) == [[name, "a"], ["a"]]
