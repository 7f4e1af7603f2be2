"""Baskets from (key, time, item) rows, one row at a time."""


def baskets(rows, *, bucket=None, gap=None):
    """Each basket's time and set of items, by time and then by first row."""
    groups = {}
    for number, (key, time, item) in enumerate(rows):
        start = None
        if bucket is not None:
            start = time - time % bucket
        elif gap is not None:
            start = time
            for earlier in sorted((t for k, t, _ in rows if k == key and t < time), reverse=True):
                if start - earlier <= gap:
                    start = earlier
        groups.setdefault((key, start), []).append((time if start is None else start, number, item))
    ranked = sorted(groups.values(), key=lambda group: (min(group)[0], group[0][1]))
    return [(min(group)[0], {item for _, _, item in group} - {None}) for group in ranked]
