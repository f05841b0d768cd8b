"""Neural language models of symbols 0, 1, …, as functions to distil. The end is one more symbol."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Sequences = list[list[int]]


@dataclass(frozen=True)
class Recurrence:
    """`step(symbols, state)` gives rows of log-probabilities and the next state, a list of arrays
    with a row for each sequence. The end symbol also starts a sequence, from the state None."""

    end: int
    step: Callable

    def __call__(self, sequences: Sequences) -> np.ndarray:
        return np.exp(self.logs(sequences))

    def logs(self, sequences: Sequences) -> np.ndarray:
        order = np.argsort([-len(sequence) for sequence in sequences])
        rows = np.full((len(order), len(sequences[order[0]]) + 2), -1)
        for row, number in zip(rows, order, strict=True):
            row[: len(sequences[number]) + 2] = [self.end, *sequences[number], self.end]
        totals, state = np.zeros(len(rows)), None
        for place in range(1, rows.shape[1]):
            alive = int((rows[:, place] >= 0).sum())
            logs, state = self.step(rows[:alive, place - 1], state and [s[:alive] for s in state])
            totals[order[:alive]] += logs[np.arange(alive), rows[:alive, place]]
        return totals

    def sample(self, count: int, generator: np.random.Generator) -> Sequences:
        columns, state, ended = [np.full(count, self.end)], None, np.zeros(count, bool)
        while not ended.all():
            logs, state = self.step(columns[-1], state)
            columns.append((logs + generator.gumbel(size=logs.shape)).argmax(1))
            ended |= columns[-1] == self.end
        return [row[: row.index(self.end)] for row in np.array(columns[1:]).T.tolist()]


def lstm(sequences: Sequences, symbols: int, hidden: int = 32, seed: int = 0) -> Recurrence:
    """One layer, trained for four epochs."""
    import torch
    from torch import nn

    torch.manual_seed(seed)
    torch.set_num_threads(1)
    layers = nn.Embedding(symbols + 1, 16), nn.LSTM(16, hidden), nn.Linear(hidden, symbols + 1)
    embed, recur, read = layers
    optimiser = torch.optim.Adam(nn.ModuleList(layers).parameters(), 0.01)
    rows = [torch.tensor([symbols, *sequence, symbols]) for sequence in sequences]
    for _ in range(4):
        for batch in torch.randperm(len(rows)).split(64):
            padded = nn.utils.rnn.pad_sequence([rows[i] for i in batch], padding_value=-100)
            scores = read(recur(embed(padded[:-1].clamp(0)))[0])
            optimiser.zero_grad()
            nn.functional.cross_entropy(scores.flatten(0, 1), padded[1:].flatten()).backward()
            optimiser.step()

    @torch.no_grad()
    def step(last: np.ndarray, state: list | None) -> tuple[np.ndarray, list]:
        output, after = recur(embed(torch.tensor(last))[None], state and [s[None] for s in state])
        return read(output[0]).log_softmax(1).numpy(), [part[0] for part in after]

    return Recurrence(symbols, step)


def untrained(symbols: int, hidden: int = 8) -> Recurrence:
    """A random recurrent network, which needs no PyTorch."""
    generator = np.random.default_rng(0)
    embed, read = generator.normal(size=(2, symbols + 1, hidden))
    recur = generator.normal(0, 0.5 / hidden**0.5, (hidden, hidden))

    def step(last: np.ndarray, state: list | None) -> tuple[np.ndarray, list]:
        after = np.tanh(embed[last] + (state[0] @ recur if state else 0))
        scores = 0.5 * after @ read.T
        return scores - np.logaddexp.reduce(scores, 1, keepdims=True), [after]

    return Recurrence(symbols, step)
