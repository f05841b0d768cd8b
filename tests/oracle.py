"""Slow, obvious versions of what the product computes."""

from collections import Counter

from flint import fmpz_mat

STATISTICS = ("string", "prefix", "suffix", "substring")


def counts(sequences, statistic, max_length=None):
    """Return the statistic f as a Counter of tuples of symbols."""
    f = Counter()
    for sequence in map(tuple, sequences):
        n = len(sequence)
        starts = [0] if statistic in ("string", "prefix") else range(n + 1)
        for i in starts:
            for j in [n] if statistic in ("string", "suffix") else range(i, n + 1):
                if max_length is None or j - i <= max_length:
                    f[sequence[i:j]] += 1
    return f


def entries(f, side=None):
    """Return the non-zeros of H as {(prefix, suffix): count}, with both at most `side` long."""
    cuts = ((x[:i], x[i:], value) for x, value in f.items() for i in range(len(x) + 1))
    return {(p, s): v for p, s, v in cuts if side is None or max(len(p), len(s)) <= side}


def sides(cells):
    """Return the sorted prefixes and the sorted suffixes of some entries."""
    return sorted({p for p, _ in cells}), sorted({s for _, s in cells})


def rank(cells, prefixes=None, suffixes=None):
    """Return the exact rank of a block of H, by default of the complete matrix."""
    if prefixes is None:
        prefixes, suffixes = sides(cells)
    if not (prefixes and suffixes):
        return 0
    return fmpz_mat([[cells.get((p, s), 0) for s in suffixes] for p in prefixes]).rank()


def random_sequences(rng, count=12, longest=7):
    """Return up to `count` random strings over at most five letters."""
    alphabet = "abcde"[: rng.randint(1, 5)]
    return [
        "".join(rng.choices(alphabet, k=rng.randint(0, longest)))
        for _ in range(rng.randint(1, count))
    ]


def spell(strings, alphabet):
    """Decode a `Strings` array into tuples of symbols."""
    rows = (strings[i : i + 1].to_array(int(n))[0] for i, n in enumerate(strings.length))
    return [tuple(alphabet[code - 1] for code in row) for row in rows]
