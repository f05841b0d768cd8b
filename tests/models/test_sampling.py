import random
from collections import Counter

import numpy as np
import pytest

import hankelspan
from hankelspan import InputError
from hankelspan.options.learning import KINDS

LOG = "case,activity\n" + "".join(
    f"c{case},{event}\n" for case in range(40) for event in ("Open ticket", "Wait, long", "Close")
)


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    rng = random.Random(0)
    corpus = rng.choices(["abc", "abb", "ab", "cab", "cac", "b"], [5, 3, 1, 4, 2, 1], k=400)
    return hankelspan.learn(corpus, kind=request.param, max_length=5)


@pytest.mark.parametrize("temperature", [0.5, 1, 3])
def test_a_prompt_is_continued_as_predicted(model, temperature):
    drawn = model.sample(4000, seed=0, prompt="ab", temperature=temperature, max_length=3)
    assert {"".join(sequence[:2]) for sequence in drawn} == {"ab"}
    counts = Counter("".join(sequence[2:]) for sequence in drawn)
    expected = model.predict_proba(["ab"])[0] ** (1 / temperature)
    found = [counts[symbol] / 4000 for symbol in [*model.alphabet, ""]]
    assert found == pytest.approx(expected / expected.sum(), abs=0.03)


@pytest.mark.parametrize("temperature", [0, 1e-9])
def test_no_temperature_is_greedy(model, temperature):
    greedy = ["c"]
    while symbol := model.predict([greedy], top=1)[0][0][0]:
        greedy.append(symbol)
    assert model.sample(3, prompt=["c"], temperature=temperature) == [greedy] * 3


def test_an_unseen_symbol_of_a_prompt_is_passed_over(model):
    with pytest.warns(UserWarning, match=r"never seen in the prompt: \['z'\]"):
        assert model.sample(prompt="cza", temperature=0) == [list("czab")]


def test_bad_prompts_and_temperatures(model):
    for temperature in (-1, np.nan, np.inf, "hot"):
        with pytest.raises(InputError, match="temperature is"):
            model.sample(temperature=temperature)
    with pytest.raises(InputError, match="no room"):
        model.sample(prompt="abc", max_length=2)
    with pytest.raises(InputError, match="prompt cannot be used"):
        model.sample(prompt=[1.5])


def test_prompts_and_ids_of_an_event_log(cli, write):
    log = write("log.csv", LOG.replace("Wait, long", '"Wait, long"'))
    cli("learn", log, "-m", "m", "--id-column", "case", "--column", "activity")
    for prompt in ("Open ticket", '["Open ticket", "Wait, long"]', ""):
        drawn = cli("sample", "m", "-n", 1, "--prompt", prompt, "--temperature", 0, "--json")
        assert (drawn.json, drawn.err) == (["Open ticket", "Wait, long", "Close"], "")
    drawn = cli("sample", "m", "-n", 1, "--prompt", "Close, Open ticket", "--json")
    assert drawn.json[:2] == ["Close", "Open ticket"]
    assert cli("predict", "m", log).out.split("\t")[:2] == ["2", "c0"]
    odd = write("odd.csv", "case,activity\nc,Open ticket\nc,Shout\nc,Close\n")
    assert "1 symbol was unseen" in cli("score", "m", odd).err


def test_a_prompt_of_words(cli, write):
    cli("learn", write("w.txt", "the cat sat\na dog ran\n" * 30), "-m", "m", "--format", "tokens")
    assert cli("sample", "m", "-n", 1, "--prompt", "a dog", "--temperature", 0).out == "a dog ran\n"
    refused = cli("sample", "m", "--temperature", -1)
    refused.refused("--temperature")
    assert refused.out == ""
