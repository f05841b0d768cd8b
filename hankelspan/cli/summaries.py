"""Turn the JSON descriptions of runs and models into text."""

from typing import Any

from hankelspan.cli.tables import Rows, aligned, counted, figure_rows
from hankelspan.jobs import LEARNERS
from hankelspan.limits import format_bytes
from hankelspan.text import cell, duration, label

Summary = dict[str, Any]

_EVIDENCE = {
    "proved": "exact, proved",
    "two primes": "exact, confirmed modulo two primes",
    "floating point": "an estimate, in floating point",
    "randomised": "by randomised compression",
}
_KINDS = {"refined": "refined automaton", "hmm": "hidden Markov model", "ngram": "n-gram"}
_MEASURES = {
    "bits_per_symbol": ("bits a symbol", ".4f"),
    "accuracy": ("accuracy", ".2%"),
    "symbol_accuracy": ("accuracy by symbol", ".2%"),
    "word_error_rate": ("word error rate", ".2%"),
    "false_alarm_rate": ("false alarm rate", ".2%"),
    "r2": ("R²", ".4f"),
}
_COMMON_KEYS = "path", "kind", "format", "examples", "training_symbols", "candidates", "held_out"
_SHOWN_SYMBOLS = 40  # of an alphabet
_SHOWN_LINES = 40  # of a text that describes a learner


def run_text(summary: Summary, output: str | None) -> str:
    """Describe a run: what was read, the model, the basis, the tasks, and the file it wrote."""
    rows = _corpus_rows(summary["corpus"])
    if "model" not in summary:
        rows += _basis_rows(summary) if "rank" in summary else []  # `hankel_matrix` has no basis
    else:
        rows += _model_rows(summary["model"])
        if summary.get("factored"):
            block = "{:,} × {:,}".format(*summary["factored"])
            rows += [*_basis_rows(summary), ["Factored", f"a block of {block}"]]
    seconds = sum(stage["seconds"] for stage in summary["stages"])
    tasks = f"{summary['tasks_run']:,} run, {summary['tasks_reused']:,} reused"
    rows.append(["Tasks", f"{tasks}, in {seconds:.1f} s"])
    if output:
        rows.append(["Wrote", output])
    return aligned(rows)


def plan_text(plan: Summary) -> str:
    """Describe a dry run's estimates, followed by any job script."""
    stages = ", ".join(f"{stage} {count:,}" for stage, count in plan["tasks"].items())
    rows = [
        ["Tasks", f"{sum(plan['tasks'].values()):,} up to the basis: {stages}"],
        ["Non-zeros", f"up to about {plan['nonzeros']:,}"],
        ["Memory", f"about {format_bytes(plan['memory_bytes'])} a task, and more for a hard core"],
        ["Disk", f"about {format_bytes(plan['disk_bytes'])}"],
    ]
    return aligned(rows) + (f"\n{plan['job_script']}" if plan["job_script"] else "")


def model_text(model: Summary) -> str:
    """Describe a model or an imported automaton, as `inspect` returns it."""
    if "total" in model and model["kind"] == "imported":
        return aligned([_alphabet_row(model["alphabet"]), *_automaton_rows(model)])
    rows = []
    if "singular_values" in model:
        if model["sequences"]:
            sizes = counted(model["sequences"], "sequence"), counted(model["symbols"], "symbol")
            rows.append(["Corpus", f"{', '.join(sizes)}, read as {model['format']}"])
        rows.append(_alphabet_row(model["alphabet"]))
    return aligned(rows + _model_rows(model))


def _corpus_rows(corpus: Summary) -> Rows:
    """Describe what was read: sizes, columns, skipped rows and the first sequence."""
    read = (
        f"{counted(corpus['files'], 'file')} as {corpus['format']} ({corpus['encoding']}): "
        f"{counted(corpus['sequences'], 'sequence')}, {counted(corpus['symbols'], 'symbol')}, "
        f"{corpus['alphabet']:,} distinct"
    )
    if corpus["padded_lines"]:
        read += f"; trailing white space on {counted(corpus['padded_lines'], 'line')}"
    skipped = corpus["skipped"]
    if corpus["blank_lines"]:
        skipped = [counted(corpus["blank_lines"], "blank line"), *skipped]
    rows = [
        ["Read", read],
        ["Columns", ", ".join(f"{role}: {name}" for role, name in corpus["columns"].items())],
        ["Skipped", "; ".join(skipped)],
        ["First", _first_sequence(corpus["first"], corpus["first_label"])],
    ]
    return [row for row in rows if row[1]]


def _first_sequence(symbols: list[str], target: Any) -> str:
    """Format the corpus's first sequence and any label `target` as one shortened line.

    The symbols are spaced apart, so that a wrong split is visible.
    """
    shown = [label(symbol.replace("\t", "/") if len(symbol) > 1 else symbol) for symbol in symbols]
    text = " ".join(f'"{symbol}"' if " " in symbol else symbol for symbol in shown)
    if len(text) > 70:
        text = text[:69] + "…"
    if target is None:
        return text
    spelled = " ".join(target) if isinstance(target, list) else str(target)
    return f"{text} → {cell(spelled)[:40]}"


def _basis_rows(basis: Summary) -> Rows:
    """Describe the Hankel matrix, its rank and the chosen basis."""
    limit = f" up to length {basis['max_length']}" if basis["max_length"] else ""
    size = f"{basis['rows']:,} × {basis['columns']:,}, {basis['nonzeros']:,} non-zeros"
    rank, block_rank = basis["rank"], basis["block_rank"]
    if block_rank == rank:
        quality = "minimal" if basis["minimal"] else "spanning, not minimal"
    else:
        quality = "block rank unknown" if block_rank is None else f"block rank {block_rank:,}"
    sides = f"{counted(basis['prefixes'], 'prefix')} × {counted(basis['suffixes'], 'suffix')}"
    return [
        ["Matrix", f"{basis['statistic']}{limit}: {size}"],
        ["Rank", "not computed" if rank is None else f"{rank:,} ({_EVIDENCE[basis['evidence']]})"],
        ["Basis", f"{sides} ({quality})"],
    ]


def _model_rows(model: Summary) -> Rows:
    """Describe a model of any job: what it is, how good it is, and then its details."""
    if model["kind"] in LEARNERS:
        heading, *details = _learner_rows(model)
    elif model["kind"] == "tagger":
        heading, *details = _tagger_rows(model)
    else:
        heading, *details = _sequence_model_rows(model)
    return [heading, *_held_out_rows(model["held_out"]), *details]


def _held_out_rows(held_out: Summary | None) -> Rows:
    """Return rows for a model's held-out score and its baseline's; none without held-out data."""
    if held_out is None:
        return []
    name, style = _MEASURES.get(held_out["measure"], (held_out["measure"], ".4g"))
    figure = f"{name} {held_out['model']:{style}} ± {held_out['standard_error']:{style}}"
    return [
        ["Held out", f"{figure}, on {counted(held_out['sequences'], 'sequence')}"],
        ["Baseline", f"{name} {held_out['baseline']:{style}}, by {held_out['baseline_name']}"],
    ]


def _candidate_text(candidate: Summary) -> str:
    """Name a candidate of `learn` by its kind, length and states."""
    kind = _KINDS.get(candidate["kind"], candidate["kind"])
    return f"{kind}, length {candidate['max_length']}, {counted(candidate['states'], 'state')}"


def _sequence_model_rows(model: Summary) -> Rows:
    """Describe the model that `learn` chose, and the best candidate of each kind and length."""
    rows = [["Model", _candidate_text(model)], *_timing_rows(model["timing"])]
    scored = [each for each in model["candidates"] if each["held_out_bits"] is not None]
    if scored:
        rows.append(["Tried", f"{len(scored):,}; the best of each design, in bits a known symbol:"])
    best: dict[tuple[str, int], Summary] = {}
    for candidate in sorted(scored, key=lambda each: each["held_out_bits"]):
        best.setdefault((candidate["kind"], candidate["max_length"]), candidate)
    return rows + [["", f"  {c['held_out_bits']:.4f}  {_candidate_text(c)}"] for c in best.values()]


def _timing_rows(timing: Summary | None) -> Rows:
    """Show a model's error in remaining time beside the baseline's, if it has learnt durations."""
    if timing is None:
        return []
    rows = [["Durations", f"from {counted(timing['cases'], 'case')}"]]
    if held_out := timing["held_out"]:
        own, plain = duration(held_out["model"]), duration(held_out["baseline"])
        rows[0][1] += f"; on the latest {held_out['sequences']:,}, held out:"
        rows.append(["", f"  remaining time is off by {own} on average, and by the median {plain}"])
        rows.append(["", f"  the 80% interval holds {timing['coverage']:.0%}"])
    return rows


def _tagger_rows(tagger: Summary) -> Rows:
    """Describe a tagger, and each penalty weight that was tried."""
    sizes = f"{counted(tagger['inputs'], 'input')}, {counted(len(tagger['tags']), 'tag')}"
    if tagger["states"] is not None:
        sizes += f", {counted(tagger['states'], 'state')}"
    rows = [["Tagger", f"{tagger['method']}, {sizes}"]]
    for setting in tagger["candidates"]:
        chosen = setting == tagger["chosen"] and tagger["method"] != "hmm"
        score = "" if setting["accuracy"] is None else f": {setting['accuracy']:.2%} held out"
        rows.append(["Chosen" if chosen else "", f"tau {setting['tau']:g}{score}"])
    return rows


def _learner_rows(model: Summary) -> Rows:
    """Return table rows for a learner: its training size, then the values from its `describe`."""
    hidden = {*_COMMON_KEYS}
    if model["held_out"]:  # which has rows of its own
        hidden.add(f"held_out_{model['held_out']['measure']}")
    figures = figure_rows({key: value for key, value in model.items() if key not in hidden})
    sizes = f"{counted(model['examples'], 'example')}, {model['training_symbols']:,} symbols"
    heading = [
        model["kind"].capitalize(),
        f"trained on {sizes}" if model["examples"] else "imported",
    ]
    return [heading, *(row for name, value in figures for row in _line_rows(f"  {name}", value))]


def _line_rows(name: str, text: str) -> Rows:
    """Show the first lines of a text in a row each, with its name beside the first."""
    first, *rest = text.split("\n")
    if len(rest) >= _SHOWN_LINES:
        rest[_SHOWN_LINES - 1 :] = [f"… ({len(rest) + 1:,} in all)"]
    return [[name, first], *(["", line] for line in rest)]


def _alphabet_row(alphabet: list[str]) -> list[str]:
    """Show an alphabet's size and its first symbols."""
    shown = " ".join(map(label, alphabet[:_SHOWN_SYMBOLS]))
    more = " …" if len(alphabet) > _SHOWN_SYMBOLS else ""
    return ["Alphabet", f"{len(alphabet):,}: {shown}{more}"]


def _automaton_rows(automaton: Summary) -> Rows:
    """Describe another tool's automaton: its states, and the sum of its weights."""
    total = automaton["total"]
    weights = "have no finite sum" if total is None else f"sum to {total:.7g}"
    if automaton["negative_entries"]:
        weights += "; some entries are negative"
    states = counted(automaton["states"], "state")
    return [["Model", f"imported automaton, {states}"], ["Weights", weights]]
