"""Run the named benchmarks: each is a module here with a `main()`."""

import argparse
import importlib
import os
import re
from pathlib import Path

# Every contender gets one thread; this must be set before NumPy loads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

NAMES = sorted(
    path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if re.search("^def main", path.read_text(), re.M)
)
parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("names", nargs="+", choices=NAMES)

if __name__ == "__main__":
    for name in parser.parse_args().names:
        importlib.import_module(f"benchmarks.{name}").main()
