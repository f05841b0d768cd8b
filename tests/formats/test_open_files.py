"""Open files are read as their paths are, and a model remembers a data frame's columns."""

import copy
import io

import pandas as pd
import pytest

import hankelspan

QUICK = {"kind": "automaton", "states": 3, "max_length": 3}
COLUMNS = {"id_column": "case", "column": "step", "time_column": "when"}
CASES = [["in", "pay", "out"], ["in", "out"], ["in", "pay", "pay", "out"]] * 10
IDS = "".join(f"blk_{n},{' '.join(case)}\n" for n, case in enumerate(CASES))


@pytest.fixture(scope="module")
def frame():
    rows = [(f"c{n}", s, -t) for n, case in enumerate(CASES) for t, s in enumerate(case[::-1])]
    return pd.DataFrame(rows, columns=["case", "step", "when"])


@pytest.fixture(scope="module")
def model(frame):
    return hankelspan.learn(frame, **COLUMNS, **QUICK)


def test_a_detector_finds_the_ids_of_an_open_file(write):
    path = write("n.txt", IDS)
    with path.open() as first, path.open() as second:
        detector = hankelspan.train_detector(first, false_alarms=0.2)
        assert sorted(detector.alphabet) == ["in", "out", "pay"]
        results = detector.apply(second)
    assert results == detector.apply(io.StringIO(IDS))
    assert [result.pop("id") for result in results][:2] == ["blk_0", "blk_1"]
    assert results == detector.apply(CASES)


def test_an_open_log_is_read_from_where_it_stands(write, frame):
    text = frame.to_csv(index=False)
    with write("a.csv", text).open() as file:
        model = hankelspan.learn(file, **COLUMNS, **QUICK)
    with write("b.csv", ("case,step\n" + text).encode("utf-16")).open(encoding="utf-16") as file:
        next(file)
        assert model.score(file).tolist() == model.score(CASES).tolist()


def test_plain_open_files_still_mix_with_values(write):
    with write("words.csv", "ab\nba\n" * 20).open() as file:
        assert sorted(hankelspan.learn(file, validation=["ab"], **QUICK).alphabet) == ["a", "b"]


def test_a_model_remembers_the_columns_of_a_frame(model, frame, write, cli):
    path, expected = write("a.csv", frame.to_csv(index=False)), model.score(CASES).tolist()
    plain = "".join(" ".join(case) + "\n" for case in CASES)
    former = write("plain.txt", plain), plain.splitlines(), pd.DataFrame({"step": CASES})
    for data in (frame, path, io.StringIO(path.read_text()), io.StringIO(IDS), *former):
        assert model.score(data).tolist() == expected
    model.save("m")
    assert len(cli("predict", "m", path, "--json").lines) == len(CASES)


def test_the_learner_takes_columns(model, frame):
    learner = hankelspan.SpectralLearner(**COLUMNS, **QUICK).fit(frame)
    for data in (frame, CASES):
        assert learner.score_samples(data).tolist() == model.score(CASES).tolist()
    for name in ("format", *COLUMNS):
        delattr(learner, name)
    assert copy.copy(learner).get_params()["column"] is None  # as an old pickle is
