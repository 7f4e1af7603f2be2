"""The highest few of many numbers, as a heap with the lowest of them first."""

from driftmine.core.arrays import Ints
from driftmine.core.jit import inline


@inline
def replace_lowest(heap: Ints, value: int) -> None:
    """Put a value in place of the lowest, which it must not be under."""
    hole, lower = 0, 1
    while lower < len(heap):
        if lower + 1 < len(heap) and heap[lower + 1] < heap[lower]:
            lower += 1
        if heap[lower] >= value:
            break
        heap[hole] = heap[lower]
        hole, lower = lower, 2 * lower + 1
    heap[hole] = value
