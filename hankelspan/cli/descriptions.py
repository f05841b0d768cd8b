"""Models and their scores in words, and as JSON."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from hankelspan.cli.output import Rows, aligned, counted
from hankelspan.cli.solver_text import fact_rows

if TYPE_CHECKING:
    from hankelspan.api.evaluation import Evaluation
    from hankelspan.learners.base import Learner
    from hankelspan.learners.tagger.trained import TrainedTagger
    from hankelspan.learners.training import Training
    from hankelspan.models.assessment import Assessment
    from hankelspan.models.candidates import Candidate
    from hankelspan.models.learned import Learned
    from hankelspan.storage.modelfile import SavedModel

_KINDS = {"refined": "refined automaton", "hmm": "hidden Markov model", "ngram": "n-gram"}
_MEASURES = {
    "bits_per_symbol": ("bits a symbol", ".4f"),
    "accuracy": ("accuracy", ".2%"),
    "symbol_accuracy": ("accuracy by symbol", ".2%"),
    "word_error_rate": ("word error rate", ".2%"),
    "false_alarm_rate": ("false alarm rate", ".2%"),
    "r2": ("R²", ".4f"),
}


def model_rows(saved: SavedModel) -> Rows:
    """What the model is, how good it is, and then its details."""
    if saved.solver and saved.training:
        first, *rest = _solver_rows(saved.solver, saved.training)
    else:
        first, *rest = (
            _learned_rows(saved.learned) if saved.learned else _trained_rows(saved.trained)
        )
    return [first, *_assessment_rows(saved.assessment), *rest]


def _assessment_rows(found: Assessment | None) -> Rows:
    if found is None:
        return []
    name, style = _MEASURES[found.measure]
    model = f"{name} {found.model:{style}} ± {found.standard_error:{style}}"
    return [
        ["Held out", f"{model}, on {counted(found.sequences, 'sequence')}"],
        ["Baseline", f"{name} {found.baseline:{style}}, by {found.baseline_name}"],
    ]


def _candidate(candidate: Candidate) -> str:
    kind = _KINDS.get(candidate.kind, candidate.kind)
    return f"{kind}, length {candidate.max_length}, {counted(candidate.states, 'state')}"


def _learned_rows(learned: Learned) -> Rows:
    rows = [["Model", _candidate(learned.chosen)]]
    scored = [c for c in learned.candidates if c.bits is not None]
    scored.sort(key=lambda c: c.bits or 0)
    if scored:
        rows.append(["Tried", f"{len(scored):,}; the best of each design, in bits a known symbol:"])
    leaders: dict[tuple[str, int], Candidate] = {}
    for candidate in scored:
        leaders.setdefault((candidate.kind, candidate.max_length), candidate)
    return rows + [["", f"  {c.bits:.4f}  {_candidate(c)}"] for c in leaders.values()]


def _trained_rows(trained: TrainedTagger | None) -> Rows:
    assert trained is not None
    lexicon = trained.lexicon
    sizes = f"{counted(len(lexicon.inputs), 'input')}, {counted(len(lexicon.tags), 'tag')}"
    if trained.operators:
        sizes += f", {counted(len(trained.operators.initial), 'state')}"
    rows = [["Tagger", f"{trained.method}, {sizes}"]]
    for setting in trained.tried:
        score = "" if setting.accuracy is None else f": {setting.accuracy:.2%} held out"
        rows.append(
            [
                "Chosen" if setting == trained.chosen and not trained.hmm else "",
                f"tau {setting.tau:g}{score}",
            ]
        )
    return rows


def _solver_rows(solver: Learner, training: Training) -> Rows:
    sizes = f"{counted(training.sizes.examples, 'example')}, {training.sizes.symbols:,} symbols"
    repeated = ("held_out_accuracy", "held_out_r2") if solver.assessment else ()
    facts = fact_rows({k: v for k, v in solver.describe().items() if k not in repeated})
    return [[solver.kind.capitalize(), f"trained on {sizes}"], *([f"  {k}", v] for k, v in facts)]


def _candidate_json(c: Candidate) -> dict[str, Any]:
    return {"kind": c.kind, "max_length": c.max_length, "states": c.states, "held_out_bits": c.bits}


def model_json(saved: SavedModel) -> dict[str, Any]:
    return _details_json(saved) | {"held_out": saved.assessment and asdict(saved.assessment)}


def _details_json(saved: SavedModel) -> dict[str, Any]:
    if learned := saved.learned:
        return {
            **_candidate_json(learned.chosen),
            "statistic": learned.statistic,
            "format": saved.reading.format,
            "candidates": list(map(_candidate_json, learned.candidates)),
        }
    if saved.solver and (training := saved.training):
        scored = (setting for setting in training.tried if setting.score is not None)
        return {
            "kind": saved.kind,
            "format": saved.reading.format,
            "examples": training.sizes.examples,
            "candidates": [{"name": s.name, "held_out_score": s.score} for s in scored],
            **saved.solver.describe(),
        }
    assert saved.trained is not None
    trained = saved.trained
    return {
        "kind": "tagger",
        "method": trained.method,
        "tags": trained.lexicon.tags,
        "chosen": trained.chosen and asdict(trained.chosen),
        "candidates": list(map(asdict, trained.tried)),
    }


def evaluation_text(result: Evaluation) -> str:
    columns = {"bits a symbol": ("bits_per_symbol", ".4f"), "error rate": ("error_rate", ".2%")}
    if result.pautomac_score is not None:
        columns |= {"PAutomaC": ("pautomac_score", ".4f"), "excess": ("pautomac_excess", ".3%")}
    if result.ndcg5 is not None:
        columns["NDCG@5"] = ("ndcg5", ".4f")
    rows = [
        [name, *(format(getattr(found, key), style) for key, style in columns.values())]
        for name, found in {"model": result, **result.baselines}.items()
    ]
    sizes = f"{counted(result.sequences, 'sequence')}, {result.symbols:,} symbols and ends"
    table = aligned([["", *columns], *rows], right=True)
    return f"{sizes}, {result.unseen_symbols:,} unseen\n{table}"
