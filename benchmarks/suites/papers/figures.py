"""Line charts of measurements, side by side in one file."""

from collections.abc import Sequence
from pathlib import Path

import altair as alt
import polars as pl


def lines(table: pl.DataFrame, series: Sequence[str], unit: str, title: str = "") -> alt.Chart:
    """Some columns against the first, on a logarithmic scale, which cannot show a zero."""
    x = table.columns[0]
    long = table.unpivot(series, index=x).rename({x: "x"}).filter(pl.col("value") > 0)
    few, ticks = len(table) < 10, table[x].to_list()
    scale = "log" if few and ticks[-1] >= 100 * ticks[0] else "linear"
    return (
        alt.Chart(alt.Data(values=long.to_dicts()), title=title, width=300, height=190)
        .mark_line(point=few, strokeWidth=1.5)
        .encode(
            alt.X("x:Q", title=x)
            .scale(type=scale, zero=False, nice=False)
            .axis(values=ticks if few else alt.Undefined),
            alt.Y("value:Q", title=unit).scale(type="log").axis(format=",~r", tickCount=5),
            alt.Color("variable:N", title=None, sort=list(series)).legend(labelLimit=240),
        )
    )


def save(path: Path, *charts: alt.Chart) -> None:
    """Two charts a row."""
    alt.concat(*charts, columns=2).configure_axis(gridOpacity=0.4).save(path)
