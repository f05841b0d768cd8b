"""Runs and models in words, and as JSON."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from hankelspan.cli.output import aligned
from hankelspan.limits import gigabytes
from hankelspan.results import BasisSummary, CorpusSummary, Evaluation, Outcome, RunSummary

if TYPE_CHECKING:
    from hankelspan.pipeline.preview import Preview
    from hankelspan.spectral.learned import Learned
    from hankelspan.spectral.search import Candidate
    from hankelspan.storage.modelfile import SavedModel
    from hankelspan.tagging.trained import Trained

Rows = list[list[str]]

_EVIDENCE = {
    "proved": "exact, proved",
    "two primes": "exact, confirmed modulo two primes",
    "floating point": "numerical, in floating point",
    "randomised": "by randomised compression",
}
_KINDS = {"refined": "refined automaton", "hmm": "hidden Markov model"}


def outcome_text(outcome: Outcome) -> str:
    rows = [["Read", _corpus(outcome.run.corpus)]]
    rows += _basis_rows(outcome.basis) if outcome.basis else []
    rows += model_rows(outcome.product) if hasattr(outcome.product, "reading") else []
    rows += _stage_rows(outcome.run)
    return aligned(rows + ([["Wrote", outcome.output]] if outcome.output else []))


def outcome_json(outcome: Outcome) -> dict[str, Any]:
    run, found = outcome.run, {}
    if outcome.basis:
        found = {**asdict(outcome.basis), "minimal": outcome.basis.minimal}
    if hasattr(outcome.product, "reading"):
        found["model"] = {"path": outcome.output, **model_json(outcome.product)}
    return {**found, "tasks_run": run.tasks_run, "tasks_reused": run.tasks_reused, **asdict(run)}


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('x') else 's'}"


def _corpus(corpus: CorpusSummary) -> str:
    return (
        f"{_count(corpus.files, 'file')} as {corpus.format} ({corpus.encoding}): "
        f"{_count(corpus.sequences, 'sequence')}, {_count(corpus.symbols, 'symbol')}, "
        f"{corpus.alphabet:,} distinct"
    )


def _basis_rows(basis: BasisSummary) -> Rows:
    limit = f" up to length {basis.max_length}" if basis.max_length else ""
    size = f"{basis.rows:,} × {basis.columns:,}, {basis.nonzeros:,} non-zeros"
    rank = (
        "not computed"
        if basis.rank is None
        else f"{basis.rank:,} ({_EVIDENCE[str(basis.evidence)]})"
    )
    quality = "minimal" if basis.minimal else "spanning, not minimal"
    if basis.block_rank != basis.rank:
        quality = f"block rank {'unknown' if basis.block_rank is None else f'{basis.block_rank:,}'}"
    return [
        ["Matrix", f"{basis.statistic}{limit}: {size}"],
        ["Rank", rank],
        [
            "Basis",
            f"{_count(basis.prefixes, 'prefix')} × {_count(basis.suffixes, 'suffix')} ({quality})",
        ],
    ]


def _stage_rows(run: RunSummary) -> Rows:
    total = sum(stage.seconds for stage in run.stages)
    stages = [f"{stage.name} {stage.seconds:.1f}" for stage in run.stages]
    lines = [", ".join(stages[i : i + 6]) for i in range(0, len(stages), 6)]
    tasks = f"{run.tasks_run:,} run, {run.tasks_reused:,} reused, in {total:.1f} s"
    return [["Tasks", tasks], *([["Seconds", ""][i > 0], line] for i, line in enumerate(lines))]


def model_rows(saved: SavedModel) -> Rows:
    return _learned_rows(saved.learned) if saved.learned else _trained_rows(saved.trained)


def _candidate(candidate: Candidate) -> str:
    kind = _KINDS.get(candidate.kind, candidate.kind)
    return f"{kind}, length {candidate.max_length}, {_count(candidate.states, 'state')}"


def _learned_rows(learned: Learned) -> Rows:
    rows = [["Model", _candidate(learned.chosen)]]
    scored = sorted(
        (c for c in learned.candidates if c.bits is not None), key=lambda c: c.bits or 0
    )
    if scored:
        rows.append(
            [
                "Held out",
                f"bits a symbol, the best of each design ({_count(len(scored), 'candidate')}):",
            ]
        )
    leaders = {(c.kind, c.max_length): c for c in reversed(scored)}.values()
    return rows + [["", f"  {c.bits:.4f}  {_candidate(c)}"] for c in scored if c in leaders]


def _trained_rows(trained: Trained | None) -> Rows:
    assert trained is not None
    lexicon = trained.lexicon
    sizes = f"{_count(len(lexicon.inputs), 'input')}, {_count(len(lexicon.tags), 'tag')}"
    rows = [["Tagger", f"{trained.method}, {sizes}"]]
    for setting in trained.tried:
        score = "" if setting.accuracy is None else f": {setting.accuracy:.2%} held out"
        rows.append(["Chosen" if setting == trained.chosen else "", f"tau {setting.tau:g}{score}"])
    return rows


def model_json(saved: SavedModel) -> dict[str, Any]:
    if learned := saved.learned:
        chosen, *tried = (
            {
                "kind": c.kind,
                "max_length": c.max_length,
                "states": c.states,
                "held_out_bits": c.bits,
            }
            for c in (learned.chosen, *learned.candidates)
        )
        return {
            **chosen,
            "statistic": learned.statistic,
            "format": saved.reading.format,
            "candidates": tried,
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
    sizes = f"{_count(result.sequences, 'sequence')}, {result.symbols:,} symbols and ends"
    return f"{sizes}, {result.unseen_symbols:,} unseen\n" + aligned(
        [["", *columns], *rows], right=True
    )


def preview_text(plan: Preview) -> str:
    stages = ", ".join(f"{stage} {count:,}" for stage, count in plan.tasks.items())
    rows = [
        ["Tasks", f"{sum(plan.tasks.values()):,} up to the basis: {stages}"],
        ["Non-zeros", f"up to about {plan.nonzeros:,}"],
        ["Memory", f"about {gigabytes(plan.memory_bytes)} a task, and more for a hard core"],
        ["Disk", f"about {gigabytes(plan.disk_bytes)}"],
    ]
    return aligned(rows) + (f"\n{plan.job_script}" if plan.job_script else "")
