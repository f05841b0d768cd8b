"""The tasks of `tagger train`."""

from __future__ import annotations

from dataclasses import dataclass

from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.learners.tagger import factored
from hankelspan.learners.tagger.convex import FobosSettings, train_convex
from hankelspan.learners.tagger.features import Features
from hankelspan.learners.tagger.hmm import HiddenMarkov
from hankelspan.learners.tagger.lexicon import Lexicon, TaggedCorpus, build_lexicon
from hankelspan.learners.tagger.recovery import recover, tabulate
from hankelspan.learners.tagger.spectral import table_of_window
from hankelspan.learners.tagger.trained import TaggerSetting, TrainedTagger
from hankelspan.limits import require_memory
from hankelspan.models.learned import Learned
from hankelspan.models.window import Window
from hankelspan.options.learning import TaggerOptions
from hankelspan.sequences import heldout
from hankelspan.sequences.splitter import Groups
from hankelspan.tasks.corpora import load_catalogue, load_corpus
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class TaggerScores:
    """A tagger's results on held-out data: for each sequence, its length and the tags got `right`.

    `independent` is the effective number of sequences, discounting copies and overlaps.
    """

    accuracy: float
    right: Array
    lengths: Array
    independent: float


def fit_tagger(
    work: Work, corpus: str, options: TaggerOptions, setting: TaggerSetting
) -> TrainedTagger:
    """Train a factored or a convex tagger on a corpus, with the regularisation `setting.tau`.

    `options.states` is a factored tagger's rank, and long sequences are cut into pieces to train
    one. With `options.states`, a convex tagger's scores are then replaced by those of an automaton
    of that many states.
    """
    if options.method == "factored":
        lexicon, examples = _load_examples(
            work, corpus, classes=True, longest=factored.MAX_SEQUENCE_LENGTH
        )
        model = _fit_factored(work, lexicon, examples, options, setting.tau)
        return TrainedTagger(options.method, lexicon, factored=model, chosen=setting)
    lexicon, examples = _load_examples(work, corpus, classes=False)
    penalty = str(options.penalty)
    hankel = options.basis == "hankel"
    fobos = FobosSettings(setting.tau, options.order, penalty, hankel, options.epochs, options.seed)
    table = train_convex(lexicon, examples, fobos, work.report)
    operators = None
    if options.states:
        operators = recover(table, options.states)
        names = lexicon.pair_names()
        table = tabulate(operators.with_names(names), names, table.lengths)
    return TrainedTagger(options.method, lexicon, table, chosen=setting, operators=operators)


def _fit_factored(
    work: Work, lexicon: Lexicon, examples: TaggedCorpus, options: TaggerOptions, tau: float
) -> factored.FactoredTagger:
    """Train a factored tagger, or refuse a rank whose parameters exceed the task's memory."""
    features = Features.of(lexicon, examples)
    rank = options.states or factored.DEFAULT_RANK
    needed = 16 * rank * sum(features.shape)
    require_memory(needed, work.memory, f"A tagger of rank {rank:,}", f"Lower {option('states')}")
    settings = tau, rank, options.epochs or factored.default_epochs(examples), options.seed
    return factored.train_factored(lexicon, examples, features, *settings, work.report)


def count_hmm(work: Work, corpus: str, order: int) -> TrainedTagger:
    """Estimate an HMM tagger of the given order by counting."""
    lexicon, examples = _load_examples(work, corpus, classes=True)
    return TrainedTagger("hmm", lexicon, hmm=HiddenMarkov.estimate(lexicon, examples, order))


def assess_tagger(work: Work, tagger: str, held: str) -> TaggerScores:
    """Tag the held-out corpus, and count the right tags of each sequence."""
    trained = work.load(TrainedTagger, tagger)
    corpus = load_corpus(work, held)
    right = corpus.lengths - trained.mistakes(corpus, load_catalogue(work, held).alphabet)
    accuracy = float(right.sum() / max(corpus.lengths.sum(), 1))
    return TaggerScores(accuracy, right, corpus.lengths, Groups.of(corpus).independent)


def tabulate_transducer(work: Work, corpus: str, model: str, order: int) -> TrainedTagger:
    """Return a spectral tagger made from the checkpoint `model`, a model of symbol-tag sequences.

    The model's scores are tabulated for a tagger of that `order`, over the symbols and tags of the
    stored corpus named `corpus`.
    """
    learned = work.load(Learned, model)
    lexicon, _ = _load_examples(work, corpus, classes=False)
    assert isinstance(learned.predictor, Window)
    table = table_of_window(learned.predictor, learned.alphabet, lexicon, order)
    return TrainedTagger("spectral", lexicon, table)


def _load_examples(
    work: Work, name: str, classes: bool, longest: int = 0
) -> tuple[Lexicon, TaggedCorpus]:
    """Load the tagged corpus `name`, and return its lexicon and its non-empty sequences.

    With `classes`, symbols seen once are used to learn how to tag unseen ones. Sequences are cut
    into pieces of at most `longest` symbols, unless that is 0.
    """
    corpus = load_corpus(work, name)
    corpus = heldout.cut(corpus, longest) if longest else corpus
    if not corpus.lengths.any():
        raise InputError("The training data holds no tagged symbol.")
    alphabet = load_catalogue(work, name).alphabet
    return build_lexicon(corpus.select(corpus.lengths > 0), alphabet, classes)
