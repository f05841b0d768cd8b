import random
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.stats import gmean

import hankelspan
from hankelspan.learners.tagger import convex, factored
from hankelspan.learners.tagger.features import Features
from hankelspan.learners.tagger.lexicon import build_lexicon
from hankelspan.learners.tagger.table import ScoreTable
from hankelspan.sequences.corpus import Corpus, join_pair

METHODS = {
    "factored": {},
    "spectral": {"method": "spectral"},
    "spectral, k=2": {"method": "spectral", "order": 2},
    "convex": {"method": "convex", "tau": 0.5, "epochs": 60},
    "nuclear": {"method": "convex", "tau": 0.5, "epochs": 60, "penalty": "nuclear"},
    "k=2": {"method": "convex", "tau": 0.5, "epochs": 60, "order": 2},
    "l2": {"method": "convex", "tau": 0.5, "epochs": 60, "penalty": "l2"},
    "hankel": {"method": "convex", "tau": 0.5, "epochs": 60, "basis": "hankel"},
    "hankel, k=2": {"method": "convex", "tau": 0.5, "epochs": 60, "basis": "hankel", "order": 2},
}


def spelled(count, seed=0, noise=0.0):
    """c is soft before e, and a final e is silent."""
    rng, examples = random.Random(seed), []
    for _ in range(count):
        word = "".join(rng.choices("acet", k=rng.randint(1, 6)))
        rules = {"ce": "s", "e$": "-"}
        tags = [rules.get((word + "$")[i : i + 2], letter.upper()) for i, letter in enumerate(word)]
        examples.append((word, [rng.choice("XY") if rng.random() < noise else tag for tag in tags]))
    return examples


def as_file(examples):
    return "\n".join(
        "".join(f"{x}\t{y}\n" for x, y in zip(*pair, strict=True)) for pair in examples
    )


def encoded(examples):
    pairs = [list(map(join_pair, *example)) for example in examples]
    alphabet = sorted({pair for sequence in pairs for pair in sequence})
    return build_lexicon(Corpus.encode(pairs, alphabet), alphabet, classes=False)


def split(text):
    return [tuple(text[low : high + 1]) for low, high in pairwise(Corpus(text, 0).bounds)]


def paths(lexicon, inputs):
    return product(*(range(lexicon.first[x], lexicon.first[x + 1]) for x in inputs))


def table_score(table, path):
    grams = ((k, path[i : i + k]) for k in table.lengths for i in range(k == 1, len(path) - k + 1))
    return sum(float(table.grams[k - 1][gram]) for k, gram in grams)


def hamming(one, other):
    return sum(a != b for a, b in zip(one, other, strict=True))


@pytest.mark.parametrize("augmented", [False, True])
@pytest.mark.parametrize("lengths", [[2], [3], [1, 2], [1, 2, 3]])
def test_table_viterbi_against_brute_force(lengths, augmented):
    (lexicon, examples), rng = encoded(spelled(25, noise=0.2)), np.random.default_rng(0)
    table = ScoreTable(
        [
            rng.standard_normal(g.shape, np.float32)
            for g in ScoreTable.zeros(lexicon.pairs, lengths).grams
        ]
    )
    found = table.decode(examples.inputs, lexicon.first, examples.pairs if augmented else None)
    for inputs, gold, path in zip(
        *map(split, (examples.inputs, examples.pairs, found)), strict=True
    ):
        scores = {
            z: table_score(table, z) + augmented * hamming(z, gold) for z in paths(lexicon, inputs)
        }
        assert scores[path] == pytest.approx(max(scores.values()))


def random_factored(lexicon, examples):
    """A model, and its score of a path by the definition."""
    features = Features.of(lexicon, examples)
    weights = np.random.default_rng(0).standard_normal((sum(features.shape), 5), np.float32)
    u, v = np.split(weights, [features.shape[0]])
    previous_rows = u[1 + features.tags + features.left.nodes :]

    def edges(tries):
        parents = np.repeat(np.arange(tries.nodes), np.diff(tries.first))
        return {key: edge for edge, key in enumerate(zip(parents, tries.labels, strict=True))}

    left, right, previous = map(edges, (features.left, features.right, features.previous))

    def side(rows, tree, pair, context):
        nodes = [pair]
        for symbol in context if pair else ():
            if (nodes[-1], symbol) not in tree:
                break
            nodes.append(lexicon.pairs + tree[nodes[-1], symbol])
        return (
            rows[0]
            + rows[1 + lexicon.tag_of[pair]]
            + rows[1 + features.tags + np.array(nodes)].sum(0)
        )

    def score(x, z):
        total = 0
        for t in range(len(x) - 1):
            prefix = side(u, left, z[t], x[:t][::-1])
            if t and (z[t], z[t - 1]) in previous:
                prefix = prefix + previous_rows[previous[z[t], z[t - 1]]]
            total += prefix @ side(v, right, z[t + 1], x[t + 2 :])
        return total

    return factored.FactoredTagger(features, weights), score


def test_factored_viterbi_against_brute_force():
    lexicon, examples = encoded(spelled(25, noise=0.2))
    model, score = random_factored(lexicon, examples)
    found = model.decode(lexicon, examples.inputs)
    for x, path in zip(split(examples.inputs), split(found), strict=True):
        best = max(score(x, z) for z in paths(lexicon, x))
        assert score(x, path) == pytest.approx(best, abs=1e-3)


def test_the_beam_never_steps_away_from_a_path_that_gold_already_beats():
    lexicon, examples = encoded(spelled(200, noise=0.2))
    model, score = random_factored(lexicon, examples)
    inputs, gold = examples.inputs, model.decode(lexicon, examples.inputs)
    index = factored._FeatureIndex.of(lexicon, model.features)
    buffers = factored._SweepBuffers.of(lexicon, inputs, model.weights)
    for low, high in pairwise(examples.bounds):
        words = slice(low, high + 1)
        factored._viterbi(index, buffers, model.weights, inputs[words], gold[words], low)
    for x, y, z in zip(*map(split, (inputs, gold, buffers.path)), strict=True):
        assert score(x, z) + hamming(y, z) >= score(x, y) - 1e-3


def test_a_step_is_adagrad_on_the_margin():
    lexicon, examples = encoded([("cat", "CAT"), ("cat", "sXT")])
    model, score = random_factored(lexicon, examples)
    x, (gold, path), weights = split(examples.inputs)[0], split(examples.pairs), model.weights
    gradient = np.zeros(weights.shape)
    # Central differences are exact, since the score is bilinear.
    for cell, shift in product(np.ndindex(weights.shape), (1, -1)):
        weights[cell] += shift
        gradient[cell] += shift * (score(x, gold) - score(x, path)) / 2
        weights[cell] -= shift
    summed = 0.5 + (gradient**2).mean(axis=1)
    expected = weights + factored._LEARNING_RATE * gradient / np.sqrt(summed)[:, None]
    squares = np.full(len(weights), 0.5, np.float32)
    buffers = factored._SweepBuffers.of(lexicon, examples.inputs, weights)
    index = factored._FeatureIndex.of(lexicon, model.features)
    factored._update(index, buffers, weights, squares, *np.array([x, gold, path], np.int32))
    assert squares == pytest.approx(summed, rel=1e-3)
    assert weights == pytest.approx(expected, abs=1e-4)
    assert (buffers.slots == -1).all()


def test_a_step_moves_each_gram_of_the_path_and_a_tied_one_half_as_far():
    table = ScoreTable.zeros(3, [1, 2])
    table.add(np.array([0, 1, 2, 0, 1, 0]), np.array([10, 20, 40], np.float32))
    assert table.grams[0].tolist() == [10, 20, 20]
    assert table.grams[1].tolist() == [[0, 40, 0], [10, 0, 40], [10, 0, 0]]


@pytest.mark.parametrize("weights", [np.ones(12), np.linspace(0.3, 3, 12)])
@pytest.mark.parametrize("amount", [0.5, 7, 100])
def test_shrinking_against_a_full_svd(amount, weights):
    matrix = np.random.default_rng(0).standard_normal((60, 12))
    left, values, right = np.linalg.svd(matrix * weights, full_matrices=False)
    expected = left * np.maximum(values - amount, 0) @ right / weights
    assert convex.shrink_singular_values(matrix, amount, weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    "options", [{}, {"order": 2}, {"hankel": True}, {"penalty": "l2"}, {"penalty": "weighted"}]
)
def test_the_objective_falls(options):
    lexicon, examples = encoded(spelled(60))

    def objective(table):
        loss = sum(
            max(table_score(table, z) + hamming(z, y) for z in paths(lexicon, x))
            - table_score(table, y)
            for x, y in zip(split(examples.inputs), split(examples.pairs), strict=True)
        )
        matrix = convex.hankel_of(table)
        if options.get("penalty") == "l2":
            return loss + (matrix**2).sum() / 2
        if options.get("penalty") == "weighted":
            weights = np.maximum(np.bincount(examples.pairs, minlength=lexicon.pairs), 1) ** 0.3
            matrix = matrix * weights / gmean(weights)
        return loss + np.linalg.norm(matrix, "nuc")

    tables = [
        convex.train_convex(lexicon, examples, convex.FobosSettings(1, epochs=n, **options), len)
        for n in (2, 20, 200)
    ]
    values = list(map(objective, tables))
    assert values[0] > values[1] > values[2]
    assert values[2] < objective(ScoreTable.zeros(lexicon.pairs, tables[0].lengths))


@pytest.mark.parametrize("name", METHODS)
def test_every_method_learns_a_rule_and_survives_saving(name, tmp_path):
    hankelspan.train_tagger(spelled(400), **METHODS[name]).save(tmp_path / "t")
    tagger, test = hankelspan.load(tmp_path / "t"), spelled(200, seed=1)
    assert tagger.evaluate(test)["symbol_accuracy"] > 0.99
    assert tagger.tag(["e", "", "ace"]) == [["-"], [], ["A", "s", "-"]]
    unseen = tagger.tag(["a?t", "?"])
    assert unseen[0][::2] == ["A", "T"]
    assert {unseen[0][1], unseen[1][0]} <= set(tagger.tags)
    if name != "factored":
        words = [word for word, _ in test]
        assert tagger.with_automaton(tagger.to_automaton()).tag(words) == tagger.tag(words)
        assert tagger.to_automaton(4).states <= 4


def test_an_unseen_word_is_tagged_by_its_shape():
    rng = random.Random(0)
    stems = ["".join(rng.choices("bcdfgklmoua", k=6)) for _ in range(80)]
    examples = [(["is", stem + "ing"], ["AUX", "VERB"]) for stem in stems]
    examples += [(["is", stem.title()], ["AUX", "PROPN"]) for stem in stems]
    tagger = hankelspan.train_tagger(examples, tau=1)
    assert tagger.tag([["Is", "zooming"], ["is", "Paris"]]) == [["AUX", "VERB"], ["AUX", "PROPN"]]
    assert tagger.tag(["is zooming"]) == [["AUX", "VERB"]]
    assert tagger.evaluate([("is zooming", "AUX VERB")])["symbol_accuracy"] == 1


def test_an_unseen_word_is_tried_in_other_cases():
    words = {"NASA": "PROPN", "Bush": "PROPN", "bush": "PLANT", "a": "X", "b": "X", "c": "X"}
    tagger = hankelspan.train_tagger([(words.keys(), words.values())], method="convex", tau=0.1)
    assert tagger.tag([["nasa"], ["BUSH"], ["Bush"]]) == [["PROPN"], ["PLANT"], ["PROPN"]]


@pytest.mark.parametrize("name", ["convex", "hankel"])
def test_a_tagger_keeps_the_operator_model_that_it_was_trained_to(name, tmp_path):
    whole = hankelspan.train_tagger(spelled(100), **METHODS[name])
    hankelspan.train_tagger(spelled(100), states=6, **METHODS[name]).save(tmp_path / "t")
    kept = hankelspan.load(tmp_path / "t").to_automaton()
    assert kept.states == 6
    assert kept.equivalent(whole.to_automaton(6))


def test_the_command_line_writes_the_same_layout_back(cli, write):
    train = write("train.tsv", as_file(spelled(200)))
    dev = write("dev.tsv", as_file(spelled(50, 1)))
    arguments = "tagger", "train", train, "-m", "t", "--validation", dev, "--store", "s", "--json"
    first = cli(*arguments).json
    assert len(first["model"]["candidates"]) == 4
    assert cli(*arguments).json["tasks_run"] == cli("resume", "s", "--json").json["tasks_run"] == 0
    found = cli("tagger", "evaluate", "t", write("g.tsv", "c\ts\ne\t-\n\nt\tnew\n"), "--json").json
    assert (found["symbol_accuracy"], found["sequence_accuracy"]) == (pytest.approx(2 / 3), 0.5)
    for layout in ("\nc\ne\n\n\nt\n", "\r\nc\tX\r\ne\tX\r\n\r\n\r\nt\tX"):
        assert cli("tagger", "tag", "t", write("in.tsv", layout)).out == "\nc\ts\ne\t-\n\n\nt\tT\n"
    rest = "\t_" * 6 + "\n"
    rows = f"# text = ce\n1-2\tce\t_\t_{rest}1\tc\t_\t%s{rest}2\te\t_\t%s{rest}\n"
    assert cli("tagger", "tag", "t", write("in.conllu", rows % ("_", "_"))).out == rows % ("s", "-")
    cli("score", "t", train).refused("is a tagger")


@pytest.mark.parametrize(("pairs", "limit"), [(3000, "20GB"), (700, "2GB")])
def test_a_table_that_is_too_large_is_refused_before_training(cli, write, pairs, limit):
    train = write(
        "words.tsv", "".join(f"w{i}\tT{i % 5}\n" + "\n" * (i % 7 == 0) for i in range(pairs))
    )
    cli("tagger", "train", train, "-m", "t", "--method", "convex", "--memory-limit", limit).refused(
        "--method factored"
    )
    assert cli("tagger", "train", train, "-m", "t", "--tau", 4, "--memory-limit", limit).code == 0


def test_the_weighted_penalty_is_refused_on_a_hankel_basis():
    with pytest.raises(hankelspan.InputError, match='penalty="nuclear"'):
        hankelspan.train_tagger(spelled(5), method="convex", basis="hankel", penalty="weighted")


@pytest.mark.parametrize(("states", "words"), [(2, "at least 3"), (900, "Lower --states")])
def test_states_that_cannot_be_recovered_are_refused_before_training(cli, write, states, words):
    train = write("words.tsv", "".join(f"w{i}\tT{i % 5}\n" for i in range(500)))
    command = "tagger", "train", train, "-m", "t", "--method", "convex", "--order", 2, "--tau", 1
    command += "--epochs", 1, "--memory-limit", "1GB", "--states"
    cli(*command, states, "--store", "s").refused(words)
    assert not list(train.parent.glob("s/checkpoints/train-*"))
    assert cli(*command, 10).code == 0


@pytest.mark.parametrize(
    ("examples", "options", "words"),
    [
        (["ab"], {}, "not a pair"),
        ([("ab", ["A"])], {}, "2 inputs and 1 tags"),
        ([("a", ["A\nB"])], {}, "line break"),
        (spelled(5), {"tau": "3"}, "must be a number"),
    ],
)
def test_bad_arguments_are_refused(examples, options, words):
    with pytest.raises(hankelspan.InputError, match=words):
        hankelspan.train_tagger(examples, **options)
