"""The forward and backward passes of an automaton over a `Corpus.text`.

`string_weights` is exact for weights of any sign, but may overflow, and `log_string_weight`
cannot. `scaled_forward` and `scaled_backward` need probabilities, and work at any length. The pass
that makes next-symbol distributions of signed weights is in `filtering`.

In all of them, `matrices[a - 1]` is the (from, to) matrix of the symbol a.
"""

import numpy as np

from hankelspan.allocation import empty, zeros
from hankelspan.compiled import Array, bare_kernel, kernel, simd_kernel

_NEGLIGIBLE = np.float32(1e-7)  # `scaled_forward` skips a state that is less likely than this


@simd_kernel
def string_weights(
    text: Array, bounds: Array, initial: Array, matrices: Array, final: Array
) -> Array:
    """Return the weight that the automaton (`initial`, `matrices`, `final`) gives each sequence.

    `text` holds the sequences, delimited by zeros, and `bounds` are the positions of those zeros.
    Every symbol must have a matrix; that is not checked.
    """
    n = len(initial)
    weights = zeros(len(bounds) - 1)
    state, next_state = empty(n), empty(n)
    for sequence in range(len(weights)):
        for i in range(n):
            state[i] = initial[i]
        for position in range(bounds[sequence] + 1, bounds[sequence + 1]):
            symbol = text[position] - 1
            for i in range(n):
                for j in range(n):
                    next_state[j] = state[i] * matrices[symbol, i, j] + (
                        next_state[j] if i else 0.0
                    )
            for i in range(n):
                state[i] = next_state[i]
        for i in range(n):
            weights[sequence] += state[i] * final[i]
    return weights


@kernel
def log_string_weight(
    string: Array, initial: Array, matrices: Array, final: Array
) -> tuple[float, float]:
    """Return the sign of a string's weight, and the logarithm of its absolute value.

    The forward pass keeps a logarithm for each state. With one shared scale, a state of tiny weight
    would underflow, though it may be the only one that leads to a final weight.
    """
    signs, logs = np.sign(initial), np.log(np.abs(initial))
    next_signs, next_logs = empty(len(signs)), empty(len(logs))
    for symbol in string:
        for j in range(len(initial)):
            next_signs[j], next_logs[j] = _log_dot(signs, logs, matrices[symbol - 1, :, j])
        signs, logs, next_signs, next_logs = next_signs, next_logs, signs, logs
    return _log_dot(signs, logs, final)


@kernel
def _log_dot(signs: Array, logs: Array, weights: Array) -> tuple[float, float]:
    """Return the sign of Σ `signs` exp(`logs`) `weights`, and the log of its absolute value."""
    top, total = -np.inf, 0.0
    for i in range(len(logs)):
        if weights[i] and logs[i] > top:
            top = logs[i]
    for i in range(len(logs)):
        if weights[i] and signs[i]:
            total += signs[i] * np.exp(logs[i] - top) * weights[i]
    return np.sign(total), top + np.log(abs(total))


@bare_kernel
def scaled_forward(
    text: Array,
    initial: Array,
    matrices: Array,
    final: Array,
    rows: Array,
    log_probabilities: Array,
) -> None:
    """Run the forward algorithm, adding each sequence's log-probability to `log_probabilities`.

    Row t of `rows` becomes the distribution of the state before `text[t + 1]`. The rows are reused
    in a cycle, so two are enough for scoring. Each is scaled to sum to 1 and the scale goes into
    the logarithm, so float32 is enough at any length. An unseen symbol is skipped, and paths
    through a state less likely than `_NEGLIGIBLE` are dropped.
    """
    states = len(final)
    sequence = row = 0
    for t in range(len(text) - 1):
        if not text[t]:
            for j in range(states):
                rows[row, j] = initial[j]
        symbol = text[t + 1] - 1  # the end is -1
        next_row = row + 1 if row + 1 < len(rows) else 0
        for j in range(states):
            rows[next_row, j] = rows[row, j] if symbol >= len(matrices) else 0
        if 0 <= symbol < len(matrices):
            for i in range(states):
                weight = rows[row, i]
                if weight > _NEGLIGIBLE:
                    for j in range(states):
                        rows[next_row, j] += weight * matrices[symbol, i, j]
        total = np.float32(0)
        for j in range(states):
            total += rows[next_row, j] if symbol >= 0 else rows[row, j] * final[j]
        for j in range(states):
            rows[next_row, j] /= total
        log_probabilities[sequence] += np.log(total)
        if symbol < 0:
            sequence += 1
        row = next_row


@bare_kernel
def scaled_backward(
    text: Array, matrices: Array, final: Array, forward: Array, rows: Array
) -> None:
    """Run the backward algorithm into `rows`. The text must have no unseen symbol.

    Row t becomes each state's probability of the rest of the sequence, from `text[t + 1]` on,
    scaled so that its dot product with `forward[t]` is 1.
    """
    states = len(final)
    for t in range(len(text) - 2, -1, -1):
        symbol = text[t + 1] - 1
        total = np.float32(0)
        for i in range(states):
            weight = final[i] if symbol < 0 else np.float32(0)
            if symbol >= 0:
                for j in range(states):
                    weight += matrices[symbol, i, j] * rows[t + 1, j]
            rows[t, i] = weight
            total += weight * forward[t, i]
        for i in range(states):
            rows[t, i] /= total
