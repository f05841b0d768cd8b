"""No claim is stronger than its evidence, and `verify` takes nothing on the reducer's word."""

import random
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

import hankelspan
from hankelspan.hankel.counting.strings import Strings
from hankelspan.hankel.selection import plan
from hankelspan.linalg import exact, primes
from hankelspan.sequences.corpus import Corpus
from hankelspan.storage.store import Store
from hankelspan.tasks.selection import SelectedBasis
from tests import oracle
from tests.helpers import sentences

OLD_PRIMES = [2097143, 2097133]


@pytest.mark.parametrize("leaf", [3, 10**6])
def test_dependence_found_in_a_leaf_is_not_called_proved(monkeypatch, leaf):
    monkeypatch.setattr(plan, "LEAF", leaf)
    found = hankelspan.basis(["ac", "ad", "bc", "bd"], statistic="string")
    assert (found.rank, found.evidence) == (3, "two primes")
    assert hankelspan.basis(["ac", "bd"], statistic="string").evidence == "proved"


def test_a_floating_point_rank_is_marked_as_an_estimate(cli, text):
    result = cli("basis", text, "-T", 3, "--reducer", "gauss", "--json")
    assert result.json["evidence"] == "floating point"
    assert re.search(r"Rank .*estimate", result.err)


def with_determinant(target):
    """Return a corpus whose Hankel matrix has a minor equal to `target`, and its rank.

    The counts of its pairs form a tridiagonal block with ones beside the diagonal. Its determinant
    is the numerator of a continued fraction with minus signs.
    """
    rng, best = random.Random(0), None
    for _ in range(2000):
        a, b, diagonal = target, rng.randrange(target // 4, target // 2), []
        while b > 0 and len(diagonal) < 99:
            diagonal.append(-(-a // b))
            a, b = b, diagonal[-1] * b - a
        if (a, b) == (1, 0) and (best is None or sum(diagonal) < sum(best)):
            best = diagonal
    lines = [f"p{i} s{i}" for i, count in enumerate(best) for _ in range(count)]
    lines += [f"p{i + k} s{i + 1 - k}" for i in range(len(best) - 1) for k in (0, 1)]
    return lines, len(best) + 2


def test_no_corpus_can_aim_at_the_primes(cli, write, monkeypatch):
    lines, rank = with_determinant(OLD_PRIMES[0] * OLD_PRIMES[1])
    command = "basis", write("c", "\n".join(lines)), "--format", "tokens", "--statistic", "string"
    assert cli(*command, "--json").json["rank"] == rank
    monkeypatch.setattr(exact, "primes_for", lambda _: OLD_PRIMES)
    fooled = cli(*command, "--store", "s", "--json").json
    assert (fooled["rank"], fooled["evidence"]) == (rank - 1, "two primes")
    cli("verify", "s").refused("does not span", code=1)


def test_verify_draws_fresh_primes_and_states_its_chance_of_error(cli, text):
    cli("basis", text, "-T", 3, "--store", "s")
    before, results = (
        Store("s").checkpoints.names(),
        [cli("verify", "s", "--json") for _ in range(2)],
    )
    chances = [result.json["chance_of_error"] for result in results]
    assert chances[0] != chances[1]
    assert all(1 / len(primes.prime_pool()) ** 2 < chance < 1e-9 for chance in chances)
    assert "chance" in results[0].err
    assert Store("s").checkpoints.names() == before


def test_verify_imports_none_of_the_reducers_elimination():
    code = "import sys, hankelspan.hankel.selection.certificate, hankelspan.linalg.bordered\n"
    code += "print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    own = {name.rpartition(".")[2] for name in loaded if name.startswith("hankelspan.linalg.")}
    assert own - {"threads"} == {"bordered", "primes"}


@pytest.mark.parametrize("statistic", oracle.STATISTICS)
def test_verify_agrees_with_the_oracle_on_altered_bases(cli, statistic, monkeypatch):
    monkeypatch.setattr(plan, "LEAF", 200)
    verdicts = set()
    for seed in range(8):
        rng, name = random.Random(seed), f"s{seed}"
        corpus = [*oracle.random_sequences(rng, count=30, longest=5), "ab", "cd", "e"]
        found = hankelspan.basis(corpus, statistic=statistic, max_length=4, store=name)
        cells = oracle.entries(oracle.counts(corpus, statistic, 4))
        sides, side = [found.prefixes, found.suffixes], seed % 2
        sides[side] = rng.sample(sides[side], found.rank - 1)
        sides[side] += rng.sample(oracle.sides(cells)[side], seed // 2 > 0)
        sound = oracle.rank(cells, *sides) == found.rank
        substitute(name, sides)
        result = cli("verify", name)
        assert (result.code == 0) == sound == ("does not span" not in result.err), result.err
        verdicts.add(sound)
    assert False in verdicts


def substitute(root, sides):
    """Replace a store's basis with another, under a valid checksum."""
    corpora = [Corpus.encode(side, "abcde") for side in sides]
    strings = [Strings.at(c.text, 5, c.bounds[:-1] + 1, c.lengths) for c in corpora]
    store, name = Store(root), min(Path(root).glob("checkpoints/basis-*")).name
    old = store.checkpoints.load(SelectedBasis, name)
    with store.locked():
        store.checkpoints.discard(name)
        new = replace(old, own=SelectedBasis.of(old.size, *strings).own, parts=[])
        store.checkpoints.publish(name, new)


def test_another_minimal_basis_passes_and_a_dependent_one_does_not(cli):
    corpus = ["ac", "ac", "ad", "ad", "bc", "bd", "e"]
    hankelspan.basis(corpus, statistic="string", store="s")
    substitute("s", [["", "b", "ad"], ["e", "d", ""]])
    assert cli("verify", "s").code == 0
    substitute("s", [["a", "b", "ad"], ["e", "d", ""]])
    cli("verify", "s").refused("not independent", code=1)


def test_a_dry_run_estimates_what_the_run_refuses(cli, write):
    letters = np.random.default_rng(0).integers(97, 123, (300, 100), np.uint8)
    letters[:, -1] = ord("\n")
    command = "learn", write("c", letters.tobytes()), "-m", "m", "--kind", "automaton", "-T", 5
    command += "--states", 10_000, "--memory-limit", "500MB"
    needed = cli(*command, "--dry-run", "--json").json["memory_bytes"]
    refusal = cli(*command)
    refusal.refused(hankelspan.limits.format_bytes(needed), "--states")
    limit = re.search(r"--memory-limit (\S+B)", refusal.err)[1]
    assert cli(*command[:-1], limit, "--workers", 2).code == 0


def test_auto_settles_for_the_states_that_fit(cli, write):
    letters = np.random.default_rng(0).integers(97, 123, (600, 100), np.uint8)
    letters[:, -1] = ord("\n")
    flags = "--kind", "window", "-T", 7, "--memory-limit", "600MB", "--json"
    result = cli("learn", write("c", letters.tobytes()), "-m", "m", *flags)
    assert 32 < max(c["states"] for c in result.json["model"]["candidates"]) < 512
    assert "For lack of memory" in result.err


@pytest.mark.parametrize("option", ["hmm", "refine"])
def test_a_corpus_with_nothing_to_hold_out_gets_one_true_note(option):
    with pytest.warns(UserWarning, match="too small") as notes:
        hankelspan.learn(sentences(4), **{option: True})
    assert len(notes) == 1
    assert ("refinement" in str(notes[0].message)) == (option == "refine")


def test_auto_passes_over_a_block_that_does_not_fit(cli, write, monkeypatch):
    """Each entry is made to cost so much that the longest automaton has no room."""
    rows = np.random.default_rng(0).choice(list("abcdef"), (3000, 12))
    command = "learn", write("c", "\n".join(map("".join, rows))), "-m", "m", "--overwrite"
    command += "--kind", "automaton", "--json"

    def lengths(result):
        return {each["max_length"] for each in result.json["model"]["candidates"]}

    roomy = lengths(cli(*command))
    cost = psutil.virtual_memory().total // 40_000
    monkeypatch.setattr("hankelspan.tasks.blocks.ENTRY_BYTES", cost)
    assert set() < lengths(tight := cli(*command)) < roomy
    assert f"automaton of length {max(roomy)} could not be tried" in tight.err
    cli(*command, "-T", max(roomy)).refused("The block to factor")
