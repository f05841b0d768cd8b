"""What the scripts that record a release share: generated data, and ways to run and archive."""

import io
import json
import random
from contextlib import redirect_stdout
from pathlib import Path

import hankelspan
from hankelspan import cli

WORK = Path("/data")
MOVES = [[1, 8, 1], [1, 2, 7], [6, 1, 3]]
EMITS = [[16, 1, 1, 2], [1, 14, 2, 3], [2, 1, 11, 6]]


class Interrupted(BaseException):
    """Ends a run as Ctrl-C does."""


def drawn(count, seed, letters="abc"):
    """Non-empty sequences of a hidden Markov model."""
    rng, found = random.Random(seed), []
    while len(found) < count:
        state, text = 0, ""
        while symbol := rng.choices([*letters, ""], EMITS[state])[0]:
            state, text = rng.choices(range(3), MOVES[state])[0], text + symbol
        found += [text] * bool(text)
    return found


def long_sequences(seed):
    """They share their starts and ends, and are too long for a 64-bit code to spell."""
    rng = random.Random(seed)
    starts, ends = (["".join(rng.choices("abc", k=45)) for _ in range(3)] for _ in range(2))
    return [rng.choice(starts) + rng.choice(ends) for _ in range(12)]


def tagged(count, seed):
    """A tag is its letter in capitals, or a dash after an a."""
    return [
        (
            list(text),
            ["-" if a == "a" else b.upper() for a, b in zip(" " + text, text, strict=False)],
        )
        for text in drawn(count, seed)
    ]


def command(line):
    with redirect_stdout(io.StringIO()) as out:
        assert cli.run([*line.split(), "--quiet"]) == 0, line
    return json.loads(out.getvalue() or "null")


def as_text(corpus):
    if isinstance(corpus[0], str):
        return "\n".join(corpus) + "\n"
    rows = (zip(*example, strict=True) for example in corpus)
    return "".join("".join(f"{a}\t{b}\n" for a, b in pairs) + "\n" for pairs in rows)


def anonymous(entry):
    entry.uid = entry.gid = entry.mtime = 0
    entry.uname = entry.gname = ""
    return entry


INPUTS = drawn(40, 12)


def weights_of(batch):
    return [0.5 ** len(each) * (1 + each.count("a")) for each in batch]


def answers(product):
    if isinstance(product, hankelspan.Basis):
        return {s: list(map("".join, getattr(product, s))) for s in ("prefixes", "suffixes")}
    if isinstance(product, hankelspan.Tagger):
        return {"inputs": INPUTS, "tags": product.tag(INPUTS)}
    if isinstance(product, hankelspan.Model):
        return {"inputs": INPUTS, "scores": product.score(INPUTS).tolist()}
    return {"inputs": INPUTS, "results": product.apply(INPUTS), "facts": product.describe()}
