"""Black boxes distilled by `distill`, beside a Hankel block of all strings up to a length."""

from collections.abc import Iterator
from itertools import product

import numpy as np

import hankelspan
from benchmarks import blackboxes
from benchmarks.bench import Bench, table
from benchmarks.blackboxes import Recurrence, Sequences
from hankelspan import Automaton
from hankelspan.automata.operators import Operators
from hankelspan.sequences.corpus import Corpus

ENOUGH = 1e-5  # excess
_RANKS = 2, 3, 5, 8, 10, 12, 13, 16, 20, 25, 30, 40, 60, 100


def distill(bench: Bench) -> str:
    return f"{_pautomac(bench)}\n\n{_neural(bench)}"


def _operators(automaton: Automaton, alphabet: list[str]) -> Operators:
    matrices = np.array([automaton.transitions[symbol] for symbol in alphabet])
    return Operators(automaton.initial, matrices, automaton.final)


def _queries(symbols: int, longest: int) -> int:
    return sum(symbols**length for length in range(longest + 1))


def _pautomac(bench: Bench) -> str:
    files = (bench.data / "pautomac").glob("*.pautomac_model.txt")
    problems = sorted(int(file.name.partition(".")[0]) for file in files)
    rows = [_problem(bench, problem) for problem in bench.pick(problems, [7])]
    rows.append(
        ["**in all**", "", "", "", "", sum(r[5] for r in rows), "", sum(r[7] for r in rows)]
    )
    rows = [
        [*row, f"{share:.2%}" if (share := row[5] / row[7]) >= 1e-4 else "under 0.01%"]
        for row in rows
    ]
    header = ["problem", "symbols", "source's states", "states", "excess", "queries"]
    return table([*header, "block's length", "block's queries", "share"], rows)


def _problem(bench: Bench, problem: int) -> list:
    stem = bench.data / "pautomac" / f"{problem}.pautomac"
    source = hankelspan.read_automaton(f"{stem}_model.txt")
    alphabet = source.alphabet
    truth = _operators(source, alphabet)
    lines = stem.with_suffix(".pautomac.test").read_text().splitlines()[1:]
    test = Corpus.encode([line.split()[1:] for line in lines], alphabet)
    found = hankelspan.distill(
        lambda batch: truth.weights(Corpus.encode(batch, alphabet)), alphabet
    )
    excess = _excess(truth, _operators(found, alphabet), test)
    length = next(n for n, block in _blocks_of(truth) if _excess(truth, block, test) < ENOUGH)
    ours = [found.states, f"{100 * excess:.1g}%" if excess > 1e-12 else "0", found.queries]
    return [
        problem,
        len(alphabet),
        source.states,
        *ours,
        length,
        _queries(len(alphabet), 2 * length + 1),
    ]


def _excess(truth: Operators, model: Operators, test: Corpus) -> float:
    p, q = truth.weights(test), model.weights(test).clip(1e-300)
    p, q = p / p.sum(), q / q.sum()
    return float(np.expm1(min(p @ np.log(p / q), 100)))


def _blocks_of(truth: Operators) -> Iterator[tuple[int, Operators]]:
    """The spectral automaton of the block of all prefixes and suffixes up to each length. The block
    is too large to fill, so it is kept as its two factors, each reduced to a square by QR."""
    before, after = truth.initial[None], truth.final[None]
    for length in range(1, truth.states + 1):
        before = np.linalg.qr(np.vstack([truth.initial, *(before @ truth.matrices)]), "r")
        longer = after @ truth.matrices.transpose(0, 2, 1)
        after = np.linalg.qr(np.vstack([truth.final, *longer]), "r")
        left, singular, right = np.linalg.svd(before @ after.T)
        rank = int((singular > 1e-13 * singular[0]).sum())
        into = (left[:, :rank] / singular[:rank]).T @ before
        yield length, truth.projected(into, after.T @ right[:rank].T)


def _neural(bench: Bench) -> str:
    sentences = [line.split() for line in bench.tags().read_text().splitlines()]
    codes = {tag: code for code, tag in enumerate(sorted({t for s in sentences for t in s}))}
    numbered, symbols = [[codes[tag] for tag in s] for s in sentences], len(codes)
    network = blackboxes.untrained(symbols) if bench.small else blackboxes.lstm(numbered, symbols)
    sample = network.sample(bench.pick(2000, 100), np.random.default_rng(0))
    rows = []
    for lengths in bench.pick([(1, 1), (2, 1), (2, 2)], [(1, 1)]):
        budget = _queries(symbols, sum(lengths) + 1)
        blocks = _filled(network, *lengths)
        theirs = min((divergence(network, block, sample), block.states) for block in blocks)
        found = hankelspan.distill(network, range(symbols), budget=budget)
        ours = divergence(network, _operators(found, list(map(str, range(symbols)))), sample)
        block = [", ".join(map(str, lengths)), budget, theirs[1], f"{theirs[0]:.4f}"]
        rows.append([*block, found.queries, found.states, f"{ours:.4f}"])
    header = ["block's prefixes, suffixes up to", "its queries", "its best states", "its KL"]
    return table([*header, "`distill`'s queries", "states", "KL, bits a symbol"], rows)


def _filled(network: Recurrence, *lengths: int) -> Iterator[Operators]:
    """The block's spectral automata of every rank."""
    symbols = range(network.end)
    prefixes, suffixes = (
        [list(s) for n in range(most + 1) for s in product(symbols, repeat=n)] for most in lengths
    )
    middles = [[], *([symbol] for symbol in symbols)]
    blocks = np.array([network([p + a + s for p in prefixes for s in suffixes]) for a in middles])
    blocks = blocks.reshape(len(middles), len(prefixes), len(suffixes))
    whole = Operators(blocks[0, 0], blocks[1:], blocks[0, :, 0])
    left, singular, right = np.linalg.svd(blocks[0])
    for rank in (rank for rank in _RANKS if rank <= len(singular)):
        yield whole.projected((left[:, :rank] / singular[:rank]).T, right[:rank].T)


def divergence(network: Recurrence, model: Operators, sample: Sequences) -> float:
    """KL from the network, in bits a symbol, on its sample. The automaton is made a distribution
    symbol by symbol: the sizes of its prefix weights, normalised, with 0.01% spread evenly."""
    ahead = np.linalg.solve(np.eye(model.states) - model.matrices.sum(0), model.final)
    readout, logs = np.vstack([model.matrices @ ahead, model.final]), []
    for sequence in sample:
        states = [model.initial]
        for symbol in sequence:
            state = states[-1] @ model.matrices[symbol]
            states.append(state / (abs(state).max(initial=0) or 1))
        sizes = abs(states @ readout.T) + 1e-300
        shares = sizes[range(len(states)), [*sequence, network.end]] / sizes.sum(1)
        logs += np.log(0.9999 * shares + 1e-4 / len(readout)).tolist()
    return float((network.logs(sample).sum() - sum(logs)) / len(logs) / np.log(2))
