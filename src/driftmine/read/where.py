"""The `where` option: a SQL condition, in which text cells compare with numbers as numbers."""

import re
from collections.abc import Callable, Sequence

import polars as pl

from driftmine.core.errors import DriftmineError, option, quote, warn
from driftmine.core.labels import as_text
from driftmine.read.cells import numbers

_TOKEN = re.compile(
    r"""'(?:[^']|'')*' | "(?:[^"]|"")*" | `[^`]*` | --.* | /\* | (?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?
    | [^\W\d]\w*(?:\.\w+)* | [-+*/%<>=!~^|&:@]+?(?=[-+]|[^-+*/%<>=!~^|&:@]|$) | \S""",
    re.VERBOSE,
)
_QUERIES = {"SELECT", "WITH", "TABLE", "VALUES"}  # what could start a query, and so read a file
_ORDER = {"<", "<=", ">", ">=", "BETWEEN"}
_EQUALITY = {"=", "==", "!=", "<>", "IN"}
_ARITHMETIC = {"+", "-", "*", "/", "%"}
_NUMERIC_FUNCTIONS = {"ABS", "CEIL", "FLOOR", "ROUND", "SQRT", "LN", "LOG", "EXP", "POW", "MOD"}
_JOINTS = {"", "AND", "OR", "NOT", "(", ")"}


class Condition:
    """A checked condition. Polars evaluates it, on columns cast to suit their neighbours."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = [token for token in _TOKEN.findall(text) if not token.startswith("--")]
        self._words = ["", "", *(token.upper() for token in self._tokens), "", "", "", ""]
        for before, word in zip(self._words[1:], self._words[2:], strict=False):
            if word == "/*" or (word in _QUERIES and before == "(" and word != "TABLE"):
                raise self._refusal("it may not hold a query or a block comment")
        if {"FROM", "JOIN"} & {*self._words} and _QUERIES & {*self._words}:
            raise self._refusal("it may not hold a query")
        named = [_name(token) for token in self._tokens]
        marked = [f'"{name}"' if name and "." in name else None for name in named]
        plain = [mark or token for mark, token in zip(marked, self._tokens, strict=True)]
        self.names = list(dict.fromkeys(self._parsed(plain).meta.root_names()))
        self._columns = [name if name in self.names else None for name in named]

    def passes(self, column: Callable[[str], pl.Series], height: int) -> pl.Series:
        """Which rows pass, given each name's clean cells."""
        cells = {name: column(name) for name in self.names}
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
            else:
                tokens[place] = use(self._suited(cells[name], name, place + 2))
        try:
            result = pl.DataFrame(inputs).with_columns(row=self._parsed(tokens))["row"]
        except pl.exceptions.PolarsError as error:
            raise self._refusal(str(error)) from None
        if result.dtype != pl.Boolean:
            raise self._refusal("it is neither true nor false")
        return result.fill_null(False)

    def _suited(self, cells: pl.Series, name: str, place: int) -> pl.Series:
        """A column in the type of what it is compared or computed with."""
        words = self._words
        after = [word for word in words[place + 1 :] if word not in ("NOT", "(")]
        before = words[place - 1]
        sign, others = (after[0], after[1:]) if before not in _ORDER | _EQUALITY else (before, [])
        other = others[0] if others else words[place - 2]
        if sign not in _ORDER | _EQUALITY:
            other = ""
        if cells.dtype != pl.String:
            is_text = other.startswith("'") and sign in _EQUALITY and not cells.dtype.is_temporal()
            if is_text or sign in ("LIKE", "ILIKE", "~"):
                return as_text(cells)
            return cells.dt.replace_time_zone(None) if cells.dtype == pl.Datetime else cells
        is_called = before == "(" and words[place - 2] in _NUMERIC_FUNCTIONS
        if other in ("TRUE", "FALSE") or after[:2] in (["IS", "TRUE"], ["IS", "FALSE"]):
            return truths(cells)
        if {before, words[place + 1]} & _ARITHMETIC or is_called:
            return _numbers_or_warn(cells, name).cast(pl.Float64)
        if re.match(r"[-+.\d]", other) and sign in _ORDER:
            return _numbers_or_warn(cells, name)
        if re.match(r"[-+.\d]", other):  # a cell that is no number differs from every number
            values = numbers(cells)
            is_word = values.is_null() & cells.is_not_null()
            return values.cast(pl.Float64).set(is_word, float("nan")) if is_word.any() else values
        is_argument = before == "(" and words[place - 2] not in _JOINTS
        return truths(cells) if {before, words[place + 1]} <= _JOINTS and not is_argument else cells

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


def _name(token: str) -> str | None:
    """The column that a token would name."""
    if token[0] in '"`':
        return token[1:-1].replace('""', '"')
    return token if token[0].isidentifier() else None


def _numbers_or_warn(cells: pl.Series, name: str) -> pl.Series:
    values = numbers(cells)
    if values.null_count() > cells.null_count():
        words = cells.filter(values.is_null()).drop_nulls()
        if len(unclear := words.filter(words.str.contains(r"^[-+]?[\d.]+,[\d.,]+$"))):
            raise DriftmineError(
                f"{option('where')} cannot tell whether the comma of {quote(unclear[0])} in "
                f"{quote(name)} marks decimals or thousands. Save the numbers without grouping."
            )
        warn(
            f"{option('where')} compares {quote(name)} with a number, so cells such as "
            f"{quote(words[0])} do not pass. If that means no value, list it in {option('missing')}."
        )
    return values
