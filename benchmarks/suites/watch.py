"""`watch` on JSON Lines from a pipe: lines a second, start-up included, and memory on the way."""

import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import polars as pl

from benchmarks.harness import Bench, best_of, memory_mb, show
from driftmine.generate import request_log

BLOCK = 500_000  # lines, which are ten minutes of the stream
FIELDS = "--fields region,endpoint,status"
CASES = {
    "itemsets, a first look": FIELDS,
    "itemsets into a store": f"{FIELDS} --top 20 --store watch.db --budget 32MB",
    "baskets by bucket": "--item endpoint --by host --bucket 1s --top 20",
    "episodes": "--event endpoint --by host --width 3 --top 20",
}


def run(bench: Bench) -> None:
    log = request_log(BLOCK, minutes=10).select("time", "region", "endpoint", "status", "host")
    block = log.with_columns(pl.col("time").dt.strftime("@@@@-%m-%dT%H:%M:%S%.3fZ")).write_ndjson()
    years = range(1980, 2020 if bench.full else 1988)  # the same ten minutes in each
    paths = [bench.scratch / f"{year}.jsonl" for year in years]
    for year, path in zip(years, paths, strict=True):
        path.write_text(block.replace("@@@@", str(year)))
    parsing = best_of(lambda: pl.read_ndjson(io.BytesIO(block.encode())))[0]
    header = (
        "case",
        "lines a second",
        "a CPU second",
        "peak MB by half way",
        "peak MB in all",
        "reports",
    )
    rows = (_watch(name, paths, bench.scratch) for name in CASES)
    title = f"watch, {BLOCK * len(paths):,} lines, a report each {BLOCK // 2:,}"
    show(f"{title} (Polars alone parses {BLOCK / parsing:,.0f} a second)", header, rows)


def _watch(name: str, paths: list[Path], folder: Path) -> tuple[object, ...]:
    options = f"watch - --time time --every 5m {CASES[name]}".split()
    command, results = [sys.executable, "-m", "driftmine", *options], folder / "reports.jsonl"
    peaks, started, used = [], time.perf_counter(), _children_cpu()
    with (
        results.open("w") as out,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, cwd=folder) as process,
    ):
        for path in paths:
            subprocess.run(["cat", path], stdout=process.stdin, check=True)
            peaks.append(memory_mb("VmHWM", process.pid))
    seconds, lines = time.perf_counter() - started, BLOCK * len(paths)
    totals = [json.loads(line)["total"] for line in results.read_text().splitlines()]
    assert process.returncode == 0
    assert sum(totals) == lines or FIELDS not in CASES[name]
    rates = lines / seconds, lines / (_children_cpu() - used)
    return name, *rates, peaks[len(peaks) // 2 - 1], peaks[-1], len(totals)


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system
