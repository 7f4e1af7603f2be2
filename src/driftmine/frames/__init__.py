"""Which windows a summary keeps, how much error each may hold, and which intervals they answer.

Nothing here knows what a window holds.
"""

from driftmine.frames.allowance import allowance, checked_error
from driftmine.frames.calendar import Calendar
from driftmine.frames.layout import Layout, check_clock, windows_table
from driftmine.frames.logarithmic import Logarithmic
from driftmine.frames.natural import Natural
from driftmine.frames.parse import Frame, parse_frame
from driftmine.frames.spans import Spans
from driftmine.frames.timeline import Windowed

__all__ = [
    "Calendar",
    "Frame",
    "Layout",
    "Logarithmic",
    "Natural",
    "Spans",
    "Windowed",
    "allowance",
    "check_clock",
    "checked_error",
    "parse_frame",
    "windows_table",
]
