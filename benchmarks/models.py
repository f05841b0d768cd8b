"""Models of text and of tags, beside n-grams, EM and scikit-splearn."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import hankelspan
from benchmarks.bench import Bench, figure, table
from benchmarks.measure import command, timed
from benchmarks.peers import read
from hankelspan.counting.corpus import Corpus

_SPLEARN = ("scikit-splearn==1.2.1", "numpy==1.26.4", "scipy==1.13.1", "scikit-learn==1.5.2")


def text(bench: Bench) -> str:
    train, validation, test = map(bench.war_and_peace, ("train", "validation", "test"))
    path, rows = bench.scratch / "model", []
    for flags in bench.pick(("", "--kind window -T 7 --states 1000"), ("-T 3 --cluster none",)):
        held = ("--validation", validation) if flags else ()
        run = command("learn", train, "--model", path, "--overwrite", *flags.split(), *held)
        found, chosen = command("evaluate", path, test).result, run.result["model"]
        name = f"{chosen['kind']}, length {chosen['max_length']}, {chosen['states']:,} states"
        scores = f"{found['bits_per_symbol']:.3f}", f"{found['error_rate']:.1%}"
        rows.append([f"`{flags}`" if flags else "none", name, *scores])
    trigram = found["baselines"]["trigram"]
    scores = f"{trigram['bits_per_symbol']:.3f}", f"{trigram['error_rate']:.1%}"
    rows.append(["", "trigram", *scores])
    return table(["flags", "model", "bits a symbol", "error"], rows)


def _error(automaton: hankelspan.Automaton, test: Corpus) -> float:
    """Next-symbol error of an automaton of prefix weights, whose last symbol is the end."""
    operators = np.array(list(automaton.transitions.values()))
    readout, wrong = operators @ automaton.final, 0
    for sequence in test.sequences():
        state = automaton.initial
        for symbol in [*sequence - 1, len(operators) - 1]:
            wrong += (readout @ state).argmax() != symbol
            state = state @ operators[symbol]
            state = state / (state @ automaton.final)
    return wrong / (len(test.text) - 1)


@threadpool_limits.wrap(limits=1)  # type: ignore[untyped-decorator]
def against_em(bench: Bench) -> str:
    from hmmlearn.hmm import CategoricalHMM

    train, test = bench.tags(), bench.tags("test")
    corpus, rows, errors = read(train, "tokens"), [], []
    emitted = ((corpus.text[1:] - 1) % (corpus.symbols + 1))[:, None]
    counts = bench.pick((5, 10, 20), (3,))
    for states in counts:
        seconds, model = timed(
            partial(
                hankelspan.learn,
                train,
                format="tokens",
                kind="automaton",
                max_length=5,
                states=states,
            ),
            repeats=3,
            clock=process_time,
        )
        ours = model.evaluate(test)
        hmm = CategoricalHMM(
            states,
            n_iter=bench.pick(2000, 2),
            tol=1e-5 * len(emitted),
            random_state=0,
            implementation="scaling",
        )
        em_seconds, _ = timed(lambda: hmm.fit(emitted, corpus.lengths + 1), clock=process_time)  # noqa: B023
        automaton = hankelspan.Automaton.from_hmm(hmm.startprob_, hmm.transmat_, hmm.emissionprob_)
        sentences = [line.split() for line in test.read_text().splitlines()]
        errors.append(
            [ours.error_rate, _error(automaton, Corpus.encode(sentences, model.alphabet))]
        )
        times = (
            f"{seconds:.2f}",
            f"{em_seconds:.0f}",
            hmm.monitor_.iter,
            f"{em_seconds / seconds:.0f}",
        )
        rows.append([states, *(f"{error:.1%}" for error in errors[-1]), *times])
    picture, bigram = figure(), ours.baselines["bigram"].error_rate
    picture.axes[0].plot(counts, 100 * np.array(errors), "o-", label=["spectral", "EM (hmmlearn)"])
    picture.axes[0].axhline(100 * bigram, color="grey", linestyle="--", label="bigram")
    picture.axes[0].set(xlabel="states", ylabel="next-symbol error, %")
    header = [
        "states",
        "spectral error",
        "EM error",
        "CPU seconds",
        "EM's",
        "EM iterations",
        "speed-up",
    ]
    shown = bench.picture("em", picture, "Next-symbol error against states")
    return f"{shown}\n\n{table(header, rows)}\n\nThe bigram's error is {bigram:.1%}."


def against_splearn(bench: Bench) -> str:
    """scikit-splearn needs NumPy 1, so uv runs it in an environment of its own."""
    train, test, states = (
        bench.war_and_peace("train"),
        bench.war_and_peace("test"),
        bench.pick(100, 5),
    )
    length = bench.pick(3, 1)
    held = bench.write("held.txt", bench.war_and_peace("validation").read_text().split("\n")[:500])
    designs: dict[str, dict[str, Any]] = {
        "`window`": {"kind": "window", "max_length": length + 1, "validation": held},
        "`automaton`": {"kind": "automaton", "max_length": 2 * length + 1},
    }
    needs = [word for package in _SPLEARN for word in ("--with", package)]
    script = Path(__file__).with_name("splearn_fit.py")
    run = [
        sys.executable,
        "-m",
        "uv",
        "run",
        "-q",
        "--isolated",
        "--no-project",
        "--python",
        "3.11",
        *needs,
    ]
    arguments = map(str, (script, train, test, length, states))
    theirs = json.loads(
        subprocess.run(
            [*run, "python", "-P", *arguments], stdout=subprocess.PIPE, check=True
        ).stdout
    )
    rows = [["scikit-splearn 1.2.1", f"{theirs['seconds']:.1f}", "", f"{theirs['error']:.1%}"]]
    for name, options in designs.items():
        seconds, model = timed(partial(hankelspan.learn, train, states=states, **options), 3)
        error = model.evaluate(test, baselines=False).error_rate
        rows.append([name, f"{seconds:.1f}", f"{theirs['seconds'] / seconds:.1f}", f"{error:.1%}"])
    return table(["", "seconds to fit", "speed-up", "next-symbol error"], rows)
