"""Declare every stage of work, in the order of a run.

A task is named by its stage, that stage's version, and those of its arguments' fields that are not
at their default. So a new field with a default renames nothing. Any other change to what a stage
takes, means or stores needs a higher version here; `tests/releases/test_schema.py` checks the
fields.
"""

from typing import NamedTuple


class StageSpec(NamedTuple):
    """A stage's version, and whether its checkpoints are `intermediate`, which `clean` drops."""

    version: int = 1
    intermediate: bool = False


_KEPT = StageSpec()
_INTERMEDIATE = StageSpec(intermediate=True)

STAGES = {
    "hash": _KEPT,
    "unpack": _KEPT,
    "layout": _KEPT,
    "rows": _INTERMEDIATE,
    "cases": _INTERMEDIATE,
    "read": StageSpec(2),
    "weigh": _KEPT,
    "copy": _KEPT,
    "draw": _KEPT,
    "split": StageSpec(2),
    "alphabet": _KEPT,
    "census": _INTERMEDIATE,
    "vocabulary": _KEPT,
    "restrict": _KEPT,
    "survey": _KEPT,
    "tally": StageSpec(2, intermediate=True),
    "reverse": _INTERMEDIATE,
    "cut": StageSpec(2),
    "combine": StageSpec(2, intermediate=True),
    "plan": _KEPT,
    "count": StageSpec(2, intermediate=True),
    "unite": _INTERMEDIATE,
    "settle": _INTERMEDIATE,
    "leaf": StageSpec(2, intermediate=True),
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
    "mark": _KEPT,
    "given": _KEPT,
    "sides": _KEPT,
    "gather": _INTERMEDIATE,
    "blocks": _KEPT,
    "scale": _INTERMEDIATE,
    "product": _INTERMEDIATE,
    "whiten": _INTERMEDIATE,
    "factor": _KEPT,
    "trigrams": _KEPT,
    "candidate": StageSpec(2),
    "baseline": _KEPT,
    "evidence": StageSpec(2, intermediate=True),
    "gate": StageSpec(3),
    "partner": _KEPT,
    "grams": _INTERMEDIATE,
    "lowrank": _INTERMEDIATE,
    "blend": _INTERMEDIATE,
    "start": _KEPT,
    "chain": _KEPT,
    "mix": StageSpec(2),
    "refine": StageSpec(2),
    "polish": _KEPT,
    "model": StageSpec(2),
    "timing": _KEPT,
    "train": StageSpec(2),
    "hmm": _KEPT,
    "assess": StageSpec(2),
    "tagger": _KEPT,
    "examples": StageSpec(2),
    "trial": StageSpec(2),
    "solver": StageSpec(2),
    "query": _KEPT,
    "recheck": _INTERMEDIATE,
    "thin": _INTERMEDIATE,
    "units": _INTERMEDIATE,
    "probe": _INTERMEDIATE,
    "verdict": _INTERMEDIATE,
}


def is_intermediate(checkpoint: str) -> bool:
    """Return whether the named checkpoint is an intermediate result, which `clean` may delete."""
    return STAGES.get(checkpoint.partition("-")[0], _KEPT).intermediate
