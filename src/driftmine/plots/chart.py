"""What all charts share: their look, and how users' text gets into them.

Altair pastes a chart's data into a `<script>` unescaped, in files and in notebooks alike. So in
the data a joiner stands in each `</` and `<!`, and the chart takes it out again as it draws.
"""

from pathlib import Path
from typing import Any, NamedTuple

import altair as alt
import polars as pl

from driftmine.core.export import readable

INK, MUTED, FAINT = "#1c2130", "#697086", "#e6e8ef"
ACCENT, RISE, FALL = "#4c5fd5", "#d9541e", "#1382a8"
WIDTH, ROW_HEIGHT, LABEL_WIDTH = 460, 24, 720  # pixels
PATTERN_COLUMNS = ("items", "episode", "events")

_JOINER = "\u2060"
_LONGEST_TEXT = 400
_DESCRIBED = (
    *(*PATTERN_COLUMNS, "antecedent", "consequent", "start", "end"),
    *("count", "count_max", "support", "baseline_count", "baseline_support", "ratio"),
    *("confidence", "lift", "delay", "p_value", "total", "baskets", "slack"),
)
_FONT = "Inter, Helvetica Neue, Helvetica, Arial, sans-serif"
_GUIDE = {"labelColor": MUTED, "labelFontSize": 11, "titleColor": MUTED, "titleFontWeight": 500}
_THEME = {
    "font": _FONT,
    "padding": 20,
    "view": {"stroke": None},
    "text": {"color": INK, "fontSize": 12},
    "axis": _GUIDE | {"gridColor": FAINT, "domain": False, "ticks": False, "labelPadding": 8},
    "legend": _GUIDE | {"labelLimit": LABEL_WIDTH, "orient": "bottom"} | {"gradientThickness": 8},
    "title": {"anchor": "start", "color": INK, "fontSize": 16, "offset": 16}
    | {"subtitleColor": MUTED, "subtitlePadding": 6, "subtitleFontSize": 12},
}
_EMBEDDING = {"renderer": "svg", "actions": {"editor": False, "source": False, "compiled": False}}


class Chart(alt.LayerChart):
    """A layered chart whose HTML holds its scripts, unless `inline=False` is passed."""

    def to_dict(self, *args: Any, **options: Any) -> dict[str, Any]:
        """The theme is added last, since a chart that has one cannot be part of another."""
        spec = super().to_dict(*args, **options)
        if "$schema" not in spec:
            return spec
        own = {"config": _THEME, "usermeta": {"embedOptions": _EMBEDDING}}
        return dict(alt.utils.update_nested(own, spec, copy=True))

    def save(self, fp: Any, format: Any = None, *args: Any, **options: Any) -> None:
        """As in Altair, but a page works offline."""
        if format == "html" or (format is None and Path(str(fp)).suffix == ".html"):
            options.setdefault("inline", True)
        super().save(fp, format, *args, **options)

    def to_html(self, *args: Any, **options: Any) -> str:
        """As in Altair, but the page works offline."""
        options.setdefault("inline", True)
        return super().to_html(*args, **options)


class Drawing(NamedTuple):
    """The layers of a chart, its size in pixels, and the lines under its title."""

    layers: list[alt.Chart]
    height: int
    notes: list[str]
    width: int = WIDTH


def described(rows: pl.DataFrame) -> pl.DataFrame:
    """The columns that tooltips show, as text. That of `count` is named `count_text`."""
    text = readable(rows.select(name for name in _DESCRIBED if name in rows.columns))
    cell = pl.all()
    short = pl.when(cell.str.len_chars() <= _LONGEST_TEXT).then(cell)
    return text.select(short.otherwise(cell.str.head(_LONGEST_TEXT) + "…").name.suffix("_text"))


def layer(data: pl.DataFrame) -> alt.Chart:
    """The start of a layer, with a tooltip of the columns that `described` made."""
    texts = data.select(pl.col(pl.String)).columns
    guarded = data.with_columns(_guarded(data[name]) for name in texts)
    chart = alt.Chart(guarded)
    for name in texts:
        if not guarded[name].equals(data[name]):
            restored = f"replace(datum.{name}, regexp('<{_JOINER}', 'g'), '<')"
            chart = chart.transform_calculate(as_=name, calculate=restored)
    return chart.encode(
        tooltip=[
            alt.Tooltip(f"{name}:N", title=name.removesuffix("_text").replace("_", " "))
            for name in texts
            if name.endswith("_text")
        ]
    )


def pattern_column(result: pl.DataFrame) -> str:
    """The name of the column that holds a result's patterns."""
    return next(name for name in PATTERN_COLUMNS if name in result.columns)


def shown_of(shown: int, total: int, things: str) -> list[str]:
    """A note that some things were left out, if any were."""
    return [f"The first {shown:,} of {total:,} {things}"] if shown < total else []


def nothing(message: str = "Nothing to report") -> Drawing:
    """What an empty result looks like."""
    said = layer(pl.DataFrame({"message": [message]})).mark_text(color=MUTED, fontSize=13)
    return Drawing([said.encode(text="message:N")], 80, [])


def finished(drawing: Drawing, title: str) -> Chart:
    """The chart of a drawing, with its title."""
    safe_title = _guarded(pl.Series([str(title)])).item()
    return Chart(
        layer=drawing.layers,
        width=drawing.width,
        height=drawing.height,
        title=alt.Title(safe_title, subtitle=drawing.notes or alt.Undefined),
    )


def _guarded(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all("<([/!])", f"<{_JOINER}$1")
