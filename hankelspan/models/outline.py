"""Choose how a learned model is drawn."""

from hankelspan.automata.automaton import arrays_of
from hankelspan.automata.diagram import Diagram
from hankelspan.automata.filtering import FLOOR
from hankelspan.automata.outline import automaton_diagram, common_symbols, merged_diagram
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.learned import Learned
from hankelspan.sequences.timed import TimedCases


def model_diagram(learned: Learned, threshold: float) -> Diagram:
    """Return the diagram of a model, without the edges that are less likely than `threshold`.

    A refined or imported automaton is not smoothed, so its own states are drawn, unless they are
    too many or a weight is negative. Otherwise the nodes are groups of prefixes after which the
    model predicts alike. If it learnt a log's durations, the edges also get median waits.
    """
    model, alphabet = learned.predictor, learned.alphabet
    unigram = model.unigram if isinstance(model, AutomatonModel) else learned.trigrams.unigram
    common = common_symbols(alphabet, unigram, threshold)
    cases = TimedCases(learned.timing.sample, alphabet) if learned.timing else None
    if isinstance(model, AutomatonModel) and model.mix <= FLOOR:
        return automaton_diagram(
            arrays_of(model.to_automaton(alphabet)), alphabet, threshold, common, cases
        )
    return merged_diagram(model, alphabet, unigram, threshold, common, cases)
