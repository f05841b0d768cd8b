"""Run in scikit-splearn's own environment: splearn_fit.py TRAIN TEST LENGTH STATES."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from splearn import Spectral
from splearn.datasets.base import load_data_sample


def main() -> None:
    train, test = (Path(name).read_text("utf-8").split("\n")[:-1] for name in sys.argv[1:3])
    length, states = map(int, sys.argv[3:])
    codes = {symbol: code for code, symbol in enumerate(sorted(set("".join(train))))}
    file = Path(sys.argv[1]).with_suffix(".spice")
    rows = (" ".join(map(str, [len(line), *map(codes.get, line)])) for line in train)
    file.write_text("\n".join([f"{len(train)} {len(codes)}", *rows]) + "\n")
    sample = load_data_sample(str(file)).data
    learner = Spectral(
        rank=states, lrows=length, lcolumns=length, version="factor", mode_quiet=True
    )
    began = time.perf_counter()
    learner.fit(sample)
    seconds = time.perf_counter() - began
    strings = learner.automaton
    prefixes = strings.transformation("classic", "prefix")
    readout = np.vstack([np.array(strings.transitions) @ prefixes.final, strings.final])
    wrong = 0
    for line in test:
        state = strings.initial
        for symbol in [*map(codes.get, line), len(codes)]:
            weights = readout @ state
            wrong += int((weights * np.sign(weights.sum())).argmax() != symbol)
            if symbol is not None and symbol < len(codes):
                state = state @ strings.transitions[symbol]
                state = state / max(np.linalg.norm(state), 1e-300)
    print(json.dumps({"seconds": seconds, "error": wrong / sum(len(line) + 1 for line in test)}))


if __name__ == "__main__":
    main()
