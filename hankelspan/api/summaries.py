"""Describe runs and models in plain values, as `--json` prints them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hankelspan.learners.base import Learner, Training
    from hankelspan.learners.tagger.trained import TrainedTagger
    from hankelspan.models.candidates import Candidate
    from hankelspan.models.learned import Learned
    from hankelspan.models.timing.model import Timing
    from hankelspan.pipeline.results import Outcome
    from hankelspan.storage.modelfile import SavedModel


def summarize_run(outcome: Outcome, spell: Callable[[str], str]) -> dict[str, Any]:
    """Return a finished run's `--json` summary: its basis or model, corpus, tasks and notes.

    `spell` rewrites the options that a note names as flags or as Python parameters.
    """
    run, summary = outcome.run, dict[str, Any]()
    if outcome.basis:
        summary |= asdict(outcome.basis) | {"minimal": outcome.basis.minimal}
    if outcome.model:
        summary["model"] = {"path": outcome.output, **summarize_model(outcome.model)}
    summary |= {"tasks_run": run.tasks_run, "tasks_reused": run.tasks_reused, **asdict(run)}
    return summary | {"notes": [spell(note) for note in run.notes]}


def summarize_model(saved: SavedModel) -> dict[str, Any]:
    """Return a summary of any kind of trained model, with its data format and held-out score."""
    if saved.learned:
        summary = _summarize_sequence_model(saved.learned)
    elif saved.trained:
        summary = _summarize_tagger(saved.trained)
    else:
        assert saved.solver and saved.training
        summary = _summarize_learner(saved.solver, saved.training)
    held_out = saved.assessment and asdict(saved.assessment)
    return summary | {"format": saved.reading.format, "held_out": held_out}


def _summarize_sequence_model(learned: Learned) -> dict[str, Any]:
    """Describe what `learn` chose, and every candidate that it tried."""
    return {
        **_summarize_candidate(learned.chosen),
        "statistic": learned.statistic,
        "sequences": learned.sequences,
        "symbols": learned.symbols,
        "candidates": [_summarize_candidate(candidate) for candidate in learned.candidates],
        "timing": learned.timing and _summarize_timing(learned.timing),
    }


def _summarize_timing(timing: Timing) -> dict[str, Any]:
    """Summarise an event log model's forecasts of remaining time, as a dict.

    `cases` counts the training cases. `held_out` has the mean absolute error on the latest cases,
    and `coverage` the share of their remaining times that fell in the predicted interval.
    """
    held_out = timing.assessment and asdict(timing.assessment)
    return {"cases": timing.cases, "held_out": held_out, "coverage": timing.coverage}


def _summarize_candidate(candidate: Candidate) -> dict[str, Any]:
    """Return the kind, length, states and held-out bits of one model that `learn` tried."""
    return {
        "kind": candidate.kind,
        "max_length": candidate.max_length,
        "states": candidate.states,
        "held_out_bits": candidate.bits,
    }


def _summarize_tagger(trained: TrainedTagger) -> dict[str, Any]:
    """Describe a tagger, and the settings that its training tried."""
    return {
        "kind": "tagger",
        "method": trained.method,
        "inputs": len(trained.lexicon.inputs),
        "tags": trained.lexicon.tags,
        "states": len(trained.operators.initial) if trained.operators else None,
        "chosen": trained.chosen and asdict(trained.chosen),
        "candidates": [asdict(setting) for setting in trained.tried],
    }


def _summarize_learner(learner: Learner, training: Training) -> dict[str, Any]:
    """Describe a trained learner, and the settings that were scored on held-out data."""
    scored = [setting for setting in training.tried if setting.score is not None]
    return {
        "kind": learner.kind,
        "examples": training.sizes.examples,
        "training_symbols": training.sizes.symbols,
        "candidates": [{"name": each.name, "held_out_score": each.score} for each in scored],
        **learner.describe(),
    }
