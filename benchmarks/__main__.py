"""python -m benchmarks [NAME...] [--small] [--docs FOLDER] [--released PYTHON] [--large FOLDER]"""

import argparse
import warnings
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.bench import Bench

BENCHMARKS = {
    "ranks": "selection:ranks",
    "selection": "selection:alone",
    "command": "selection:whole_command",
    "cold": "startup:first_run",
    "scale": "scale:scale",
    "billion": "scale:billion",
    "replay": "replay:replay",
    "growth": "growth:growth",
    "methods": "methods:time_against_length",
    "rivals": "methods:rival_ranks",
    "gamma": "methods:against_gamma",
    "pautomac": "contests:pautomac",
    "spice": "spice:spice",
    "text": "text:bits",
    "words": "words:perplexity",
    "arpa": "decoding:arpa_files",
    "steps": "decoding:step_costs",
    "experts": "experts:experts",
    "bases": "bases:bases",
    "em": "em:against_em",
    "splearn": "text:against_splearn",
    "convex": "tagging:convex",
    "factored": "tagging:factored",
    "detector": "detection:detector",
    "running": "detection:running",
    "contamination": "detection:contamination",
    "stream": "streaming:stream",
    "calibration": "calibration:calibration",
    "classifier": "classification:classifier",
    "activities": "processes:next_activity",
    "remaining": "durations:remaining_time",
    "late": "durations:late_steps",
    "drift": "durations:drift",
    "regressor": "regression:regressor",
    "transducer": "transduction:transducer",
    "grammars": "grammars:grammars",
    "distill": "distilling:distill",
    "soak": "soak:soak",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--small", action="store_true", help="a quick check on little data")
    parser.add_argument("--docs", type=Path, help="the folder of performance.md")
    parser.add_argument("--released", type=Path, help="the Python of another version, to compare")
    parser.add_argument("--large", type=Path, help="the folder of the large corpus")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore", UserWarning)
    with Bench.open(arguments.small, arguments.docs, arguments.released, arguments.large) as bench:
        for name in arguments.names or BENCHMARKS:
            section = resolve_name(f"benchmarks.{BENCHMARKS[name]}")(bench)
            print(f"## {name}\n\n{section}\n", flush=True)
            bench.publish(name, section)


if __name__ == "__main__":
    main()
