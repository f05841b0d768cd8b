"""Every stage of work, in the order of a run.

A task is named by its stage, that stage's version, and those of its arguments' fields that are not
at their default. So a new field with a default renames nothing. Any other change to what a stage
takes, means or stores needs a higher version here; `tests/formats/` pins the rest.
"""

from typing import NamedTuple


class Stage(NamedTuple):
    """`clean` drops the checkpoints of an `intermediate` stage."""

    version: int = 1
    intermediate: bool = False


_KEPT, _INTERMEDIATE = Stage(), Stage(intermediate=True)

STAGES = {
    "unpack": _KEPT,
    "layout": _KEPT,
    "rows": _INTERMEDIATE,
    "cases": _INTERMEDIATE,
    "read": Stage(2),
    "draw": _KEPT,
    "split": Stage(2),
    "alphabet": _KEPT,
    "census": _INTERMEDIATE,
    "vocabulary": _KEPT,
    "restrict": _KEPT,
    "survey": _KEPT,
    "tally": _INTERMEDIATE,
    "cut": _KEPT,
    "combine": _INTERMEDIATE,
    "plan": _KEPT,
    "count": _INTERMEDIATE,
    "unite": _INTERMEDIATE,
    "settle": _INTERMEDIATE,
    "leaf": _INTERMEDIATE,
    "merge": _INTERMEDIATE,
    "sweep": _INTERMEDIATE,
    "shrink": _INTERMEDIATE,
    "pivots": _KEPT,
    "basis": _KEPT,
    "panel": _INTERMEDIATE,
    "core": _KEPT,
    "pair": _KEPT,
    "rival": _KEPT,
    "frequent": _INTERMEDIATE,
    "sides": _KEPT,
    "gather": _INTERMEDIATE,
    "blocks": _KEPT,
    "scale": _INTERMEDIATE,
    "product": _INTERMEDIATE,
    "whiten": _INTERMEDIATE,
    "factor": _KEPT,
    "trigrams": _KEPT,
    "candidate": Stage(2),
    "baseline": _KEPT,
    "evidence": Stage(2, intermediate=True),
    "gate": Stage(2),
    "partner": _KEPT,
    "grams": _INTERMEDIATE,
    "lowrank": _INTERMEDIATE,
    "blend": _INTERMEDIATE,
    "start": _KEPT,
    "chain": _KEPT,
    "mix": Stage(2),
    "refine": Stage(2),
    "polish": _KEPT,
    "model": Stage(2),
    "train": Stage(2),
    "hmm": _KEPT,
    "assess": Stage(2),
    "tagger": _KEPT,
    "examples": Stage(2),
    "trial": Stage(2),
    "solver": Stage(2),
    "query": _KEPT,
    "recheck": _INTERMEDIATE,
    "thin": _INTERMEDIATE,
    "units": _INTERMEDIATE,
    "probe": _INTERMEDIATE,
    "verdict": _INTERMEDIATE,
}


def is_intermediate(checkpoint: str) -> bool:
    return STAGES.get(checkpoint.partition("-")[0], _KEPT).intermediate
