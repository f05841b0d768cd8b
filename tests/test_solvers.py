"""What the four kinds of solver share: stores, model files, the Python API and the output."""

import pickle

import numpy as np
import pandas as pd
import pytest

import hankelspan

pytestmark = pytest.mark.usefixtures("toy_solvers")

ROWS = {
    "detector": ("ab\nabb\n", [None, None], "anomalous", [False, False]),
    "classifier": ("ab\tx\nabb\ty\n", ["x", "y"], "label", ["x", "y"]),
    "regressor": ("ab\t1.5\nabb\t-2\n", [1.5, -2], "value", [1.5, -2]),
    "transducer": ("ab\tA B\nabb\tC\n", [["A", "B"], ["C"]], "output", [["A", "B"], ["C"]]),
}


@pytest.mark.parametrize("kind", ROWS)
def test_train_apply_evaluate_and_inspect(cli, write, kind):
    text, labels, key, answers = ROWS[kind]
    rows, bare = write("rows.tsv" if "\t" in text else "rows", text), write("bare", "ab\nabb\n")
    model = cli(kind, "train", rows, "--model", "m", "--json").json["model"]
    assert (model["kind"], model["total"], model["labels"]) == (kind, 4, labels)
    assert [c["held_out_score"] for c in model["candidates"]] == [1, 2]
    for file in (rows, bare):
        lines = cli(kind, "apply", "m", file, "--json").lines
        assert [(line["line"], line[key]) for line in lines] == list(enumerate(answers, 1))
        assert len(cli(kind, "apply", "m", file).out.splitlines()) == 2
    assert cli(kind, "evaluate", "m", rows, "--json").json["labels"] == labels
    assert "sequences" in cli(kind, "evaluate", "m", rows).out
    assert cli("inspect", "m").out.startswith(kind.capitalize())
    loaded = pickle.loads(pickle.dumps(hankelspan.load("m")))
    assert type(loaded) is getattr(hankelspan, kind.capitalize())
    assert [result[key] for result in loaded.apply(["ab", "abb"])] == answers
    cli("score", "m", bare).refused(f"is a {kind}", f"`hankelspan {kind}`")
    cli("tagger", "tag", "m", bare).refused(f"`hankelspan {kind}`")
    cli("export", "m", "m.json").refused("no single automaton")


def test_python_values_in_every_shape():
    frame = pd.DataFrame({"s": ["ab", "abb"], "y": [1, 2], "other": 0})
    log = pd.DataFrame({"case": [7, 8, 7, 8, 8], "e": list("aabbb"), "y": [1, 2, 1, 2, 2]})
    for arguments, keywords in [
        ([["ab", "abb"], np.array([1, 2])], {}),
        ([["ab", "abb"], np.array([[1], [2]])], {}),
        ([zip(["a b", "a b b"], "12", strict=True)], {"format": "tokens"}),
        ([{1: ["ab"], 2: [list("abb")]}], {}),
        ([frame], {"column": "s", "label_column": "y"}),
        ([frame[["s", "y"]]], {}),
        ([log], {"column": "e", "label_column": "y", "id_column": "case"}),
        ([[["a", "b", "-"], list("abb")], [1, 2]], {"padding": "-"}),
    ]:
        found = hankelspan.train_classifier(*arguments, **keywords).describe()
        assert (found["sequences"], found["labels"]) == ([list("ab"), list("abb")], ["1", "2"])
