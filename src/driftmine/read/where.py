"""The `where` option: a SQL condition, in which text cells compare with numbers as numbers."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from driftmine.core.errors import DriftmineError, option, quote, warn
from driftmine.core.labels import as_text
from driftmine.read.cells import blanked
from driftmine.read.names import spelled

_Cast = Callable[[pl.Series], pl.Series]

_TOKEN = re.compile(
    r"""(?i:DATE|TIMESTAMP)\s+'[\d\s:T+-]*' | '(?:[^']|'')*' | "(?:[^"]|"")*" | `[^`]*` | --.* | /\*
    | (?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?
    | [^\W\d]\w*(?:\.\w+)* | [-+*/%<>=!~^|&:@]+?(?=[-+]|[^-+*/%<>=!~^|&:@]|$) | \S""",
    re.VERBOSE,
)
_ORDER = {"<", "<=", ">", ">=", "BETWEEN"}
_EQUALITY = {"=", "==", "!=", "<>", "IN"}
_ARITHMETIC = {"+", "-", "*", "/", "%"}
_NUMERIC_FUNCTIONS = {"ABS", "CEIL", "FLOOR", "ROUND", "SQRT", "LN", "LOG", "EXP", "POW", "MOD"}
_SIGNS = _ORDER | _EQUALITY
_JOINTS = {"", "AND", "OR", "NOT", "(", ")"}


class Condition:
    """A checked condition. Polars evaluates it, on columns cast to suit their neighbours."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = [token for token in _TOKEN.findall(text) if not token.startswith("--")]
        self._words = ["", "", *(token.upper() for token in self._tokens), "", "", "", ""]
        if any(map(self._may_read_files, range(len(self._words)))):
            raise self._refusal("it may not hold a query or a block comment")
        plain = [f'"{t}"' if t[0].isidentifier() and "." in t else t for t in self._tokens]
        self.names = list(dict.fromkeys(self._parsed(plain).meta.root_names()))
        self._columns = [name if name in self.names else None for name in map(_name, self._tokens)]

    def _may_read_files(self, place: int) -> bool:
        """Only a query can, with SELECT or FROM. A comment could hide one from this check."""
        word = self._words[place]
        if word == "FROM":
            return self._words[place - 1] != "DISTINCT" and self._words[place - 3] != "EXTRACT"
        is_operator = not word.startswith(("'", '"', "`"))
        return word in ("SELECT", "JOIN") or (is_operator and ("/*" in word or "--" in word))

    def passes(
        self, cells: Mapping[str, pl.Series], height: int, moments: _Cast, numbers: _Cast
    ) -> pl.Series:
        """Which rows pass, given each name's clean cells and ways to read times and numbers."""
        inputs = {"row": pl.repeat(True, height, eager=True)}

        def use(values: pl.Series) -> str:
            inputs[name := f"column{len(inputs)}"] = values
            return name

        tokens = list(self._tokens)
        for place, name in enumerate(self._columns):
            if name is None or not tokens[place]:
                continue
            sign, other = self._words[place + 3], (*self._columns, None, None)[place + 2]
            alone = {self._words[place + 1], self._words[place + 5]} <= _JOINTS
            if other and alone and sign in _ORDER and cells[name].dtype == pl.String:
                pair = cells[name], cells[other]
                forms = (
                    f" {sign} ".join(use(cast(c)) for c in pair) for cast in (numbers, as_text)
                )
                tokens[place : place + 3] = f"COALESCE({', '.join(forms)})", "", ""
            elif dates := self._dates_beside(place, cells[name]):
                is_dated = cells[name].dtype in (pl.Date, pl.Datetime)
                times = cells[name] if is_dated else moments(cells[name])
                zone = ZoneInfo(getattr(times.dtype, "time_zone", None) or "UTC")
                tokens[place] = use(_on_the_clock(cells[name], times, equal=self._equates(place)))
                for near, date in dates.items():
                    local = date.astimezone(zone) if date.tzinfo else date
                    tokens[near] = f"TIMESTAMP '{local.replace(tzinfo=None)}'"
            else:
                tokens[place] = use(self._suited(cells[name], name, place + 2, numbers))
        try:
            result = pl.DataFrame(inputs).with_columns(row=self._parsed(tokens))["row"]
        except pl.exceptions.PolarsError as error:
            raise self._refusal(str(error)) from None
        if result.dtype != pl.Boolean:
            raise self._refusal("it is neither true nor false")
        return result.fill_null(False)

    def _equates(self, place: int) -> bool:
        return bool({self._words[place + 1], self._words[place + 3]} & _EQUALITY)

    def _dates_beside(self, place: int, cells: pl.Series) -> dict[int, datetime]:
        """The dates that the column at `place` is compared with, by their places."""
        words = self._words[2:]  # its padding now answers for the places past either end
        sign = place + 1 + (words[place + 1] == "NOT")
        if words[sign] == "BETWEEN":
            near = [sign + 1, sign + 3]
        elif words[sign] in _SIGNS:
            near = [sign + 1]
        else:
            near = [place - 2] if words[place - 1] in _SIGNS else []
        if cells.dtype == pl.String and self._equates(place):  # '1234-05' is more likely a code
            near = [at for at in near if re.search(r"'(19|20)\d\d-\d\d-", words[at])]
        return {at: date for at in near if (date := _date(words[at]))}

    def _suited(self, cells: pl.Series, name: str, place: int, numbers: _Cast) -> pl.Series:
        """A column in the type of what it is compared or computed with."""
        words = self._words
        before = words[place - 1]
        is_argument = before == "(" and words[place - 2] not in _JOINTS
        after = [word for word in words[place + 1 :] if word not in ("NOT", "(")]
        after = after[before == "(" and after[0] == ")" and not is_argument :]
        if before in _SIGNS:
            sign, other = before, words[place - 2]
        elif before == "AND" and words[place - 3] == "BETWEEN":
            sign, other = "BETWEEN", words[place - 4]
        else:
            sign, other = after[0], after[1] if after[0] in _SIGNS else ""
        if cells.dtype != pl.String:
            if cells.dtype.is_temporal():
                return cells.dt.replace_time_zone(None) if cells.dtype == pl.Datetime else cells
            is_text = sign in ("LIKE", "ILIKE", "~") or (
                other.startswith("'") and sign in _EQUALITY
            )
            return as_text(cells) if is_text else cells
        is_called = is_argument and words[place - 2] in _NUMERIC_FUNCTIONS
        if other in ("TRUE", "FALSE") or after[:2] in (["IS", "TRUE"], ["IS", "FALSE"]):
            return truths(cells)
        if {before, words[place + 1]} & _ARITHMETIC or is_called:
            return _checked(cells, numbers(cells), name).cast(pl.Float64)
        if re.match(r"[-+.\d]", other) and sign in _ORDER:
            return _checked(cells, numbers(cells), name)
        if re.match(r"[-+.\d]", other):  # a cell that is no number differs from every number
            values = numbers(cells)
            is_word = values.is_null() & cells.is_not_null()
            return values.cast(pl.Float64).set(is_word, float("nan")) if is_word.any() else values
        is_alone = {before, after[0]} <= _JOINTS and not is_argument and sign not in _SIGNS
        return truths(cells) if is_alone else cells

    def _parsed(self, tokens: Sequence[str]) -> pl.Expr:
        try:
            return pl.sql_expr(" ".join(tokens))
        except pl.exceptions.PolarsError as error:
            raise self._refusal(str(error)) from None

    def _refusal(self, reason: str) -> DriftmineError:
        return DriftmineError(
            f'{option("where")} must be a SQL condition such as "Quantity > 0 AND Country = '
            f"'France'\", but in {quote(self._text)}: {quote(reason.splitlines()[0], 200)[1:-1]}. "
            "Put a column's name in double quotes if it has spaces or is a SQL word."
        )


def truths(cells: pl.Series) -> pl.Series:
    """Cells as booleans; null where they are neither a word for one, nor 0 or 1."""
    if cells.dtype == pl.Boolean:
        return cells
    words = dict.fromkeys(("1", "1.0", "true"), True) | dict.fromkeys(("0", "0.0", "false"), False)
    return as_text(cells).str.to_lowercase().replace_strict(words, default=None)


def _date(token: str) -> datetime | None:
    """The moment that a literal such as `'2011-05'` or `DATE '2011-05-01'` stands for."""
    if found := re.fullmatch(r"[\w\s]*'(\d{4}-\d\d)(-.*)?'", token):
        with suppress(ValueError):
            return datetime.fromisoformat(found[1] + (found[2] or "-01"))
    return None


def _on_the_clock(cells: pl.Series, times: pl.Series, *, equal: bool) -> pl.Series:
    """The cells' times as their zone's clock shows them. Text that is no time equals none."""
    local = times.dt.replace_time_zone(None) if times.dtype == pl.Datetime else times
    local = local.cast(pl.Datetime("us"), strict=False)
    if equal:
        return blanked(local.fill_null(datetime.min), cells.is_null())
    if cells.dtype == pl.String and local.null_count() > cells.null_count():
        far = cells.str.head(10).str.to_datetime("%F", strict=False)  # such as 9999-12-31
        local = local.fill_null(far)
    _warn_of_unread(cells, local, "a time")
    return local


def _name(token: str) -> str | None:
    """The column that a token would name."""
    if token[0] in '"`':
        return token[1:-1].replace('""', '"')
    return token if token[0].isidentifier() else None


def _checked(cells: pl.Series, values: pl.Series, name: str) -> pl.Series:
    """The cells' numbers, with a warning or an error if some have none."""
    if values.null_count() > cells.null_count():
        words = cells.filter(values.is_null()).drop_nulls()
        if len(unclear := words.filter(words.str.contains(r"^[-+]?[\d.]+,[\d.,]+$"))):
            raise DriftmineError(
                f"{option('where')} cannot tell whether the comma of {quote(unclear[0])} in "
                f"{quote(name)} marks decimals or thousands. Save the numbers without grouping."
            )
    _warn_of_unread(cells, values, "a number")
    return values


def _warn_of_unread(cells: pl.Series, values: pl.Series, kind: str) -> None:
    if values.null_count() > cells.null_count():
        example = cells.filter(values.is_null()).drop_nulls()[0]
        warn(
            f"{option('where')} compares {quote(spelled(cells.name))} with {kind}, so cells such "
            f"as {quote(example)} do not pass. If it means no value, list it in "
            f"{option('missing')}."
        )
