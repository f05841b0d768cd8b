"""ARPA files, read by the format's definition."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import hankelspan
from benchmarks import kneserney
from tests.helpers import refused, sentences
from tests.models.kinds import model_of, strings

pytestmark = pytest.mark.usefixtures("cli")  # for its folder


class Arpa:
    def __init__(self, path):
        header, *sections = re.split(r"\n\\\d+-grams:\n", Path(path).read_text("utf-8"))
        sections[-1] = sections[-1].removesuffix("\n\\end\\\n")
        sizes = (f"ngram {n}={part.count(chr(10))}\n" for n, part in enumerate(sections, 1))
        assert header == "\\data\\\n" + "".join(sizes)
        self.order, self.logs, self.backoffs = len(sections), {}, {}
        for length, section in enumerate(sections, 1):
            for log, words, *backoff in (line.split("\t") for line in section.splitlines()):
                ngram = tuple(words.split(" "))
                assert len(ngram) == length
                assert ngram not in self.logs
                assert length == 1 or (ngram[1:] in self.logs and ngram[:-1] in self.logs)
                self.logs[ngram], self.backoffs[ngram] = float(log), sum(map(float, backoff))
        self.words = [ngram[0] for ngram in self.logs if len(ngram) == 1]

    def log10(self, ngram):
        if ngram in self.logs:
            return self.logs[ngram]
        return self.backoffs.get(ngram[:-1], 0) + self.log10(ngram[1:])

    def score(self, sequence):
        words = "<s>", *sequence, "</s>"
        ngrams = (words[max(n - self.order, 0) : n] for n in range(2, len(words) + 1))
        return np.log(10) * sum(map(self.log10, ngrams))

    def total(self, context):
        return sum(10 ** self.log10((*context, word)) for word in self.words)


@pytest.mark.parametrize("kind", ["blend", "both", "window", "tiny", "ngram"])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_every_context_sums_to_one(kind, order):
    hankelspan.export(model_of(kind), "m.arpa", order=order)
    arpa = Arpa("m.arpa")
    assert (arpa.order, sorted(arpa.words)) == (max(order, 2), ["</s>", "<s>", "<unk>", "a", "b"])
    contexts = [c for n in range(arpa.order) for c in product(arpa.words, repeat=n)]
    assert list(map(arpa.total, contexts)) == pytest.approx([1] * len(contexts), abs=1e-6)


@pytest.mark.parametrize(("kind", "nats"), [("ngram", 1e-9), ("window", 1e-3), ("blend", 0.05)])
def test_at_the_models_own_order_little_is_lost(kind, nats):
    model, probes = model_of(kind), strings(7)
    hankelspan.export(model, "m.arpa")
    ours, theirs = model.score(probes), list(map(Arpa("m.arpa").score, probes))
    assert np.exp(ours) @ abs(ours - theirs) < nats + 1e-5


def test_a_blends_file_is_as_good_as_kneser_ney_on_new_text():
    train, test = (["_".join(x.split()) for x in sentences(300, seed)] for seed in (0, 1))
    hankelspan.export(hankelspan.learn(train, kind="blend", max_length=6), "m.arpa", order=4)
    *_, peer = kneserney.probabilities(train, test, 4)
    assert sum(map(Arpa("m.arpa").score, test)) > np.log(peer).sum()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_reserved_and_spaced_symbols_are_escaped_and_unk_is_kept():
    corpus = [["<s>", "a b", "</s>"], ["<UNK>", "50%"]] * 30 + [["rare"]]
    model = hankelspan.learn(corpus, kind="window", max_length=3, min_count=2, verbatim=True)
    hankelspan.export(model, "m.arpa")
    arpa, words = Arpa("m.arpa"), ["<U+003C>s>", "a<U+0020>b", "<U+003C>/s>"]
    assert set(arpa.words) == {*words, "<U+003C>UNK>", "50%", "<unk>", "<s>", "</s>"}
    expected = model.score([corpus[0], ["new"]])
    assert [arpa.score(words), arpa.score(["<unk>"])] == pytest.approx(expected, abs=1e-4)


def test_the_command_and_what_it_refuses(cli):
    model_of("window").save("m")
    done = cli("export", "m", "m.arpa", "--order", 9)
    assert "no n-grams longer than 4" in done.err
    assert Arpa("m.arpa").order == 4
    cli("export", "m", "m.arpa", "--order", 2).refused("--overwrite")
    assert Arpa("m.arpa").order == 4
    assert cli("export", "m", "m.arpa", "--order", 2, "--overwrite").code == 0
    assert Arpa("m.arpa").order == 2
    cli("export", "m", "n.arpa", "--order", 0).refused("--order is 0")
    cli("export", "m", "m.dot", "--order", 2).refused("only for an .arpa")
    for automaton in (model_of("refined"), model_of("refined").to_automaton()):
        with refused(r"no n-grams.* \.att"):
            hankelspan.export(automaton, "a.arpa")
