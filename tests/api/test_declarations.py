"""Public signatures agree with the declared options, and a learner needs only its declaration."""

import inspect
import json
import subprocess
import sys

import pytest

import hankelspan
from hankelspan.api.parameters import parameter_names
from hankelspan.jobs import BASIS, LEARN, LEARNERS, TAGGER
from hankelspan.options import usage
from hankelspan.options.declaration import select
from hankelspan.options.distilling import DistillOptions
from hankelspan.options.reading import SEQUENCE_READING
from tests.helpers import ROOT

DATA = set("self corpus sequences examples labels prefixes path model first second".split())  # noqa: SIM905
SIGNATURES = {
    **{
        job.function: [*job.options, *job.reading, *job.running]
        for job in (BASIS, LEARN, TAGGER, *LEARNERS.values())
    },
    **{f"{job.result}.iter_apply": [*job.apply_options, *job.reading] for job in LEARNERS.values()},
    **{
        f"{job.result}.evaluate": [*job.evaluate_options, *job.reading] for job in LEARNERS.values()
    },
    "Tagger.tag_text": TAGGER.reading,
    "Tagger.evaluate": TAGGER.reading,
    "Model.iter_scores": [*select(usage.ScoreOptions), *SEQUENCE_READING],
    "Model.iter_predictions": [*select(usage.PredictOptions), *SEQUENCE_READING],
    "Model.transform": [*select(usage.TransformOptions), *SEQUENCE_READING],
    "Model.evaluate": [*select(usage.EvaluateOptions), *SEQUENCE_READING],
    "Model.sample": select(usage.SampleOptions),
    "compare": [*select(usage.CompareOptions), *SEQUENCE_READING],
    "export": select(usage.ExportOptions),
    "inspect": select(usage.InspectOptions),
}
UNDECLARED = {"basis": {"strings"}}


def public(name):
    owner, _, member = name.partition(".")
    value = getattr(hankelspan, owner)
    return getattr(value, member) if member else value


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_function_takes_its_declared_options_and_no_others(name):
    taken = set(parameter_names(public(name))) - DATA - UNDECLARED.get(name, set())
    assert taken == {option.name for option in SIGNATURES[name]}


DEFAULTS = SIGNATURES | {
    "distill": select(DistillOptions),
    "SpectralLearner": SIGNATURES["learn"],
    "HankelTagger": SIGNATURES["train_tagger"],
    **{job.estimator: SIGNATURES[job.function] for job in LEARNERS.values()},
}


@pytest.mark.parametrize("name", DEFAULTS)
def test_a_signature_has_the_declared_defaults(name):
    parameters = inspect.signature(public(name)).parameters
    declared = {option.name: option.default for option in DEFAULTS[name]}
    if name in ("learn", "SpectralLearner"):
        declared["states"] = "auto"
    shared = declared.keys() & parameters.keys()
    assert {key: parameters[key].default for key in shared} == {
        key: declared[key] for key in shared
    }


NEW_LEARNER = """
import dataclasses, importlib, json, pickle
import hankelspan.jobs
from tests import toy_learner

class Echo(toy_learner.Regressor):
    kind = "echo"

toy_learner.Echo = Echo
hankelspan.jobs.LEARNERS["echo"] = dataclasses.replace(
    hankelspan.jobs.LEARNERS["regressor"], name="echo", learner="tests.toy_learner:Echo",
    function="train_echo", result="Echo", estimator="EchoEstimator",
)
importlib.reload(hankelspan)
from docs.tools import reference
from hankelspan import cli
from sklearn.base import clone

open("rows.tsv", "w").write("ab\\t1\\nb\\t2\\n")
assert cli.run("echo train rows.tsv -m m -q".split()) == 0
assert cli.run("echo apply m rows.tsv".split()) == 0
print(json.dumps(hankelspan.train_echo(["ab", "b"], [3, 4], states=2).apply(["b"])[0]["value"]))
fitted = clone(hankelspan.EchoEstimator(states=2)).fit(["ab", "b"], [5, 6])
assert fitted.score(["ab", "b"], [5, 6]) == 1
print(json.dumps(pickle.loads(pickle.dumps(fitted)).predict(["b"]).tolist()))
print(json.dumps("".join(reference.pages().values())))
"""


def test_a_declared_learner_has_commands_a_function_an_estimator_and_a_reference(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    command = [sys.executable, "-c", NEW_LEARNER]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *applied, value, predicted, pages = done.stdout.splitlines()
    assert applied == ["1\t1", "2\t2"]
    assert (json.loads(value), json.loads(predicted)) == (4, [6])
    for heading in ("echo train", "echo evaluate", "train_echo", "Echo.apply", "EchoEstimator.fit"):
        assert f"## {heading}\n" in json.loads(pages)


def test_none_is_refused_for_an_option_that_needs_a_value():
    with pytest.raises(hankelspan.InputError, match="statistic is None"):
        hankelspan.basis(["ab"], statistic=None)
