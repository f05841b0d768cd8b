"""Output holds the result unchanged, and says what it is."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hankelspan
from hankelspan import Automaton, InputError, Model
from tests.helpers import sentences
from tests.sources import markov_words, random_words

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WORDS = random_words(np.random.default_rng(0), 60, 1, 8, "abc")


def rows(labels):
    return "".join(f"{word}\t{label}\n" for word, label in zip(WORDS, labels, strict=True))


def test_large_values_keep_their_digits(cli, write):
    labels = [1_700_000_000 + len(word) for word in WORDS]
    assert cli("regressor", "train", write("r.tsv", rows(labels)), "-m", "r").code == 0
    printed = [
        float(line.split()[1]) for line in cli("regressor", "apply", "r", "r.tsv").out.splitlines()
    ]
    assert printed == [
        each["value"] for each in cli("regressor", "apply", "r", "r.tsv", "--json").lines
    ]
    assert printed == pytest.approx(labels, abs=1e-3)


def test_text_is_escaped_only_for_a_terminal(cli, write, monkeypatch):
    names = "abc_atp", "mi\u200cravam"
    labels = [names[word[0] == "a"] for word in WORDS]
    summary = cli("classifier", "train", write("c.tsv", rows(labels)), "-m", "c").err
    applied = "classifier", "apply", "c", "c.tsv"
    assert {line.split("\t")[1] for line in cli(*applied).out.splitlines()} == set(names)
    for text in (summary, cli("inspect", "c").out, cli("classifier", "evaluate", "c", "c.tsv").out):
        assert all(name in text for name in names)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert "mi\\u200cravam" in cli(*applied).out


def test_an_overflow_is_null(cli, write):
    assert (
        cli("regressor", "train", write("r.tsv", rows(3 ** len(w) for w in WORDS)), "-m", "r").code
        == 0
    )
    file = write("long.tsv", f"ab\t9\n{'a' * 2000}\t1\n")
    values = [each["value"] for each in cli("regressor", "apply", "r", file, "--json").lines]
    assert values == [pytest.approx(9), None]
    assert cli("regressor", "apply", "r", file).out.endswith("2\tnull\n")
    found = cli("regressor", "evaluate", "r", file, "--json").json
    assert (found["r2"], found["overflows"]) == (None, 1)


def test_a_cut_sample_is_marked(cli):
    looping = Model.from_automaton(Automaton([1], {"a": [[0.9]]}, [0.1]))
    with pytest.warns(UserWarning, match="cut at"):
        assert looping.sample(temperature=0)[0].cut
    drawn = looping.sample(300, seed=0, max_length=4)
    assert {(len(each), each.cut) for each in drawn} == {*((n, False) for n in range(5)), (4, True)}
    looping.save("m")
    assert "2 of 2 samples did not end" in cli("sample", "m", "-n", 2, "--temperature", 0).err


def test_an_empty_sample_of_a_log_is_not_dropped(cli, write):
    log = write("log.csv", "case,step\n1,a\n2,a\n2,b\n")
    assert cli("learn", log, "--id-column", "case", "--column", "step", "-m", "m").code == 0
    how = "sample", "m", "-n", 200, "--seed", 0, "--temperature", 5
    assert [] in cli(*how, "--json").lines
    assert len({row["case"] for row in csv.DictReader(io.StringIO(cli(*how).out))}) == 200


def test_figures_that_would_mean_nothing_are_refused():
    model = hankelspan.learn(WORDS, kind="window", max_length=2, states=3)
    regressor = hankelspan.train_regressor(WORDS, list(map(len, WORDS)))
    for measure in (lambda: model.evaluate(["xy", "z"]), lambda: regressor.evaluate(["x"], [1])):
        with pytest.raises(InputError, match="No symbol of this data occurred"):
            measure()
    with pytest.raises(InputError, match="no symbol in common"):
        hankelspan.compare(model, Automaton([1], {"z": [[0.5]]}, [0.5]))


def test_compare_says_what_it_measures(cli):
    hankelspan.learn(WORDS, kind="window", max_length=2, states=3).save("m")
    out = cli("compare", "m", "m").out
    assert "between the two models" in out and "leaves out" in out and "the same" not in out


@pytest.mark.parametrize(
    "how", [{}, {"kind": "blend"}, {"hmm": True, "states": 3, "max_length": 3}]
)
def test_a_drawing_shows_every_common_symbol(tmp_path, how):
    rng = np.random.default_rng(0)
    cases = [[f"step{x}" for x in case] for case in markov_words(rng, 200, 40, 8)]
    for case in cases:
        for name in ("Release", "Transfer", "Return"):
            case[rng.integers(40) : 0] = [name] * (rng.random() < 0.1)
    hankelspan.learn(cases, **how).draw(tmp_path / "m.dot")
    drawn = (tmp_path / "m.dot").read_text()
    assert all(symbol in drawn for case in cases for symbol in case)
    assert "not drawn" not in drawn


@pytest.mark.parametrize("job", ["detector", "classifier"])
def test_a_solver_remembers_a_frame_s_columns(tmp_path, job):
    events = [
        (f"c{n}", word, len(line) > 20)
        for n, line in enumerate(sentences(150))
        for word in line.split()
    ]
    frame = pd.DataFrame(events, columns=["visit", "step", "long"])
    frame.to_csv(file := tmp_path / "log.csv", index=False)
    labelled = {"label_column": "long"} if job == "classifier" else {}
    getattr(hankelspan, f"train_{job}")(frame, id_column="visit", column="step", **labelled).save(
        tmp_path / "m"
    )
    model = hankelspan.load(tmp_path / "m")
    named = [{"id": f"c{n}"} | each for n, each in enumerate(model.apply(sentences(150)))]
    assert model.apply(file) == model.apply(frame) == named
    assert model.evaluate(file)["sequences"] == 150


def test_the_detector_s_score_has_one_convention():
    detector = hankelspan.SpectralDetector(false_alarms=0.1).fit(WORDS * 2)
    normal, odd = WORDS[0], "z" * 30
    assert detector.predict([normal, odd]).tolist() == [1, -1]
    assert (
        detector.score([normal, odd], [1, -1]) == detector.score([normal, odd], [False, True]) == 1
    )
    assert (detector.score([normal], [1]), detector.score([odd], [1])) == (1, 0)
    with pytest.raises(InputError, match="y == 1"):
        detector.score([normal, odd], [0, 1])


def test_a_summary_leads_with_the_data_and_the_quality(cli, text):
    result = cli("learn", text, "-m", "m", "--kind", "blend", "--states", 4, "--json")
    titles = [line[:10].strip() for line in result.err.splitlines()]
    assert titles[:5] == ["Read", "First", "Model", "Held out", "Baseline"]
    assert not {"Rank", "Basis", "Seconds"} & set(titles) and "tally" not in result.err
    assert "tally" in [stage["name"] for stage in result.json["stages"]]
    assert f"{result.json['model']['held_out']['model']:.4f}" in result.err
    assert Path("m").exists()
