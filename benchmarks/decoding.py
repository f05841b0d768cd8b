"""Models as a decoder uses them: ARPA files scored by KenLM, and the cost of a step."""

import math
import shutil
import time
from functools import partial
from pathlib import Path

import hankelspan
from benchmarks.bench import Bench, table
from benchmarks.measure import timed
from benchmarks.words import kenlm, kenlm_perplexity, wikitext
from hankelspan.exchange.escapes import escape

_SHORT, _LONG = 100, 5000
_BRANCHES = "etaoin shr" * 20  # each is stepped to from the same state


def _spelled_out(bench: Bench, file: Path) -> Path:
    """A text with a word for each character, as an ARPA file of characters spells it."""
    lines = file.read_text("utf-8").split("\n")[:-1]
    words = (" ".join(escape(character, ()) for character in line) for line in lines)
    return bench.write(f"words-{file.name}", words)


def _ngrams(arpa: Path) -> int:
    with arpa.open(encoding="utf-8") as file:
        header = file.read(1000).partition("\n\n")[0]
    return sum(int(line.partition("=")[2]) for line in header.splitlines()[1:])


def arpa_files(bench: Bench) -> str:
    """A small run learns from one corpus, and needs no KenLM."""
    novel = [bench.war_and_peace(part) for part in ("train", "test")]
    corpora = [("War and Peace", 6, novel[0], {}, [_spelled_out(bench, file) for file in novel])]
    if not bench.small:
        wiki = [wikitext(bench, part) for part in ("train", "test")]
        corpora.append(("WikiText-2", 5, wiki[0], {"format": "tokens", "keep_blank": True}, wiki))
    rows, ours = [], bench.scratch / "ours.arpa"
    for name, order, corpus, reading, (train, test) in corpora:
        model = hankelspan.learn(corpus, **reading, **bench.pick({}, {"kind": "blend"}))
        export = partial(hankelspan.export, model, ours, order=order, overwrite=True)
        seconds, _ = timed(export, clock=time.process_time)
        scores = ["", "", ""]
        if not bench.small or shutil.which("lmplz"):
            both = kenlm_perplexity(ours, test), kenlm(train, test, order)[0]
            scores = [f"{p:.3f} ({math.log2(p):.4f})" for p in both]
            scores.append(f"{_ngrams(train.with_suffix('.arpa')):,}")
        rows.append([name, order, *scores[:2], _ngrams(ours), scores[2], f"{seconds:.0f}"])
    header = ["", "order", "our perplexity (bits)", "`lmplz`'s", "our n-grams", "`lmplz`'s"]
    return table([*header, "CPU seconds to export"], rows)


def step_costs(bench: Bench) -> str:
    """The two prefixes end alike, and are timed in turns."""
    lines = bench.war_and_peace("train").read_text("utf-8").split("\n")[:4000]
    text = " ".join(lines)[:_LONG]
    designs = {
        "blend": {},
        "window": {"max_length": 5, "states": bench.pick(128, 8)},
        "automaton": {"max_length": 5, "states": bench.pick(60, 8)},
    }
    rows = []
    for kind, options in designs.items():
        model = hankelspan.learn(lines, kind=kind, **options)  # type: ignore[arg-type]
        states = model.start(text[-_SHORT:]), model.start(text)
        rounds = [
            [timed(partial(_branch, state), clock=time.process_time)[0] for state in states]
            for _ in range(bench.pick(100, 2))
        ]
        short, long = (1e6 * min(each) / len(_BRANCHES) for each in zip(*rounds, strict=True))
        rows.append([f"`{kind}`", f"{short:.1f}", f"{long:.1f}", f"{long / short:.2f}"])
    return table(["", f"µs after {_SHORT} symbols", f"after {_LONG:,}", "ratio"], rows)


def _branch(state: hankelspan.PrefixState) -> None:
    for symbol in _BRANCHES:
        state.step(symbol)
