"""The experiments of the two papers, repeated: FIDS, and the base of recently frequent episodes.

With `--data` and `--full` this redraws the figures of docs/papers.md; otherwise they go to build/.
"""

from pathlib import Path

from benchmarks.harness import Bench
from benchmarks.suites.papers import base, fids


def run(bench: Bench) -> None:
    folder = Path("docs/images" if bench.data and bench.full else "build/papers")
    folder.mkdir(parents=True, exist_ok=True)
    fids.run(bench, folder)
    base.run(bench, folder)
    print(f"\nThe figures are in {folder}.")
