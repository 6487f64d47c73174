"""Side-by-side timings. `python -m benchmarks [NAME...]` prints the tables in docs/performance.md."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for its scratch courses and its browser
