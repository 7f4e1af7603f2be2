"""Line charts of measurements, side by side in one file."""

from collections.abc import Sequence
from pathlib import Path

import altair as alt
import polars as pl


def lines(table: pl.DataFrame, series: Sequence[str], unit: str, title: str = "") -> alt.Chart:
    """Some columns against the first, on a logarithmic scale, which cannot show a zero."""
    x = table.columns[0]
    long = table.unpivot(series, index=x).rename({x: "x"}).filter(pl.col("value") > 0)
    wide = table[x].max() >= 100 * table[x].min() and len(table) < 10
    return (
        alt.Chart(alt.Data(values=long.to_dicts()), title=title, width=300, height=190)
        .mark_line(point=len(table) < 10, strokeWidth=1.5)
        .encode(
            alt.X("x:Q", title=x).scale(type="log" if wide else "linear", zero=False, nice=False),
            alt.Y("value:Q", title=unit).scale(type="log").axis(format="~g", tickCount=5),
            alt.Color("variable:N", title=None, sort=list(series)).legend(labelLimit=240),
        )
    )


def save(path: Path, *charts: alt.Chart) -> None:
    """Two charts a row."""
    alt.concat(*charts, columns=2).configure_axis(gridOpacity=0.4).save(path)
