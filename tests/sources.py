"""Generated data whose truth is known."""

import numpy as np

LETTERS = "abcdefghijklmnopqrstuvwxyz"


def random_words(generator, count, shortest=7, longest=15, letters=LETTERS):
    lengths = generator.integers(shortest, longest + 1, count)
    return ["".join(generator.choice(list(letters), length)) for length in lengths]


def markov_words(generator, count, length=20, symbols=5):
    """From one fixed second-order chain."""
    moves = np.random.default_rng(0).dirichlet([0.5] * symbols, (symbols, symbols)).cumsum(axis=2)
    rows = np.zeros((count, length + 2), int)
    for place in range(length):
        ceilings = moves[rows[:, place], rows[:, place + 1]]
        rows[:, place + 2] = (generator.random((count, 1)) > ceilings[:, :-1]).sum(axis=1)
    return [list(map(str, row[2:])) for row in rows.tolist()]
