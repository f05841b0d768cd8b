"""The kernels of the models, each against a slow and obvious form of itself."""

import numpy as np
import pytest

from hankelspan.models import backoff
from hankelspan.models.automaton import AutomatonModel
from hankelspan.sequences.corpus import Corpus


def test_bins_add_up_to_the_positive_weights_and_the_noise_to_the_negative():
    (sums,) = backoff.bin_sums(np.array([[0.3, -0.2, 1.2, -0.5, 1000]]))
    assert sums[:5] == pytest.approx([0.75, 0.55, 0.5, 0.5, 0.2 + 2**0.5 - 1])
    assert (sums[:-1].sum(), sums[-1]) == pytest.approx((1001.5, 0.7))


def test_the_filter_against_its_definition():
    """The weights are of both signs."""
    rng, unigram, mix = np.random.default_rng(0), np.array([0.5, 0.3, 0.2]), 0.1
    initial, transitions, readout, restart = map(
        rng.standard_normal, (4, (2, 4, 4), (3, 4), (2, 4))
    )
    text, state, expected = Corpus.encode(["abbabaab", "ba"], "ab").text, initial, []
    for symbol in text[1:] - 1:
        state = state * np.sign((readout @ state).sum())
        weights = readout @ state
        scales = np.where(weights > 0, 1, -0.5)
        scales *= (1 - mix) / (scales @ weights)
        expected.append((scales * weights + mix * unigram)[symbol])
        moved = scales[symbol] * state @ transitions[symbol] + mix * restart[symbol]
        state = moved if symbol >= 0 else initial
    model = AutomatonModel(initial, transitions, readout, restart, unigram, mix)
    assert model.probabilities(text) == pytest.approx(expected)


@pytest.mark.parametrize("lines", [["ab?" * 100], ["", "a", "b?" * 40, "", "ba" * 9, "aab" * 7]])
def test_both_back_off_folds_get_known_positions_however_few_the_sequences(lines):
    fold = backoff.two_folds(Corpus.encode(lines, "ab"))
    assert len(fold) == sum(len(line.replace("?", "")) + 1 for line in lines)
    assert 0.2 < fold.mean() < 0.8
