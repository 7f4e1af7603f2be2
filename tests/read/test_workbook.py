import io
import zipfile
from typing import NamedTuple

import pytest

from driftmine import DriftmineError, DriftmineWarning
from tests.read.views import basket_data, baskets, seconds_of

LONG = {"basket": "id", "item": "item"}
HEADER = ["id", "item"]
KINDS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


class Days(NamedTuple):
    """A number that is shown as a date or a time."""

    count: float


def cell(value):
    if isinstance(value, Days):
        return f'<c s="1"><v>{value.count}</v></c>'
    if isinstance(value, str):
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
    return f"<c><v>{value}</v></c>"


def workbook(mac=False, **sheets):
    def links(kind, **targets):
        link = '<Relationship Id="{}" Type="{}/{}" Target="{}"/>'
        each = (link.format(name, KINDS, kind, target) for name, target in targets.items())
        return f"<Relationships>{''.join(each)}</Relationships>"

    states = {name: "hidden" if name == "hidden" else "visible" for name in sheets}
    listed = "".join(f'<sheet name="{n}" state="{s}" r:id="{n}"/>' for n, s in states.items())
    parts = {
        "_rels/.rels": links("officeDocument", r="xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook xmlns:r="r"><workbookPr date1904="{mac:d}"/>'
        f"<sheets>{listed}</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": links(
            "worksheet", **{name: f"worksheets/{name}.xml" for name in sheets}
        ),
        "xl/styles.xml": '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs>'
        "</styleSheet>",
    }
    for name, rows in sheets.items():
        data = (f'<row r="{n}">{"".join(map(cell, row))}</row>' for n, row in enumerate(rows, 2))
        parts[f"xl/worksheets/{name}.xml"] = (
            f"<worksheet><sheetData>{''.join(data)}</sheetData></worksheet>"
        )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as book:
        for name, text in parts.items():
            book.writestr(name, text)
    return io.BytesIO(content.getvalue())


def test_titles_empty_rows_and_repeated_headers_are_left_out():
    header = ["ID", "item", "when"]
    rows = [["Sales"], [], header, [1, "a", 1], [1, 7, 1], [], header, [2, "007"]]
    assert baskets(workbook(S=rows), **LONG) == [["7", "a"], ["007"]]
    with pytest.raises(DriftmineError, match="Line 9 .* has no time"):
        baskets(workbook(S=rows), **LONG, time="when")


def test_the_data_may_go_on_over_several_sheets():
    sheets = {
        "notes": [["About"], ["these sales"]],
        "template": [HEADER],
        "hidden": [HEADER, [9, "old"]],
        "May": [HEADER, [1, "a"]],
        "June": [["Item", "id"], ["b", 2]],
    }
    assert baskets(workbook(**sheets), **LONG) == [["a"], ["b"]]
    with pytest.warns(DriftmineWarning, match="Left out sheet 'sums'"):
        assert len(baskets(workbook(**sheets, sums=[[*HEADER, "n"], [3, "c", 1]]), **LONG)) == 2
    with pytest.raises(DriftmineError, match="Line 3 of sheet 'July' of"):
        baskets(workbook(**sheets, July=[HEADER, ["", "c"]]), **LONG)


@pytest.mark.parametrize("mac", [False, True])
def test_dates_and_times_of_day(mac):
    day = 25_570 - 1462 * mac  # 2 January 1970
    rows = [[*HEADER, "day", "hour", "both"]]
    rows += [[part, "at 00:00:00", Days(day), Days(part), Days(day + part)] for part in (0, 0.5)]
    for time in ({"time": ["day", "hour"]}, {"time": "both", "time_format": "%F %T"}):
        assert seconds_of(basket_data(workbook(mac, S=rows), **LONG, **time)) == [86_400, 129_600]
    assert baskets(workbook(mac, S=rows), fields=["item", "day", "hour"])[0] == [
        "day=1970-01-02",
        "hour=00:00:00",
        "item=at 00:00:00",
    ]
