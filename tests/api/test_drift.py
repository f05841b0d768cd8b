from itertools import combinations

import numpy as np
import pytest

import hankelspan
from hankelspan.errors import InputError
from tests.learners.test_detector import strings
from tests.logs import orders


def windows(count, seed):
    text = "".join(np.random.default_rng(seed).choice(list("abcdefgh"), count + 30))
    return [text[start : start + 30] for start in range(count)]


SOURCES = {
    "independent": lambda size, seed: strings(size, seed, longest=12),
    "copies": lambda size, seed: strings(size // 4, seed, "abcdef", 20) * 4,
    "overlapping windows": lambda size, seed: windows(5 * size, seed),
    "one long sequence": lambda size, seed: ["".join(strings(10 * size, seed))],
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_two_samples_of_one_source_are_seldom_told_apart(source):
    samples = ((source(300, 2 * n), source(100, 2 * n + 1)) for n in range(30))
    values = np.array([hankelspan.compare(*pair, count=199).p_value for pair in samples])
    assert (values < 0.05).sum() <= 4 and values.mean() > 0.35


def test_the_p_value_is_the_share_of_assignments_that_separate_as_well():
    first, second = ["abab", "ababab", "aba"], ["acac", "acacac", "aca", "acaca"]
    exact = 1 / len(list(combinations(range(7), 3)))
    assert hankelspan.compare(first, second, count=20_000).p_value == pytest.approx(
        exact, abs=0.005
    )
    same = hankelspan.compare(first, first)
    assert same.p_value == 1 and same.transitions == []


def test_a_dropped_activity_is_found_and_named(cli, tmp_path):
    before, after = orders(300, 0), orders(300, 1)
    after = after[(after.activity != "check") | (after.case % 2 == 0)]
    names = {"case": "order", "activity": "step"}
    before.rename(columns=names).to_csv(tmp_path / "a.csv", index=False)
    after.rename(columns=names).to_json(
        tmp_path / "b.jsonl", orient="records", lines=True, date_format="iso"
    )
    flags = "--id-column", "order", "--column", "step"
    found = cli("compare", "a.csv", "b.jsonl", *flags, "--json").json
    assert found["p_value"] < 0.001 and found["sequences"] == [300, 300]
    top = {"from": "order", "to": "check", "first": 1, "second": 0.5, "p_value": 0.0005}
    assert found["transitions"][0] == top == hankelspan.compare(before, after).transitions[0]
    assert "order → check" in cli("compare", "a.csv", "b.jsonl", *flags, "--top", 1).out


def test_a_model_is_not_compared_with_a_corpus():
    model = hankelspan.learn(["ab", "ba"] * 5, kind="window", max_length=2)
    with pytest.raises(InputError, match="two models, or two corpora"):
        hankelspan.compare(model, ["ab"])
    with pytest.raises(InputError, match="for corpora"):
        hankelspan.compare(model, model, format="tokens")
    with pytest.raises(InputError, match="second corpus is empty"):
        hankelspan.compare(["ab"], [])
