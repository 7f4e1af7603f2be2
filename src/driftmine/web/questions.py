"""What the page may ask. The library checks the values; this lets only plain ones reach it."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from driftmine.core.errors import DriftmineError, option, quote
from driftmine.core.query import check_names

Options = dict[str, Any]

WHEN = ("start", "end", "last")
SPAN = ("within", "width", "measure")
BASELINE = ("baseline_start", "baseline_end")
FILTERS = ("min_support", "min_count", "max_len", "containing", "excluding")
ORDER = ("min_len", "kind", "sort")
CONTROLS = (*WHEN, *SPAN, *BASELINE, *FILTERS, *ORDER, "view")


def parse(body: bytes) -> Options:
    """The options in a request's body."""
    try:
        options = json.loads(body or "{}")
        json.dumps(
            options, allow_nan=False, ensure_ascii=False
        ).encode()  # no NaN, no half characters
    except (ValueError, RecursionError):
        options = None
    if not isinstance(options, dict):
        raise DriftmineError("A question must be a JSON object.")
    check_names(options, {*CONTROLS, *_SHAPES})
    for name, value in options.items():
        if not _SHAPES.get(name, _is_plain)(value):
            raise DriftmineError(f"{option(name)} cannot be {quote(value)}.")
    return options


def only(options: Mapping[str, Any], *names: str) -> Options:
    """Those of the named options that were given."""
    return {name: options[name] for name in names if name in options}


def _is_plain(value: object) -> bool:
    return isinstance(value, str | int | float)


def _list_of(fits: Callable[[object], bool]) -> Callable[[object], bool]:
    return lambda value: isinstance(value, list) and all(map(fits, value))


_SHAPES: dict[str, Callable[[object], bool]] = {
    "containing": _list_of(_is_plain),
    "excluding": _list_of(_is_plain),
    "steps": _list_of(_list_of(_is_plain)),
    "zoom": lambda value: isinstance(value, dict) and all(map(_is_plain, value.values())),
}
