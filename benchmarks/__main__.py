"""Time driftmine beside its peers in one run, check that the answers agree, and print ratios."""

import argparse
import pkgutil
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks import suites
from benchmarks.harness import Bench


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suite", nargs="*", help=f"any of {', '.join(known)}; by default all")
    parser.add_argument("--data", type=Path, help="a folder of real data, in place of generated")
    parser.add_argument("--full", action="store_true", help="add the cases that take minutes")
    asked = parser.parse_args()
    if unknown := set(asked.suite) - set(known):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    for name in asked.suite or known:
        suite = import_module(f"{suites.__name__}.{name}")
        print(f"\n## {suite.__doc__.splitlines()[0]}")
        with tempfile.TemporaryDirectory() as scratch:
            suite.run(Bench(asked.data, asked.full, Path(scratch)))


if __name__ == "__main__":
    main()
