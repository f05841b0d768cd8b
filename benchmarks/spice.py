"""SPiCe, with default settings."""

from pathlib import Path

from benchmarks.bench import Bench, table
from benchmarks.contests import _learn, _published

SPICE_WINNER = 4.148  # published: its scores on these six problems, summed


def spice(bench: Bench) -> str:
    folder, rows, scores = bench.data / "spice", [], []
    peers = "trigram", "spectral", "lstm", "mlp"
    for known in _published(folder)[bench.pick(slice(None), slice(1, 2))]:
        stem = folder / f"{known['problem']}.spice"
        model, chosen = _learn(bench, Path(f"{stem}.train"))
        result = model.evaluate(
            f"{stem}.prefix.public", targets=f"{stem}.target.public", baselines=False
        )
        scores.append([*(float(known[peer]) for peer in peers), result.ndcg5 or 0])
        rows.append([known["problem"], *(f"{score:.3f}" for score in scores[-1]), chosen])
    rows.append(["**sum**", *(f"{sum(column):.3f}" for column in zip(*scores, strict=True)), ""])
    header = ["problem", "trigram", "spectral", "LSTM", "MLP", "hankelspan"]
    winner = f"The competition's winner has a published sum of {SPICE_WINNER} on the six problems."
    return f"{table([*header, 'kind, length, states'], rows)}\n\n{winner}"
