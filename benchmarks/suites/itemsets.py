"""Itemsets, from the input to the finished table, beside pyfim and rusket.

The peer's time is the best of pyfim's Eclat and FP-growth on Python lists and, for all itemsets,
of rusket's FP-growth. Beside lists, rusket's time includes making the sparse matrix that it
needs; beside an Arrow table it is handed that matrix ready made.
"""

from itertools import chain

import fim
import numpy as np
import pyarrow as pa
import rusket
from scipy.sparse import csr_matrix

import driftmine as dm
from benchmarks.baskets import basket_lists
from benchmarks.harness import Bench, best_of, geometric_mean, in_new_process, peak_mb, show

REAL = [
    ("retail", 89),
    ("retail", 9),
    ("T10I4D100K", 100),
    ("BMS-WebView-1", 60),
    ("mushroom", 813),
    ("chess", 1918),
]
GENERATED = [
    ("retail-like", 100),
    ("retail-like", 15),
    ("Quest", 100),
    ("dense", 2000),
    ("dense, noisy", 15_000),
]
TARGETS = {"all": "s", "closed": "c", "maximal": "m"}


def run(bench: Bench) -> None:
    cases = [(*case, kind) for case in (REAL if bench.data else GENERATED) for kind in TARGETS]
    rows = [_speed(basket_lists(name, bench.data), name, *rest) for name, *rest in cases]
    means = [geometric_mean(row[column] for row in rows) for column in (-2, -1)]
    header = ["data", "count", "kind", "itemsets", "fastest peer", "its ms", "lists ms", "Arrow ms"]
    rows.append(["geometric mean", *[""] * 7, *means])
    show("Speed", [*header, "x from lists", "x from Arrow"], rows)

    def peaks(case):
        return [*case, *(in_new_process(_peak, who, bench.data, *case) for who in (_pyfim, _ours))]

    header = ["data", "count", "kind", "pyfim", "driftmine"]
    show("Peak memory above a warmed-up process, from lists (MB)", header, map(peaks, cases))


def _ours(source, count, kind, **reading):
    return dm.Baskets(source, **reading).itemsets(min_count=count, kind=kind)


def _pyfim(lists, count, kind, method=fim.eclat):
    return method(lists, supp=-count, target=TARGETS[kind])


def _matrix(lists):
    offsets = np.cumsum([0, *map(len, lists)])
    items = np.fromiter(chain.from_iterable(lists), np.int32, offsets[-1])
    return csr_matrix((np.ones(len(items), np.bool_), items, offsets))


def _speed(lists, name, count, kind):
    table = pa.table({"items": lists})
    from_lists, found = best_of(lambda: _ours(lists, count, kind))
    from_arrow, same = best_of(lambda: _ours(table, count, kind, item="items"))
    assert found.equals(same)

    peers = {}
    for method in (fim.eclat, fim.fpgrowth):
        seconds, theirs = best_of(lambda: _pyfim(lists, count, kind, method))  # noqa: B023
        peers[f"pyfim {method.__name__}"] = (seconds, seconds)
    # pyfim leaves out an itemset that is in every basket.
    ours = {tuple(items): n for items, n in found.select("items", "count").rows() if n < len(lists)}
    assert ours == {tuple(sorted(items)): n for items, n in theirs if n < len(lists)}
    del ours, theirs
    if kind == "all":
        converting, matrix = best_of(lambda: _matrix(lists))
        share = (count - 0.5) / len(lists)
        seconds, theirs = best_of(lambda: rusket.mine(matrix, min_support=share, method="fpgrowth"))
        assert len(theirs) == len(found)
        peers["rusket"] = (converting + seconds, seconds)

    peer = min(peers, key=lambda who: peers[who][1])
    on_lists, on_arrow = map(min, zip(*peers.values(), strict=True))
    milliseconds = [1000 * seconds for seconds in (on_arrow, from_lists, from_arrow)]
    ratios = on_lists / from_lists, on_arrow / from_arrow
    return [name, count, kind, len(found), peer, *milliseconds, *ratios]


def _peak(mine, folder, name, count, kind):
    lists = basket_lists(name, folder)
    mine([basket[:4] for basket in lists[:200]], 2, kind)
    return peak_mb(lambda: mine(lists, count, kind))
