"""A grammar is learnt from strings, applied, drawn from, exported and read, as a user would."""

import copy
import json
import math

import nltk
import numpy as np
import pytest
from sklearn.base import clone

import hankelspan
from hankelspan import Grammar, InputError

NESTED = """
# Brackets around sums.
S -> '(' S ')' [0.3] | '[' S '+' S ']' [0.15]
S -> 'x' [0.35] | 'y' [0.2]
"""


def strings_of(grammar, count, seed):
    drawn = grammar._learner.sample(2 * count, np.random.default_rng(seed), 16)
    return ["".join(symbols) for symbols, cut in drawn if not cut][:count]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "nested.pcfg"
    path.write_text(NESTED)
    return Grammar.load(path)


@pytest.fixture(scope="module")
def learnt(source):
    return hankelspan.train_grammar(strings_of(source, 600, 0))


def test_it_learns_the_nesting_and_states_its_held_out_bits(source, learnt):
    test, deep = strings_of(source, 1000, 1), ["(" * 30 + "[x+(y)]" + ")" * 30]
    true, ours = (each.evaluate(test)["bits_per_symbol"] for each in (source, learnt))
    assert ours < true + 0.02
    assert learnt.evaluate(deep)["bits_per_symbol"] < source.evaluate(deep)["bits_per_symbol"] + 0.1
    assert [each["derivable"] for each in learnt.apply(["((x))", "((x)", "[x+y)"])] == [1, 0, 0]
    described = learnt.describe()
    held_out = described["held_out"]
    assert held_out["model"] == pytest.approx(ours, abs=3 * held_out["standard_error"])
    assert held_out["baseline"] > held_out["model"] + 0.2
    assert described["nonterminals"] <= 4 and described["rules"] <= 12


def test_nltk_gives_an_exported_grammar_the_same_probabilities_and_trees(source, learnt, tmp_path):
    hankelspan.export(learnt, tmp_path / "g.pcfg")
    theirs = nltk.InsideChartParser(nltk.PCFG.fromstring((tmp_path / "g.pcfg").read_text()))
    strings = sorted(set(strings_of(source, 30, 2)))
    read_back = Grammar.load(tmp_path / "g.pcfg").apply(strings)
    kept = math.log1p(-learnt.describe()["underivable_share"])
    for string, ours, again in zip(strings, learnt.apply(strings), read_back, strict=True):
        trees = list(theirs.parse(list(string)))
        log = math.log(sum(tree.prob() for tree in trees))
        assert (ours["log_probability"] - kept, again["log_probability"]) == pytest.approx(
            (log, log)
        )
        names = {"-LRB-": "(", "-RRB-": ")"}
        tree = nltk.Tree.fromstring(ours["tree"], read_leaf=lambda s, names=names: names.get(s, s))
        assert tree == nltk.Tree.convert(trees[0]) and ours["tree"] == again["tree"]
    with pytest.raises(InputError, match="overwrite"):
        hankelspan.export(source, tmp_path / "g.pcfg")
    with pytest.raises(InputError, match=r"must end in \.pcfg"):
        hankelspan.export(learnt, tmp_path / "g.json")


def test_an_unseen_symbol_gets_a_tree_and_costs_more_than_any_known_one(learnt):
    with pytest.warns(UserWarning, match="not in the grammar"):
        unseen, *known = learnt.apply([f"[x+{symbol}]" for symbol in ["z", *learnt.alphabet]])
    assert (unseen["unseen_symbols"], unseen["derivable"]) == (1, False)
    assert unseen["tree"] == learnt.apply(["[x+x]"])[0]["tree"][::-1].replace("x", "z", 1)[::-1]
    assert -math.inf < unseen["log_probability"] <= min(r["log_probability"] for r in known)


def test_the_commands(cli, write):
    write("train.txt", "a b\na a b b\na a a b b b\n" * 5 + "a b\n" * 10)
    trained = cli("grammar", "train", "train.txt", "--format", "tokens", "-m", "g", "--json")
    assert json.loads(trained.out)["model"]["held_out"]["measure"] == "bits_per_symbol"
    lines = [
        json.loads(line)
        for line in cli("grammar", "apply", "g", "train.txt", "--json").out.splitlines()
    ]
    assert nltk.Tree.fromstring(lines[1]["tree"]).leaves() == list("aabb")
    assert cli("grammar", "apply", "g", "train.txt").out.split("\n")[1].split("\t") == [
        "2",
        f"{lines[1]['log_probability']:.4f}",
        lines[1]["tree"],
    ]
    measures = json.loads(cli("grammar", "evaluate", "g", "train.txt", "--json").out)
    bits = -sum(line["log_probability"] for line in lines) / math.log(2) / (80 + 25)
    assert measures["bits_per_symbol"] == pytest.approx(bits)
    assert "S -> " in cli("inspect", "g").out
    assert cli("export", "g", "g.pcfg").code == 0
    assert cli("export", "g", "g.svg").code == 2
    assert "imported" in cli("inspect", "g.pcfg").out
    drawn = cli("sample", "g", "--seed", 1, "-n", 5).out
    assert drawn == cli("sample", "g.pcfg", "--seed", 1, "-n", 5).out and drawn.count(" b\n") == 5
    assert "is a grammar" in cli("score", "g", "train.txt").err


def test_a_long_sequence_is_refused_by_its_line(cli, write, learnt, tmp_path):
    write("long.txt", "x\n\n" + "x" * 201 + "\n")
    learnt.save(tmp_path / "g")
    for command in ("train long.txt -m h", "apply g long.txt", "evaluate g long.txt"):
        result = cli("grammar", *command.split())
        assert result.code == 2 and "long.txt, line 3: the sequence has 201 symbols" in result.err
    with pytest.raises(InputError, match=r"Sequence 2: .* up to 200"):
        hankelspan.train_grammar(["x", "x" * 201])
    assert learnt.apply(["x" * 200])[0]["log_probability"] > -math.inf


@pytest.mark.parametrize("strings", [["a"], ["a", "b"] * 3, ["", "", "ab"], ["abcabc"] * 9])
def test_tiny_data_gives_a_distribution_that_derives_it(strings):
    grammar = hankelspan.train_grammar(strings)
    results = grammar.apply(sorted(set(strings)))
    assert all(result["derivable"] for result in results)
    assert sum(math.exp(result["log_probability"]) for result in results) < 1
    assert all(each["derivable"] for each in grammar.apply(grammar.sample(5, seed=0)))


def test_the_estimator_keeps_to_its_nonterminals_and_its_seed(source):
    strings = strings_of(source, 40, 3)
    estimator = hankelspan.HankelGrammar(nonterminals=2)
    fitted = copy.deepcopy(clone(estimator).fit(strings))
    assert fitted.model_.describe()["nonterminals"] <= 3  # with a start that chooses between them
    assert fitted.score(strings) == estimator.fit(strings).score_samples(strings).mean()
    assert all(tree.startswith("(S ") for tree in fitted.predict(strings))


def test_validation_data_is_held_out_and_never_fitted():
    grammar = hankelspan.train_grammar(["ab", "aabb"] * 5, validation=["ab", "ab", "ac"])
    held_out = grammar.describe()["held_out"]
    assert held_out["sequences"] == 3 and "'c'" not in grammar.describe()["productions"]
    assert held_out["model"] == pytest.approx(
        grammar.evaluate(["ab", "ab", "ac"])["bits_per_symbol"]
    )


def test_samples_are_repeatable_and_cut_at_the_limit(source):
    assert source.sample(20, seed=1) == source.sample(20, seed=1) != source.sample(20, seed=2)
    with pytest.warns(UserWarning, match="cut at 2 symbols"):
        drawn = source.sample(30, seed=1, max_length=2)
    assert {(len(each), each.cut) for each in drawn} == {(1, False), (2, True)}
    with pytest.raises(InputError, match="prompt needs a model from `learn`"):
        source.sample_text(prompt="(")


def test_symbols_stay_text_in_trees_and_exports(tmp_path):
    symbols = ["S", "(", "-LRB-", "a b", "it's", "\"'", "%27", "x\ny", "|", "#", "[1]", "\\", "->"]
    grammar = hankelspan.train_grammar([[symbol, symbol] for symbol in symbols] * 2, nonterminals=2)
    hankelspan.export(grammar, tmp_path / "g.pcfg")
    assert len(nltk.PCFG.fromstring((tmp_path / "g.pcfg").read_text()).productions()) > 12
    again = Grammar.load(tmp_path / "g.pcfg")
    assert sorted(again.alphabet) == sorted(symbols)
    leaves = nltk.Tree.fromstring(again.apply([symbols])[0]["tree"]).leaves()
    assert len(set(leaves)) == len(symbols)
    assert leaves[:4] == ["S", "-LRB-", "-U+002D-LRB-", "a-U+0020-b"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + NESTED.replace("\n", "\r\n\r\n"),
        NESTED.replace(" -> ", "->").replace(" [0", "[0"),
        NESTED.replace(" |", " \\\n\t|").replace("'", '"'),
        "T -> 'x' [1]\n%start S" + NESTED.replace("[0.2]", "[1e-1] | 'y' [.1]  # twice"),
    ],
)
def test_other_spellings_of_a_file_read_the_same(source, write, text):
    strings = strings_of(source, 10, 0)
    assert Grammar.load(write("g.pcfg", text)).apply(strings) == source.apply(strings)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "holds no rules"),
        ("S -> 'a' [1]\nwhat", "line 2: 'what' is no rule"),
        ("S -> 'a' | 'b' [1]", "line 1: a rule has no probability"),
        ("S -> 'a' [0.5] 'b' [0.5]", "follows a probability"),
        ("S -> 'a [1]", "straight quotes"),
        ("S -> 'a' [0,5] | 'b' [0,5]", "a probability such as"),
        ("S -> 'a' [0.5]", "sum to 0.5"),
        ("S -> A [1]\nA -> b [1]", "line 2: b has no rule"),
        ("S -> 'a' S [1]", "no derivation from S ends"),
        ("S -> 'a' S [0.5] | [0.5]", "empty rule"),
        ("S -> " + " | ".join(f"'{n}' '{n}' [0.001]" for n in range(1000)), "the limit is 1,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(write, text, problem):
    with pytest.raises(InputError, match=problem):
        Grammar.load(write("g.pcfg", text))
