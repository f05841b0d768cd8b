import io
import json
import lzma
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import joblib
import pytest
from sklearn.base import clone

import hankelspan

FOLDER = Path(__file__).parents[1] / "data" / "pickles"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
PROBE = ["abba", "ccab", ""]


def unpacked(name):
    return lzma.decompress((FOLDER / f"{name}.xz").read_bytes())


def check(found):
    inputs = list(map(list, PROBE))
    for name in ("window", "automaton", "refined", "hmm"):
        assert type(found[name]) is hankelspan.Model
        assert found[name].score(PROBE) == pytest.approx(EXPECTED[name], rel=1e-5)
    for name in ("factored", "convex", "spectral"):
        assert found[name].tag(inputs) == EXPECTED[name]
    assert found["learner"].score_samples(PROBE) == pytest.approx(EXPECTED["learner"], rel=1e-5)
    assert clone(found["learner"]).states == 3
    assert found["labeller"].predict(inputs) == EXPECTED["labeller"]
    assert found["weights"].minimize().weight("ab") == pytest.approx(EXPECTED["weights"])
    assert found["basis"].rank == EXPECTED["basis"]
    assert found["evaluation"].baselines["bigram"].bits_per_symbol == EXPECTED["evaluation"]
    assert found["cluster"] == hankelspan.Cluster("slurm", jobs=2, directives=("--qos=low",))
    assert type(found["errors"][1]) is hankelspan.InputError


def test_the_first_release_s_pickles_load():
    check(pickle.loads(unpacked("all.pickle")))


@pytest.mark.parametrize("mode", [None, "r"])
def test_old_and_new_joblib_files_load(write, mode):
    found = joblib.load(write("old", unpacked("all.joblib")), mmap_mode=mode)
    check(found)
    joblib.dump(found, new := write("new", ""))
    check(joblib.load(new, mmap_mode=mode))


def test_a_new_pickle_names_public_classes_only():
    """In a process that has asked the package for no name."""
    script = "import pickle, sys; found = pickle.load(sys.stdin.buffer)\n"
    script += "pickle.dump(found, sys.stdout.buffer)"
    options = {"input": unpacked("all.pickle"), "capture_output": True, "check": True}
    written, named = subprocess.run([sys.executable, "-c", script], **options).stdout, set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    check(Recorder(io.BytesIO(written)).load())
    first = "Automaton Basis Cluster Evaluation HankelTagger Model SpectralLearner Tagger"
    first += " HankelspanError InputError RunError"
    classes = {("hankelspan", name) for name in first.split()}
    assert {pair for pair in named if pair[0].startswith("hankelspan")} == classes


def test_a_pickle_holds_the_model_file(tmp_path):
    model = pickle.loads(unpacked("all.pickle"))["window"]
    model.save(tmp_path / "m")
    assert zipfile.is_zipfile(tmp_path / "m")
    assert (tmp_path / "m").read_bytes() in pickle.dumps(model)
