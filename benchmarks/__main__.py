"""`python -m benchmarks [PART...]` runs us beside the peers, and prints the tables of docs/benchmarks.md."""

import argparse
from importlib import import_module

PARTS = ("serving", "protocols", "operation", "fitting", "classic", "files", "large", "quality", "drills")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "parts", nargs="*", metavar="PART", help=f"Any of {', '.join(PARTS)}; or PART.function. Default: all."
)
for name in parser.parse_args().parts or PARTS:
    part, _, function = name.partition(".")
    if part not in PARTS:
        parser.error(f"There is no part {part}.")
    module = import_module(f"benchmarks.{part}")
    for benchmark in [getattr(module, function)] if function else module.BENCHMARKS:
        benchmark()
