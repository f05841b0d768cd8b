"""Write a back-off model in the ARPA format, which KenLM, SRILM and speech decoders read."""

from collections.abc import Iterator, Sequence

import numpy as np

from hankelspan.compiled import Array
from hankelspan.exchange.escapes import escape
from hankelspan.models.arpa.table import BackoffModel

UNKNOWN = "<unk>"
_RESERVED = "<s>", "</s>", "<UNK>"  # KenLM reads the last as <unk>
_NEVER = 1e-99  # the customary probability of <s>


def arpa_text(model: BackoffModel, alphabet: Sequence[str]) -> Iterator[str]:
    """Yield the model's ARPA file, piece by piece. `<unk>` is added if `alphabet` lacks it.

    Symbols are spelled by `escape`, so white space and names such as `<s>` become code points.
    """
    names = np.array(["", *(escape(s, _RESERVED) for s in alphabet), "</s>", "<s>"], object)
    adds_unknown = UNKNOWN not in alphabet
    sizes = [len(level) for level in model.probabilities]
    sizes[0] += adds_unknown
    yield "\\data\\\n" + "".join(f"ngram {n}={size}\n" for n, size in enumerate(sizes, 1))
    for length in range(1, len(sizes) + 1):
        yield f"\n\\{length}-grams:\n"
        if length == 1 and adds_unknown:
            yield f"{np.log10(model.unseen):.7f}\t{UNKNOWN}\n"
        for part, rows in model.ngrams.batches(length):
            ngrams = map(" ".join, zip(*names[rows.T].tolist(), strict=True))
            logs = _logarithms(model.probabilities[length - 1][part])
            if length == len(sizes):
                yield "".join(map("{:.7f}\t{}\n".format, logs, ngrams))
            else:
                backoffs = _logarithms(model.backoffs[length - 1][part])
                yield "".join(map("{:.7f}\t{}\t{:.7f}\n".format, logs, ngrams, backoffs))
    yield "\n\\end\\\n"


def _logarithms(values: Array) -> list[float]:
    """Return the logarithms to the base 10, with -99 for 0."""
    return list(np.log10(np.maximum(values, _NEVER)).tolist())
