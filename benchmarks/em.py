"""The slides' experiment: next-tag error against states, for the spectral method and for EM."""

from functools import partial
from time import process_time

import numpy as np
from threadpoolctl import threadpool_limits

import hankelspan
from benchmarks.bench import Bench, figure, table
from benchmarks.measure import timed
from benchmarks.peers import read
from hankelspan.sequences.corpus import Corpus

_MOST_ITERATIONS = 1000


def _fit_em(corpus: Corpus, states: int, most: int) -> tuple[float, int, hankelspan.Automaton]:
    """CPU seconds, iterations, and the probabilities of prefixes. The last symbol is the end."""
    from hmmlearn.hmm import CategoricalHMM

    emitted = ((corpus.text[1:] - 1) % (corpus.symbols + 1))[:, None]
    hmm = CategoricalHMM(states, n_iter=most, random_state=0, implementation="scaling")
    seconds, _ = timed(partial(hmm.fit, emitted, corpus.lengths + 1), clock=process_time)
    automaton = hankelspan.Automaton.from_hmm(hmm.startprob_, hmm.transmat_, hmm.emissionprob_)
    return seconds, hmm.monitor_.iter, automaton


def _error(automaton: hankelspan.Automaton, test: Corpus) -> float:
    operators = np.array(list(automaton.transitions.values()))
    readout, wrong = operators @ automaton.final, 0
    for sequence in (own[1:] for own in np.split(test.text, test.bounds[1:])[:-1]):
        state = automaton.initial
        for symbol in [*sequence - 1, len(operators) - 1]:
            wrong += (readout @ state).argmax() != symbol
            state = state @ operators[symbol]
            state = state / (state @ automaton.final)
    return wrong / (len(test.text) - 1)


def against_em(bench: Bench) -> str:
    train, test, counts = bench.tags(), bench.tags("test"), bench.pick((5, 10, 20), (3,))
    learn = partial(hankelspan.learn, train, format="tokens", kind="automaton", max_length=5)
    sentences = [line.split() for line in test.read_text().splitlines()]
    corpus, rows, errors = read(train, "tokens"), [], []
    for states in counts:
        with threadpool_limits(1):
            seconds, model = timed(partial(learn, states=states), 3, process_time)
            theirs, iterations, hmm = _fit_em(corpus, states, bench.pick(_MOST_ITERATIONS, 2))
        ours = model.evaluate(test)
        errors.append([ours.error_rate, _error(hmm, Corpus.encode(sentences, model.alphabet))])
        times = f"{seconds:.2f}", f"{theirs:.0f}", iterations, f"{theirs / seconds:.0f}"
        rows.append([states, *(f"{error:.1%}" for error in errors[-1]), *times])
    picture, bigram = figure(), ours.baselines["bigram"].error_rate
    picture.axes[0].plot(counts, 100 * np.array(errors), "o-", label=["spectral", "EM (hmmlearn)"])
    picture.axes[0].axhline(100 * bigram, color="grey", linestyle="--", label="bigram")
    picture.axes[0].set(xlabel="states", ylabel="next-symbol error, %", xticks=counts)
    header = "states", "error", "EM's", "CPU seconds", "EM's", "EM's iterations", "speed-up"
    shown = bench.picture("em", picture, "Next-symbol error against states")
    return f"{shown}\n\n{table(header, rows)}\n\nThe bigram's error is {bigram:.1%}."
