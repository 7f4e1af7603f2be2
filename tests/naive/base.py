"""T-freq with no span, and the base, straight from their definitions in Gan and Dai's paper."""

from itertools import combinations


def contains(events, episode):
    rest = iter(events)
    return all(event in rest for event in episode)


def head_frequency(events, episode):
    """Definition 3.6, with no limit on the width."""
    return sum(e == episode[0] and contains(events[i:], episode) for i, e in enumerate(events))


def total_frequency(events, episode):
    """Proposition 3.1."""
    return min(head_frequency(events, episode[i:]) for i in range(len(episode)))


def base(events, min_count, tolerance=0):
    """Equation 7, as (maximal episode, level) pairs from the highest level down."""
    episodes = {e for size in range(len(events)) for e in combinations(events, size + 1)}
    counts = {episode: total_frequency(events, episode) for episode in episodes}
    rows = []
    for level in reversed(range(min_count, len(events) + 1, tolerance + 1)):
        frequent = [episode for episode, count in counts.items() if count >= level]
        rows += [
            (list(episode), level)
            for episode in frequent
            if not any(other != episode and contains(other, episode) for other in frequent)
        ]
    return rows
