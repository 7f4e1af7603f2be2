"""Figures 16 and 17 of Raïssi, Poncelet and Teisseire: time and memory, batch by batch.

Times are processor seconds over all threads. Sizes are the `bytes` of `windows()`.
"""

import time
from pathlib import Path
from statistics import fmean

import polars as pl

import driftmine as dm
from benchmarks.harness import Bench, show
from benchmarks.suites.papers.figures import lines, save
from driftmine import generate

ERROR, ITEMS_PER_BATCH, SECONDS_PER_BATCH = 0.001, 5_000, 30
SUPPORT = 0.002  # of the query that checks the answers
FIRST_BATCHES = 12  # without --full


def run(bench: Bench, folder: Path) -> None:
    _compile()
    charts, rows = [], []
    for name, stream in _streams(bench).items():
        batch = round(ITEMS_PER_BATCH / stream["items"].list.len().mean())
        stream = stream if bench.full else stream.head(FIRST_BATCHES * batch)
        seconds, sizes = {}, {}
        for method, model in _models(batch, ERROR).items():
            times, megabytes = zip(*_batches(model, stream, batch), strict=True)
            seconds[method], sizes[method] = times, megabytes
            late = sum(each > SECONDS_PER_BATCH for each in times)
            speed = len(times), fmean(times), max(times), late
            rows.append((name, method, *speed, max(megabytes), _checked_query(model, stream)))
        for unit, columns in {"seconds": seconds, "MB": sizes}.items():
            table = pl.DataFrame(columns).with_row_index("batch", 1)
            charts.append(lines(table, list(columns), unit, name))
    header = ["stream", "method", "batches", "mean, s", "slowest, s", "over 30 s", "most MB"]
    show("FIDS: batches of about 5,000 items, error 0.1%", [*header, "query, s"], rows)
    save(folder / "fids.svg", *charts)
    show("FIDS: refusals", ["stream", "baskets", "outcome", "seconds"], _refusals(bench))


def _models(batch: int, error: float) -> dict:
    return {"Fids": dm.Fids(batch, error), "BasketHistory": dm.BasketHistory(error, f"log:{batch}")}


def _compile() -> None:
    """Load every kernel before anything is timed."""
    stream = generate.retail_baskets(2_000).cast(pl.List(pl.String))
    for model in _models(100, error=0.1).values():
        for baskets in stream.iter_slices(100):
            model.update(baskets, item="items")
        model.itemsets(min_support=0.2)


def _streams(bench: Bench) -> dict[str, pl.DataFrame]:
    if bench.data:
        return {name: _real(bench, name) for name in ("BMS-WebView-1", "retail")}
    return {
        "generated clicks": generate.retail_baskets(60_000, items=500, length=2.5),
        "generated sales": generate.retail_baskets(60_000),
    }


def _real(bench: Bench, name: str) -> pl.DataFrame:
    text = pl.read_lines(bench.data / "baskets" / f"{name}.dat.gz").to_series()
    return text.str.extract_all(r"\S+").to_frame("items")


def _batches(model, stream: pl.DataFrame, batch: int):
    """The seconds that each batch takes, and the megabytes held after it."""
    for baskets in stream.iter_slices(batch):
        started = time.process_time()
        model.update(baskets, item="items")
        yield time.process_time() - started, model.windows()["bytes"].sum() / 1e6


def _checked_query(model, stream: pl.DataFrame) -> float:
    """The seconds of one query over the whole stream, whose answer must keep the guarantee."""
    exact = dm.Baskets(stream, item="items")
    frequent = exact.itemsets(min_support=SUPPORT)
    started = time.process_time()
    found = model.itemsets(min_support=SUPPORT)
    seconds = time.process_time() - started
    assert frequent.join(found, on="items", how="anti").is_empty()
    assert exact.count(found)["count"].is_between(found["count"], found["count_max"]).all()
    assert (found["count_max"] - found["count"]).max() <= ERROR * len(stream)
    return seconds


def _refusals(bench: Bench):
    streams = {
        "generated dense rows": generate.dense_baskets(5_000),
        "generated long baskets": generate.quest_baskets(5_000, length=100),
    }
    if bench.data:
        sales = pl.read_csv(bench.data / "baskets" / "online_retail.csv.gz", infer_schema=False)
        invoices = sales.group_by("InvoiceNo", maintain_order=True).agg(items="StockCode")
        streams |= {"chess": _real(bench, "chess"), "Online Retail": invoices}
    for name, stream in streams.items():
        started, outcome = time.process_time(), "taken in"
        try:
            dm.Fids(1_000).update(stream, item="items")
        except dm.DriftmineError:
            outcome = "refused"
        yield name, len(stream), outcome, time.process_time() - started
