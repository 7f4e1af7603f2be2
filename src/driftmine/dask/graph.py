"""The few shapes of task graph that everything here is made of.

Tasks are deterministic and change none of their inputs, so Dask may run any of them again.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import count
from operator import call, itemgetter
from typing import Any, cast

import dask
import numpy as np
import polars as pl
from dask.base import annotate, compute, persist
from dask.delayed import Delayed, delayed
from dask.sizeof import sizeof
from distributed import futures_of, wait

from driftmine.core.errors import DriftmineError
from driftmine.core.work import progress
from driftmine.read.raw import stacked

Tasks = Sequence[Delayed]

TARGET = "target"  # the column that says where `shuffled` sends a row
_FAN = 32  # the most pieces that one task of a shuffle makes

sizeof.register(pl.DataFrame, pl.DataFrame.estimated_size)  # so that workers know when to spill


def each(function: Callable[..., Any], *columns: Iterable[Any], **shared: Any) -> list[Delayed]:
    """A task for each row of some columns of arguments. What is `shared` travels only once."""
    bound = delayed(partial(_named, function, shared), traverse=False)
    task = delayed(call, name=function.__name__.strip("_"))
    return [task(bound, *map(_opaque, row)) for row in zip(*columns, strict=True)]


def folded(tasks: Tasks, combine: Callable[[list[Any]], Any], fan: int = 8) -> Delayed:
    """Combine neighbouring results in a tree, in their order."""
    while True:
        tasks = [delayed(combine)(list(tasks[at : at + fan])) for at in range(0, len(tasks), fan)]
        if len(tasks) == 1:
            return cast(Delayed, tasks[0])


def halves(task: Delayed) -> tuple[Delayed, Delayed]:
    """The two results of a task that returns a pair."""
    return delayed(itemgetter(0))(task), delayed(itemgetter(1))(task)


def computed(tasks: Tasks, doing: str) -> list[Any]:
    """The results, in this process."""
    progress(doing, 0, None)
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 GB"}):
        return list(compute(*tasks))


def summed(tasks: Tasks, doing: str = "Counting") -> Any:
    """The sum of numbers or arrays."""
    return computed([folded(tasks, sum)], doing)[0]


def kept(tasks: Tasks) -> list[Delayed]:
    """The same, computed and left on the workers: in memory, or on their disks.

    This waits, or else a graph that needs them could reach the scheduler before they do.
    """
    persisted = list(persist(*tasks))
    if futures := futures_of(persisted):
        wait(futures)
    return persisted


def kept_with(tasks: Tasks, *looks: Callable[[Any], Any]) -> list[list[Delayed]]:
    """As `kept`; then what each look finds in each result, before that is spilled to disk."""
    with _at_once():
        found = [task for look in looks for task in each(look, tasks)]
    both, count = kept([*tasks, *found]), len(tasks)
    return [both[place * count : (place + 1) * count] for place in range(len(looks) + 1)]


def shuffled(frames: Tasks, targets: int) -> list[Delayed]:
    """For each target, the rows whose `TARGET` names it, in the order in which they come.

    Many targets are reached in stages, so that the tasks do not grow with frames times targets.
    """
    stages = next(stages for stages in count(1) if _FAN**stages >= targets)
    stride = -(-targets // next(fan for fan in count(1) if fan**stages >= targets))
    groups = -(-targets // stride)
    splits = [delayed(_split, nout=groups)(frame, stride, groups) for frame in frames]
    with _at_once():  # or all of a frame's pieces would come back from disk for each one of them
        pieces = list(map(list, splits))
    shards = []
    for group, own in enumerate(zip(*pieces, strict=True)):
        if stride == 1:
            shards.append(delayed(stacked)(list(own)))
        else:
            runs = range(0, len(own), groups)  # so many pieces are as large as one frame
            joined = [delayed(stacked)(list(own[at : at + groups])) for at in runs]
            shards += shuffled(joined, min(stride, targets - group * stride))
    return shards


def needs_rows(what: str) -> DriftmineError:
    """The refusal of a query that counts alone cannot answer."""
    return DriftmineError(f"{what} cannot be had from a cluster. Read the data on one machine.")


def _at_once() -> AbstractContextManager[None]:
    """Tasks that are made inside run as soon as they can, while their input is in memory."""
    return annotate(priority=1)


def _split(frame: pl.DataFrame, stride: int, groups: int) -> list[pl.DataFrame]:
    group, within = np.divmod(frame[TARGET].to_numpy(), stride)
    marked = frame.with_columns(pl.Series(TARGET, within), group=pl.Series(group))
    pieces = marked.partition_by("group", as_dict=True, include_key=False)
    return [pieces.get((place,), frame.clear()) for place in range(groups)]


def _named(function: Callable[..., Any], shared: dict[str, Any], *arguments: Any) -> Any:
    return function(*arguments, **shared)


def _opaque(argument: Any) -> Any:
    """Dask would take a dataclass or a tuple apart, in search of tasks."""
    is_simple = isinstance(argument, Delayed | int | None)
    return argument if is_simple else delayed(argument, traverse=False)
