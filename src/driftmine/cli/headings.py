"""The line above a table: the interval, its total, and whether the counts are exact."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftmine.models.queries import Queries


def heading(title: str, data: "Queries", **options: Any) -> str:
    """For a query of `data` with these options of interval and span."""
    from driftmine.models.queries import BasketQueries

    start, end, total, exact = data.overview(**options)
    unit = unit_of(options.get("measure"), events=not isinstance(data, BasketQueries))
    quality = "exact counts" if exact else "true counts lie between count and count max"
    return f"{title} in {amount(total, unit)}, {interval_text(start, end)}; {quality}"


def unit_of(measure: str | None, *, events: bool) -> str:
    """What a total counts."""
    return {"windows": "window", "keys": "key"}.get(measure or "", "step") if events else "basket"


def amount(count: int, unit: str) -> str:
    """A number of things.

    >>> amount(1, "basket"), amount(3462, "basket")
    ('1 basket', '3,462 baskets')
    """
    return f"{count:,} {unit}{'' if count == 1 else 's'}"


def interval_text(start: datetime | int, end: datetime | int) -> str:
    """A half-open interval. One that ends just after the newest time is given through it.

    >>> interval_text(0, 100)
    'positions 0 through 99'
    """
    from driftmine.core.export import moment_text

    if not isinstance(end, datetime):
        return f"positions {start} through {end - 1}" if start != end else "no positions"
    if newest := _just_before(end):
        past = _just_before(start)
        opening = f"after {moment_text(past)}" if past else moment_text(start)
        return f"{opening} through {moment_text(newest)} {end.tzinfo}"
    return f"{moment_text(start)} up to {moment_text(end)} {end.tzinfo}"


def _just_before(moment: datetime | int) -> datetime | None:
    """The round time that this one follows by a microsecond, if there is one."""
    if not isinstance(moment, datetime) or moment.microsecond % 1000 != 1:
        return None
    return (moment - timedelta(microseconds=1)).replace(fold=moment.fold)
