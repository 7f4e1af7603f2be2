"""Numbers as people write them. Whether `1.234` is more than a thousand, its column shows."""

from dataclasses import dataclass, field

import polars as pl

from driftmine.core.errors import DriftmineError, quote
from driftmine.core.labels import as_text
from driftmine.read.cells import ordinary
from driftmine.read.names import spelled

Marks = frozenset[tuple[str, str]]  # columns, each with a decimal mark that it has shown

_SHOWS = {
    ",": r"^[-+]?(\d+,(\d\d?|\d{4,})|(0|\d{4,}),\d+|\d{1,3}(\.\d{3})+,\d+)$",
    ".": r"^[-+]?(\d+\.(\d\d?|\d{4,})|(0|\d{4,})\.\d+|\d{1,3}(,\d{3})+(,\d{3}|\.\d+))$",
}


@dataclass
class NumberReader:
    """Reads the successive batches of one file's columns."""

    marks: Marks = frozenset()
    _guesses: dict[str, str] = field(default_factory=dict)  # a cell of each column with no mark yet

    def numbers(self, cells: pl.Series) -> pl.Series:
        """Clean cells as numbers; null where they are none, or where `1,234` could be two of them.

        >>> NumberReader().numbers(pl.Series(["2,5", "1.234,50 €", "1,234", "n/a"])).to_list()
        [2.5, 1234.5, 1.234, None]
        """
        if cells.dtype.is_numeric():
            return cells
        text = as_text(cells).alias(cells.name)
        if (whole := text.cast(pl.Int64, strict=False)).count() == text.count():
            return whole
        if (values := text.cast(pl.Float64, strict=False)).count() == text.count():
            self._note(text.head(100))
            if (text.name, ".") in self.marks:
                return ordinary(values)
        return ordinary(self.plain_digits(text).cast(pl.Float64, strict=False))

    def plain_digits(self, text: pl.Series) -> pl.Series:
        """Numbers without currency or grouping, and with the decimal mark as a point."""
        text = (
            text.str.normalize("NFKC")
            .str.replace_all(r"[\p{Sc}\s'’%]", "")
            .str.replace("−", "-", literal=True)
        )
        text = text.str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")  # as accountants write a negative
        self._note(text)
        comma, point = ((text.name, mark) in self.marks for mark in ",.")
        if comma and point:  # then each cell must speak for itself
            by_comma = _by_comma(text).zip_with(text.str.contains(_SHOWS[","]), text)
            return _by_point(text).zip_with(text.str.contains(_SHOWS["."]), by_comma)
        if comma or point:
            return _by_comma(text) if comma else _by_point(text)
        if len(guessed := text.filter(text.str.contains(r"^[-+]?\d+\.\d{3}$"))):
            self._guesses.setdefault(text.name, guessed[0])
        return text

    def check_guesses(self) -> None:
        """Refuse a column that has shown its decimal comma too late."""
        for name, cell in self._guesses.items():
            if (name, ",") in self.marks and (name, ".") not in self.marks:
                raise DriftmineError(
                    f"{quote(spelled(name))} has a decimal comma far below {quote(cell)}, whose "
                    "point was read as decimal. Save the numbers without grouping."
                )

    def _note(self, text: pl.Series) -> None:
        shown = (mark for mark, form in _SHOWS.items() if text.str.contains(form).any())
        self.marks |= {(text.name, mark) for mark in shown}


def _by_comma(text: pl.Series) -> pl.Series:
    return text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)


def _by_point(text: pl.Series) -> pl.Series:
    return text.str.replace_all(r",(\d{3})\b", "$1")
