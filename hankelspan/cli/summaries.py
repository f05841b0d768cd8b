"""Runs and plans in words, and as JSON."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from hankelspan.cli.descriptions import model_json, model_rows
from hankelspan.cli.output import Rows, aligned, counted
from hankelspan.errors import as_flags
from hankelspan.limits import gigabytes
from hankelspan.text import cell, label

if TYPE_CHECKING:
    from hankelspan.pipeline.preview import Preview
    from hankelspan.pipeline.results import BasisSummary, CorpusSummary, Outcome

_EVIDENCE = {
    "proved": "exact, proved",
    "two primes": "exact, confirmed modulo two primes",
    "floating point": "an estimate, in floating point",
    "randomised": "by randomised compression",
}


def outcome_text(outcome: Outcome) -> str:
    rows = _corpus_rows(outcome.run.corpus)
    if outcome.model:
        rows += model_rows(outcome.model)
    if outcome.basis and not outcome.model:
        rows += _basis_rows(outcome.basis)
    elif outcome.basis and outcome.basis.factored:
        block = "{:,} × {:,}".format(*outcome.basis.factored)
        rows += [*_basis_rows(outcome.basis), ["Factored", f"a block of {block}"]]
    total, run = sum(stage.seconds for stage in outcome.run.stages), outcome.run
    rows.append(["Tasks", f"{run.tasks_run:,} run, {run.tasks_reused:,} reused, in {total:.1f} s"])
    return aligned(rows + ([["Wrote", outcome.output]] if outcome.output else []))


def outcome_json(outcome: Outcome) -> dict[str, Any]:
    run, found = outcome.run, {}
    if outcome.basis:
        found = {**asdict(outcome.basis), "minimal": outcome.basis.minimal}
    if outcome.model:
        found["model"] = {"path": outcome.output, **model_json(outcome.model)}
    found |= {"tasks_run": run.tasks_run, "tasks_reused": run.tasks_reused, **asdict(run)}
    return found | {"notes": [as_flags(note) for note in run.notes]}


def _corpus_rows(corpus: CorpusSummary) -> Rows:
    read = (
        f"{counted(corpus.files, 'file')} as {corpus.format} ({corpus.encoding}): "
        f"{counted(corpus.sequences, 'sequence')}, {counted(corpus.symbols, 'symbol')}, "
        f"{corpus.alphabet:,} distinct"
    )
    read += f"; trailing white space on {counted(corpus.padded_lines, 'line')}" * bool(
        corpus.padded_lines
    )
    columns = ", ".join(f"{role}: {cell(name)}" for role, name in corpus.columns.items())
    skipped = [counted(corpus.blank_lines, "blank line")] * bool(
        corpus.blank_lines
    ) + corpus.skipped
    rows = [
        ["Read", read],
        ["Columns", columns],
        ["Skipped", "; ".join(skipped)],
        ["First", _first(corpus)],
    ]
    return [row for row in rows if row[1]]


def _first(corpus: CorpusSummary) -> str:
    """The symbols stand apart, so that a wrong split shows."""
    symbols = [
        label(symbol.replace("\t", "/") if len(symbol) > 1 else symbol) for symbol in corpus.first
    ]
    symbols = [f'"{symbol}"' if " " in symbol else symbol for symbol in symbols]
    text, own = " ".join(symbols), corpus.first_label
    text = text if len(text) <= 70 else text[:69] + "…"
    return (
        text
        if own is None
        else f"{text} → {cell(' '.join(own) if isinstance(own, list) else str(own))[:40]}"
    )


def _basis_rows(basis: BasisSummary) -> Rows:
    limit = f" up to length {basis.max_length}" if basis.max_length else ""
    size = f"{basis.rows:,} × {basis.columns:,}, {basis.nonzeros:,} non-zeros"
    rank = "not computed"
    if basis.rank is not None:
        rank = f"{basis.rank:,} ({_EVIDENCE[str(basis.evidence)]})"
    sides = f"{counted(basis.prefixes, 'prefix')} × {counted(basis.suffixes, 'suffix')}"
    quality = "minimal" if basis.minimal else "spanning, not minimal"
    if basis.block_rank != basis.rank:
        quality = f"block rank {'unknown' if basis.block_rank is None else f'{basis.block_rank:,}'}"
    return [
        ["Matrix", f"{basis.statistic}{limit}: {size}"],
        ["Rank", rank],
        ["Basis", f"{sides} ({quality})"],
    ]


def preview_text(plan: Preview) -> str:
    stages = ", ".join(f"{stage} {count:,}" for stage, count in plan.tasks.items())
    rows = [
        ["Tasks", f"{sum(plan.tasks.values()):,} up to the basis: {stages}"],
        ["Non-zeros", f"up to about {plan.nonzeros:,}"],
        ["Memory", f"about {gigabytes(plan.memory_bytes)} a task, and more for a hard core"],
        ["Disk", f"about {gigabytes(plan.disk_bytes)}"],
    ]
    return aligned(rows) + (f"\n{plan.job_script}" if plan.job_script else "")
