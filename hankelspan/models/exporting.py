"""Turn a learned model into what other tools take: an exact acceptor, or a back-off model."""

from __future__ import annotations

import numpy as np

from hankelspan.automata.acceptor import Acceptor
from hankelspan.automata.automaton import Automaton
from hankelspan.automata.filtering import FLOOR
from hankelspan.errors import InputError, option
from hankelspan.models.arpa.blends import distil_blend
from hankelspan.models.arpa.table import BackoffModel
from hankelspan.models.arpa.windows import baseline_ngrams, likely_ngrams
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.blend.model import Blend
from hankelspan.models.learned import Learned
from hankelspan.models.ngram import NgramBaseline

_MAX_ARCS = 1 << 23  # of the n-gram baseline's acceptor
_DEFAULT_ORDER = 6  # the most that KenLM is built for by default
_MAX_UNSEEN = 1e-6  # the probability that a back-off model sets aside for unseen symbols


def exact_acceptor(learned: Learned) -> Acceptor:
    """Return an acceptor whose weights are the model's probabilities, or raise `InputError`.

    There is one for an n-gram baseline that is not too large, a probabilistic automaton, and a
    smoothed automaton of one state.
    """
    model, alphabet = learned.predictor, learned.alphabet
    if isinstance(model, NgramBaseline) and model.contexts * model.outcomes <= _MAX_ARCS:
        return model.to_acceptor(alphabet)
    if not isinstance(model, AutomatonModel):
        raise InputError(
            f"This {model.kind} model has no exact automaton of a useful size, so no .att file "
            f"could give its scores. Export it as .arpa, or learn with {option('refine', True)}."
        )
    if model.is_probabilistic:
        return Acceptor.of(model.to_automaton(alphabet))
    if model.states == 1 and model.mix > FLOOR:  # smoothed or not, it predicts alike everywhere
        row = model.step(model.begin(1), 0)[1]
        loops = dict(zip(alphabet, row[:-1].reshape(-1, 1, 1), strict=True))
        return Acceptor.of(Automaton([1], loops, row[-1:]))
    raise InputError(
        "This automaton's weights are signed estimates, not its probabilities, and the log "
        f"semiring of an .att file has no negative weights. Learn with {option('refine', True)}, "
        "or export the signed weights as .json."
    )


def longest_ngrams(learned: Learned) -> int:
    """Return the length of a model's longest n-grams, or raise `InputError` for an automaton."""
    model = learned.predictor
    if isinstance(model, AutomatonModel):
        raise InputError(
            "An automaton has no n-grams to write as .arpa. Export it as .att, or learn with "
            f"{option('kind', 'blend')}."
        )
    return model.experts.grams.length if isinstance(model, Blend) else model.reach + 1


def backoff_model(learned: Learned, order: int | None, has_unknown: bool) -> BackoffModel:
    """Return a back-off n-gram model that approximates the learned model.

    Its order is `order`, by default 6, but no more than the model uses. Order 1 also lists one
    bigram that changes nothing, for KenLM. An automaton raises `InputError`. `has_unknown` says
    that the alphabet has a symbol for all others; if not, a little probability is set aside for
    them.
    """
    model, size = learned.predictor, learned.symbols + learned.sequences
    order = min(order or _DEFAULT_ORDER, longest_ngrams(learned))
    if isinstance(model, Blend):
        ngrams, probabilities = distil_blend(model, order, size)
    elif isinstance(model, NgramBaseline):
        ngrams, probabilities = baseline_ngrams(model, order)
    else:
        ngrams, probabilities = likely_ngrams(model, order, learned.trigrams.unigram, size)
    if order == 1:  # KenLM takes no model without bigrams, so list one that changes nothing
        ngrams.add_level(np.array([ngrams.start_mark - 1]), np.array([model.outcomes]))
        probabilities.append(probabilities[0][-2:-1])
    unseen = 0.0 if has_unknown else min(learned.unseen_probability, _MAX_UNSEEN)
    return BackoffModel.normalised(ngrams, probabilities, unseen)
