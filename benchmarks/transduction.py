"""Pronunciations of eight languages from SIGMORPHON 2020, beside Phonetisaurus."""

import os
import subprocess
import unicodedata
from functools import partial
from pathlib import Path
from statistics import fmean

import hankelspan
from benchmarks.bench import Bench, table
from benchmarks.measure import timed
from hankelspan.learners.transducer.error_rates import error_rates

_LANGUAGES = {
    "ady": "Adyghe",
    "bul": "Bulgarian",
    "dut": "Dutch",
    "geo": "Georgian",
    "hun": "Hungarian",
    "jpn": "Japanese",
    "kor": "Korean",
    "vie": "Vietnamese",
}
_DECOMPOSED = "kor", "vie"  # for Phonetisaurus, which does far worse without
_MEASURES = "word errors", "symbol errors", "seconds to train"

Pairs = list[tuple[str, list[str]]]


def transducer(bench: Bench) -> str:
    """Both train on the training file alone. A small run leaves Phonetisaurus out."""
    systems = bench.pick({"hankelspan": _ours, "Phonetisaurus": _theirs}, {"hankelspan": _ours})
    rows = {}
    for code in bench.pick(list(_LANGUAGES), ["kor"]):
        train, test = (_pairs(bench, code, part) for part in ("train", "test"))
        figures = []
        for system in systems.values():
            seconds, outputs = system(bench, code, train, [word for word, _ in test])
            rates = error_rates([word for word, _ in test], outputs, [y for _, y in test])
            figures.append([rates["word_error_rate"], rates["symbol_error_rate"], seconds])
        rows[_LANGUAGES[code]] = [x for measure in zip(*figures, strict=True) for x in measure]
    rows["mean"] = list(map(fmean, zip(*rows.values(), strict=True)))
    header = [f"{measure}, {name}" for measure in _MEASURES for name in systems]
    forms = [form for form in (".2%", ".2%", ".1f") for _ in systems]
    return table(["", *header], ([name, *map(format, row, forms)] for name, row in rows.items()))


def _pairs(bench: Bench, code: str, part: str) -> Pairs:
    lines = (bench.data / "g2p" / f"{code}-{part}.tsv").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines[:: bench.pick(1, 15)])
    return [(word, phones.split()) for word, phones in rows]


def _ours(bench: Bench, code: str, train: Pairs, words: list[str]) -> tuple[float, list[list[str]]]:
    seconds, model = timed(partial(hankelspan.train_transducer, train))
    return seconds, [result["output"] for result in model.apply(words)]


def _theirs(
    bench: Bench, code: str, train: Pairs, words: list[str]
) -> tuple[float, list[list[str]]]:
    """Its files part symbols at spaces, so a word's own spaces are written as another sign."""

    def spelled(word: str) -> str:
        return unicodedata.normalize("NFD" if code in _DECOMPOSED else "NFC", word).replace(
            " ", "▁"
        )

    lexicon = bench.write("lexicon.txt", (f"{spelled(word)}\t{' '.join(y)}" for word, y in train))
    listed = bench.write("words.txt", map(spelled, words))
    run = partial(_phonetisaurus, bench.scratch)
    seconds, _ = timed(partial(run, "train", "--lexicon", str(lexicon), "--seq2_del"))
    said = run("apply", "--model", "train/model.fst", "--word_list", str(listed))
    found = {word: phones for word, *phones in map(str.split, said.splitlines())}
    return seconds, [found.get(spelled(word), []) for word in words]


def _phonetisaurus(folder: Path, program: str, *arguments: str) -> str:
    try:
        from phonetisaurus import guess_environment
    except ImportError:
        raise SystemExit("Install phonetisaurus==0.3.0; see docs/performance.md.") from None
    env = os.environ | guess_environment()
    command = [f"phonetisaurus-{program}", *arguments]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, check=True)
    return done.stdout.decode()
