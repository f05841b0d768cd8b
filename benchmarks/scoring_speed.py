"""python scoring_speed.py MODEL FILE: the seconds that a loaded model takes to score a file.

It runs under any release.
"""

import sys
import time
from typing import Any

import hankelspan

if __name__ == "__main__":
    model: Any = hankelspan.load(sys.argv[1])
    model.score(["the kernels load"])
    began = time.perf_counter()
    model.score(sys.argv[2])
    print(time.perf_counter() - began)
