"""Work follows the size of the job, or the input is refused by a stated limit."""

import json
import subprocess
import sys
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import random_array

import hankelspan
from hankelspan import InputError
from hankelspan.learners.classifier.learner import ClassifierLearner
from hankelspan.linalg import qr
from hankelspan.models.blend.model import Blend
from hankelspan.models.ngram import NgramBaseline
from hankelspan.storage import bundle
from hankelspan.storage.modelfile import write_model
from tests.helpers import missing
from tests.sources import markov_words, random_words

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def predictors():
    """Of a source whose sequences hardly ever end."""
    lines = markov_words(np.random.default_rng(0), 2, 3000, 4)
    kinds = {"blend": {}, "automaton": {"states": 8}, "window": {"states": 12}}
    models = {k: hankelspan.learn(lines, kind=k, max_length=4, **how) for k, how in kinds.items()}
    models["tiny"] = hankelspan.learn(["0123" * 20], kind="window", max_length=3)
    found = {kind: model._learned.predictor for kind, model in models.items()}
    found["both"] = replace(found["blend"], automaton=found["automaton"], share=0.3)
    found["ngram"] = NgramBaseline(models["blend"]._learned.trigrams, 3)
    return models, found


@pytest.mark.parametrize("kind", ["blend", "automaton", "window", "tiny", "both", "ngram"])
@pytest.mark.parametrize("start", [[0], [0, 2, 1], [0, *[1, 3, 2] * 100]])
def test_the_compiled_loop_draws_from_the_model_s_own_distributions(predictors, kind, start):
    model, uniforms = predictors[1][kind], np.random.default_rng(0).random(300) * 0.97
    drawn = model.extend(np.array(start, np.int32), uniforms, 1.0)
    text = np.append(np.int32(start), drawn)
    rows = np.vstack(list(model.distributions(text, np.arange(len(text) - 1) >= len(start) - 1)))
    expected = (rows.cumsum(axis=1) <= uniforms[: len(rows), None]).sum(axis=1) + 1
    assert len(drawn) > 3
    assert drawn.tolist() == (expected % model.outcomes).tolist()


def test_long_samples_take_few_steps_in_python(predictors, monkeypatch):
    calls, advance = [], Blend.advance
    monkeypatch.setattr(Blend, "advance", lambda *given: calls.append(1) or advance(*given))
    assert max(map(len, predictors[0]["blend"].sample(30, seed=0))) > 1000
    assert len(calls) <= 256


def test_sparse_unseen_symbols_add_little_work(predictors, monkeypatch):
    (line,) = markov_words(np.random.default_rng(1), 1, 2000, 4)
    places = []
    score = Blend.probabilities
    line[::200] = ["N"] * 10
    monkeypatch.setattr(
        Blend, "probabilities", lambda m, text: places.append(len(text)) or score(m, text)
    )
    model = predictors[0]["blend"]
    (found,) = model.score([line])
    assert sum(places) < 3 * len(line)
    assert found < model.score([[x.replace("N", known) for x in line] for known in "0123"]).min()


def test_a_batch_counts_rows_times_classes(monkeypatch):
    words = [f"{n:03}" for n in range(200)]
    model = hankelspan.train_classifier(words * 2, words * 2)
    sizes = []
    apply = ClassifierLearner.apply
    monkeypatch.setattr(
        ClassifierLearner,
        "apply",
        lambda m, rows, *r: sizes.append(len(rows)) or apply(m, rows, *r),
    )
    assert model.evaluate(words * 20, words * 20)["sequences"] == 4000
    assert max(sizes) * 200 < 250_000


@pytest.mark.parametrize("damage", ["member", "shape"])
def test_a_model_file_is_not_unpacked_beyond_its_size(tmp_path, damage):
    files = bundle.pack({"x": np.zeros(3)}, hankelspan_model=2)
    if damage == "shape":
        files["x/zarr.json"] = json.dumps(
            json.loads(files["x/zarr.json"]) | {"shape": [10**7]}
        ).encode()
        files[bundle.CHECKSUM] = bundle._checksum(files)
    with (tmp_path / "m").open("wb") as stream:
        write_model(stream, files)
    if damage == "member":
        with zipfile.ZipFile(tmp_path / "m", "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("extra", bytes(50_000_000))
    tracemalloc.start()
    with pytest.raises(InputError, match="not a hankelspan model"):
        hankelspan.load(tmp_path / "m")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000_000


def test_numbers_past_a_limit_are_refused(cli, write):
    rows = write("rows.tsv", "ab\t1\nba\t2\nb\t3\n")
    cli("regressor", "train", rows, "-m", "r", "--states", 2000).refused("limit is 256")
    cli("detector", "train", rows, "-m", "d", "--false-alarms", 5e-324).refused("1e-9")
    assert cli("transducer", "train", rows, "-m", "t").code == 0
    cli("transducer", "apply", "t", rows, "--top", 10**9).refused("limit is 1,000")


def test_the_message_for_no_memory_names_no_flag(cli, monkeypatch):
    def exhausted(*_, **__):
        raise MemoryError

    monkeypatch.setattr("hankelspan.inspect", exhausted)
    result = cli("inspect", "m")
    assert result.code == 1 and "out of memory" in result.err and "--" not in result.err


def test_labels_near_the_largest_number():
    words = random_words(np.random.default_rng(0), 60, 1, 8, "ab")
    labels = [1e307 * (1 + len(word)) for word in words]
    found = hankelspan.train_regressor(words, labels).evaluate(words, labels)
    assert found["r2"] == pytest.approx(1) and found["mae"] < 1e300


def test_a_crash_of_sparseqr_ends_with_a_message(write, monkeypatch):
    if not qr.find_spec("sparseqr"):
        missing("no qr extra")
    matrix = random_array((3000, 2000), density=0.0005, format="csr", rng=0)
    assert qr.independent_columns(matrix).tolist() == qr.pivot_columns(matrix).tolist()
    crash = write("crashing/sparseqr.py", "import os, signal\nos.kill(os.getpid(), signal.SIGSEGV)")
    monkeypatch.setenv("PYTHONPATH", str(crash.parent))
    with pytest.raises(hankelspan.RunError, match="memory runs out"):
        qr.independent_columns(matrix)


WITHOUT_POSIX = """
import sys
import psutil  # its Linux half needs what its Windows half does not
sys.modules["resource"] = sys.modules["fcntl"] = None
import hankelspan
hankelspan.learn(["ab", "aab"] * 9, kind="window", store="s").save("m")
print(hankelspan.load("m").score(["ab"]).size, hankelspan.resume("s").kind)
"""


def test_work_in_one_process_needs_neither_resource_nor_fcntl(tmp_path):
    done = subprocess.run([sys.executable, "-c", WITHOUT_POSIX], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"1", b"window"], done.stderr
    scoring = WITHOUT_POSIX.replace("import psutil", "#").partition("hankelspan.learn")[0]
    scoring += "hankelspan.load('m').score(['ab'])"
    subprocess.run([sys.executable, "-c", scoring], cwd=tmp_path, check=True)
