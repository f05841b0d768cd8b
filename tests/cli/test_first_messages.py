"""Notes and refusals that name the slips of a first try."""

import pytest

import hankelspan
from hankelspan.jobs import LEARNERS
from tests.reading import examples

QUICK = {"kind": "automaton", "states": 2, "max_length": 3}


def test_a_bare_event_is_pointed_to_json_and_no_store_is_blamed(cli, write):
    log = write("a.csv", "case:concept:name,concept:name\n1,log in\n1,pay\n2,log in\n")
    learn = "learn", log, "--model", "m", "--kind", "automaton", "--states", 2
    assert cli(*learn).code == 0
    cli("predict", "m", write("one", "log in\n")).refused("--format jsonl", "JSON list")
    assert cli("predict", "m", write("one", '["log in"]\n'), "--format", "jsonl").code == 0
    cli(*learn).refused("already exists. Give another --model")


def test_a_classifier_notes_few_examples():
    with pytest.warns(UserWarning, match="12 examples are too few"):
        hankelspan.train_classifier(["ab", "cd"] * 6, ["x", "y"] * 6)


def test_characters_beside_words_are_noted():
    lines = ["a cat sat", "a dog"] * 20
    models = [hankelspan.learn(lines, format=f, **QUICK) for f in ("chars", "tokens")]
    with pytest.warns(UserWarning, match="characters, and those of the other are words"):
        hankelspan.compare(*models, count=10)


def test_an_empty_sequence_is_called_empty():
    result = {"score": 9, "anomalous": True, "position": 0, "line": 1, "sequence": []}
    result |= {"reason": "an unlikely end", "expected": []}
    assert LEARNERS["detector"].format_result(result, None)[0][-1].endswith("the sequence is empty")


def test_a_transducer_refuses_an_unknown_header():
    rows, names = (
        "kat\tk a t\nrat\tr a t\nstuk\ts t u k\n",
        {"column": "woord", "label_column": "uitspraak"},
    )
    with pytest.raises(hankelspan.InputError, match="If it is a header"):
        examples("transducer", "woord\tuitspraak\n" + rows)
    assert len(examples("transducer", "woord\tuitspraak\n" + rows, **names)) == 3
    assert len(examples("transducer", "ui\tœy\n" + rows)) == 4
