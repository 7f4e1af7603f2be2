"""Does the work of requests: one at a time, within a time limit, and only while it is wanted."""

import asyncio
import warnings
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TypeVar

from driftmine.core.errors import DriftmineError, DriftmineWarning
from driftmine.core.work import reporting, time_limit

Answer = TypeVar("Answer")

_PATIENCE = 0.1  # seconds between two looks at whether an answer is still wanted


class Worker:
    """A thread on which all queries run. Each of them uses every core."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._thread = ThreadPoolExecutor(1, "driftmine-page")

    async def do(
        self, work: Callable[[], Answer], unwanted: Callable[[], Awaitable[bool]]
    ) -> tuple[Answer, list[DriftmineWarning]]:
        """The result of `work` and its warnings, once all earlier work is over."""
        called_off = Event()
        answer = asyncio.wrap_future(self._thread.submit(self._watched, work, called_off))
        try:
            while not (await asyncio.wait([answer], timeout=_PATIENCE))[0]:
                if await unwanted():
                    raise _called_off()
            return answer.result()
        finally:
            called_off.set()
            answer.cancel()

    def _watched(
        self, work: Callable[[], Answer], called_off: Event
    ) -> tuple[Answer, list[DriftmineWarning]]:
        def check(*_: object) -> None:
            if called_off.is_set():
                raise _called_off()

        with (
            warnings.catch_warnings(record=True, action="always") as caught,
            time_limit(self._seconds),
            reporting(check),
        ):
            answer = work()
        return answer, [one.message for one in caught if isinstance(one.message, DriftmineWarning)]


def _called_off() -> DriftmineError:
    return DriftmineError("The search was called off.")
