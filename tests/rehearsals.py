"""Run each job on generated data, to learn which kernels it calls, and with which types.

`python -m tests.rehearsals` writes the result to pipeline/kernels.tsv.
"""

import json
import random
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numba
import numpy as np
from scipy.sparse import csr_array, eye_array

import hankelspan as hs
from hankelspan.compiled import _KernelCache
from hankelspan.formats.blocks import encode_block
from hankelspan.hankel.counting.block import HankelBlock
from hankelspan.hankel.counting.packed import reversed_prefixes
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.stringset import Sieve
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.hankel.counting.tally import tally
from hankelspan.hankel.counting.trie import Trie
from hankelspan.hankel.selection.witnesses import find_witnesses, survey_leaf
from hankelspan.linalg.exact import dense_eliminator, reduce_exactly
from hankelspan.options.reading import Reading
from hankelspan.pipeline import kernels
from hankelspan.sequences.corpus import Corpus

HERE = {"cluster": "none"}
RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices("abcd", k=RANDOM.randint(2, 12))) for _ in range(400)]
TAGGED = [(list(word), list(word.upper())) for word in WORDS[:100]]
SOME = [*WORDS[:20], "a?b"]


def prose(folder):
    """A file like a few pages of a novel: lines of words, over about 60 characters."""
    generator, letters = random.Random(1), [chr(code) for code in range(65, 125)]
    skewed = [1 / rank for rank in range(1, 501)]
    words = ["".join(generator.choices(letters, skewed[:60], k=2 + n % 7)) for n in range(500)]
    lines = (" ".join(generator.choices(words, skewed, k=11)) for _ in range(500))
    (folder / "prose.txt").write_text("\n".join(lines), "utf-8")
    return folder / "prose.txt"


def workers(_folder):
    """The kernels with which a large text is counted and reduced."""
    hankel = HankelSpec("substring", 2)
    table = tally(Corpus.encode(["aa", "ab", "ba", "bb"], "ab"), hankel)
    trie = Trie(WindowTable.merged([table, table]), hankel, Branch())
    trie.size()
    survey_leaf(table, hankel, Branch())
    table.renumbered(np.array([0, 1, 3]), 3)
    (shard,) = encode_block(b"ab\n" * 10_000, "", Reading("chars"), Counter())
    reversed_prefixes(tally(Corpus(shard.text, 2), hankel), [2], 2)
    HankelBlock.count(trie, trie.rows, Sieve([find_witnesses(trie).mirrored().rows]))
    ring = eye_array(300, dtype=int) + csr_array(np.roll(np.eye(300, dtype=int), 1, 0))
    reduce_exactly(csr_array(ring), dense_eliminator(1e9))


def other_bases(folder):
    """Short and long strings, and small and large alphabets, in `basis`, `verify` and a matrix."""
    generator = random.Random(2)
    for symbols, length in ((4, 7), (30, 14), (30, 18), (300, 2)):
        alphabet = [chr(0x100 + code) for code in range(symbols)]
        lines = ("".join(generator.choices(alphabet, k=30)) for _ in range(600))
        corpus, store = folder / f"{length}.txt", folder / str(length)
        corpus.write_text("\n".join(lines), "utf-8")
        hs.basis(corpus, max_length=length, store=store, **HERE)
        hs.verify(store, **HERE)
        hs.hankel_matrix(store).to_automaton(["", *alphabet[:3]], ["", *alphabet[:3]])


def other_models(folder):
    """Each kind of model and its uses, and the model of an event log with times."""
    for options in (
        {"kind": "blend", "max_length": 4},
        {"kind": "window", "max_length": 3},
        {"kind": "automaton", "max_length": 5, "states": 4},
        {"hmm": True, "max_length": 5, "states": 4},
    ):
        model = hs.learn(WORDS, **HERE, **options)
        model.evaluate(SOME)
        model.predict(WORDS[:20])
        model.start("a").step("b")
        hs.compare(model, model, count=20)
    model.to_automaton().log_weight("ab")
    log = folder / "log.csv"
    rows = (f"{n},{s},{n + i * i}" for n, word in enumerate(WORDS) for i, s in enumerate(word))
    log.write_text("\n".join(["case,event,timestamp", *rows]), "utf-8")
    hs.learn(log, kind="window", max_length=3, **HERE).draw(folder / "log.dot")


def learn(folder):
    """The default search, and the blend that it chooses for most real text."""
    hs.learn(prose(folder), **HERE)
    hs.learn(WORDS, kind="blend", max_length=4, **HERE)


def halving(batch):
    return [0.5 ** len(each) for each in batch]


def train_regressor(_folder):
    numbers = [word.count("ab") + len(word) ** 0.5 for word in WORDS]
    return hs.train_regressor(WORDS, numbers, **HERE)


JOBS = {
    "basis": lambda folder: hs.basis(prose(folder), max_length=5, **HERE),
    kernels.WORKERS: workers,
    "learn": learn,
    "detector train": lambda _: hs.train_detector(WORDS, **HERE),
    "classifier train": lambda _: hs.train_classifier(WORDS, ["ab" in w for w in WORDS], **HERE),
    "regressor train": train_regressor,
    "transducer train": lambda _: hs.train_transducer(TAGGED, **HERE),
    "grammar train": lambda _: hs.train_grammar(WORDS[:30], **HERE),
    "tagger train": lambda _: hs.train_tagger(TAGGED, **HERE),
    "distill": lambda _: hs.distill(halving, "ab", budget=300, **HERE),
}


def everything(folder):
    """Every job, the uses of what they make, and their other settings."""
    made = {job: run(folder) for job, run in JOBS.items()}
    for job in ("detector", "classifier", "regressor", "transducer", "grammar"):
        made[f"{job} train"].apply(SOME)
    made["grammar train"].sample()
    for method in ("factored", "convex", "spectral"):
        hs.train_tagger(TAGGED, method=method, **HERE).tag(WORDS[:20])
    other_bases(folder)
    other_models(folder)


def name_of(thing):
    return f"{thing.__module__.removeprefix('hankelspan.')}:{thing.__name__}"


def notation(kind):
    """A numba type as numba's signatures spell it."""
    if isinstance(kind, numba.types.Array) and kind.mutable:
        axes = [":"] * kind.ndim
        if kind.layout != "A":
            axes[0 if kind.layout == "F" else -1] = "::1"
        return f"{notation(kind.dtype)}[{', '.join(axes)}]"
    if isinstance(kind, numba.types.BaseNamedTuple):
        return f"named({name_of(kind.instance_class)!r}, {signature(kind)})"
    if isinstance(kind, numba.types.BaseTuple):
        return f"Tuple({signature(kind)})"
    return "boolean" if kind == numba.boolean else repr(kind)


def signature(kinds):
    return f"({', '.join(map(notation, kinds))}{',' * (len(kinds) == 1)})"


def called_by(job):
    """The name and types of each kernel that Python calls in `job`, found in a new process."""
    command = [sys.executable, "-m", __spec__.name, job]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[1])
    return [tuple(row) for row in json.loads(output)]


def record(run):
    """Return what `run` has numba load, except while it compiles a kernel that calls another."""
    rows, load = [], _KernelCache.load_overload

    def recording(cache, types, context):
        if not context.typing_context.callstack:
            rows.append((name_of(cache._py_func), signature(types)))
        return load(cache, types, context)

    with (
        patch.object(_KernelCache, "load_overload", recording),
        patch.object(kernels, "listed", lambda *_: []),
        patch("hankelspan.cluster.connect.CPU_COUNT", 1),  # one thread keeps the order fixed
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore"),
    ):
        run(Path(folder))
    return rows


def write_table():
    called_by("everything")  # fills the cache, so that no kernel is first met inside another
    jobs = {}
    for job in [*JOBS, "everything"]:
        for row in called_by(job):
            jobs.setdefault(row, []).append(job)
    lines = ["\t".join([*row, ", ".join(names[:-1]) or "other"]) for row, names in jobs.items()]
    kernels.TABLE.write_text("\n".join(["kernel\ttypes\tjobs", *lines, ""]), "utf-8")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(record(JOBS.get(sys.argv[1], everything))))
    else:
        write_table()
