"""python scoring_speed.py MODEL FILE: the seconds that a loaded model takes to score a file.

It runs under any release, and gives the best of four tries.
"""

import sys
import timeit
from typing import Any

import hankelspan

if __name__ == "__main__":
    model: Any = hankelspan.load(sys.argv[1])
    print(min(timeit.repeat(lambda: model.score(sys.argv[2]), number=1, repeat=4)))
