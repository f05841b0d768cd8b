"""Plan a search: what `learn` fits on, what it holds out, and which designs it compares."""

from dataclasses import dataclass, replace

import numpy as np

from hankelspan.errors import InputError, option
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.limits import MAX_LENGTH
from hankelspan.models.base import MAX_PROFILED_LENGTH, CorpusProfile, Design, Predictor
from hankelspan.models.blend.grams import NODE_BYTES
from hankelspan.options.learning import KINDS, BasisOptions, LearnOptions
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.factoring import marked_basis
from hankelspan.pipeline.graphs.reading import StoredCorpus, read_corpus
from hankelspan.pipeline.graphs.selection import check_length
from hankelspan.pipeline.graphs.tables import count_windows, survey
from hankelspan.pipeline.graphs.vocabulary import restrict_corpora
from hankelspan.sequences import heldout
from hankelspan.tasks.tables import Counting

SEARCH_SYMBOLS = 4_000_000  # settings are compared on at most this much of a corpus
_STRINGS = 30_000_000  # the most that a blend holds, unless a length is asked for
_GROWTH = 0.3  # strings grow in number as at least about this power of a text's size


@dataclass(frozen=True)
class SearchPlan:
    """The data and the designs of a model search.

    Designs are fitted on `fit` and compared on `held`, which is None if nothing is held out. The
    winner is fitted on `everything`.
    """

    everything: StoredCorpus
    fit: StoredCorpus
    held: StoredCorpus | None
    designs: list[Design]

    @property
    def blend(self) -> Design | None:
        """The settings of the "blend" model (a gated mixture) to try, or None if there is none."""
        return next((design for design in self.designs if design.kind == "blend"), None)

    @property
    def spectral(self) -> list[Design]:
        """The settings of each model to try that is learned by one SVD: all kinds but "blend"."""
        return [design for design in self.designs if design != self.blend]


def plan_learning(
    run: Run, options: LearnOptions, basis: BasisOptions, corpus: StoredCorpus | None = None
) -> SearchPlan:
    """Read the corpus, set held-out data aside, and propose the designs to compare.

    A design is a kind of model with a statistic and a maximum length. The job's validation data is
    held out if it has any. Nothing is held out of a tiny corpus, or if the options leave nothing to
    choose. `corpus`, if given, replaces the job's own.

    The corpora are first restricted to any vocabulary in `options`. Designs are compared on a
    sample of about `SEARCH_SYMBOLS` at most. With nothing held out, or with the user's own basis,
    there is only one design.
    """
    job = run.manifest.job
    refining = options.refine or options.hmm
    read = [read_corpus(run, sources) for sources in (job.sources, job.validation) if sources]
    read[0] = corpus or read[0]
    everything, *validation = (
        restrict_corpora(run, read, options.vocabulary) if options.vocabulary else read
    )
    catalogue = everything.catalogue
    fit, held = everything, None
    check_length("substring", basis.max_length or 1, catalogue.longest)
    if validation:
        fit = everything.sample(run, SEARCH_SYMBOLS, 0)
        held = validation[0].sample(run, 2 * heldout.ENOUGH, 0, like=everything)
    elif sum(catalogue.counted) >= heldout.TOO_SMALL and (
        refining or not (options.kind == "automaton" and options.states and basis.max_length)
    ):
        sample = everything.sample(run, SEARCH_SYMBOLS + heldout.ENOUGH, basis.seed)
        fit, held = sample.split(run, basis.seed, hide=True)
    if job.own_basis:
        return SearchPlan(everything, fit, held, [_design_of_basis(run, fit, everything)])
    extent, shards = survey(run, fit, HankelSpec("substring", MAX_PROFILED_LENGTH))
    within = np.cumsum([*extent.strings, *[0] * MAX_PROFILED_LENGTH])
    size = fit.catalogue.size / shards
    max_strings = min(_STRINGS, run.pool.memory / NODE_BYTES)
    room = max_strings / (catalogue.size / size) ** _GROWTH
    profile = CorpusProfile(
        basis.statistic, basis.max_length, within, catalogue.longest, size, room
    )
    factored = refining or not held or options.states or basis.method != "span"
    designs = propose_designs(profile, options.kind, refining, "blend" if factored else "window")
    if catalogue.size > 2 * size and not basis.max_length:
        designs = [
            _shorten_to_fit(run, everything, d, max_strings) if d.kind == "blend" else d
            for d in designs
        ]
    if held is None:  # nothing can be compared: take the longest design of the first kind
        kind = "automaton" if refining else designs[0].kind
        designs = [design for design in designs if design.kind == kind][-1:]
    return SearchPlan(everything, fit, held, designs)


def _design_of_basis(run: Run, *corpora: StoredCorpus) -> Design:
    """Return the settings for learning an automaton on the basis that the user supplied.

    Their maximum string length just suffices for that basis, encoded for each of `corpora`. The
    last of those is the whole corpus, and the user is told how many basis strings are left out for
    symbols that it lacks. Raises an `InputError` if strings longer than `MAX_LENGTH` would be
    counted, unless the statistic is "string".
    """
    statistic = run.manifest.job.basis.statistic
    marked = run.compute(*(marked_basis(run, corpus) for corpus in corpora))
    if unknown := marked[-1]["unknown"]:
        run.note(
            f"Strings of the basis with symbols that the corpus lacks are left out: {unknown:,}."
        )
    length = 2 * max(facts["longest"] for facts in marked) + 1
    if statistic != "string" and min(length, corpora[-1].catalogue.longest) > MAX_LENGTH:
        raise InputError(
            f"{option('basis')} needs strings of {length:,} symbols to be counted, past the limit "
            f"of {MAX_LENGTH} for the statistic {statistic}."
        )
    return Design("automaton", statistic, length)


def _shorten_to_fit(run: Run, corpus: StoredCorpus, design: Design, max_strings: float) -> Design:
    """Return the model settings `design`, with `max_length` lowered to limit the substrings.

    At most `max_strings` distinct substrings of `corpus` are that long or shorter, except that the
    length is never cut below 2. They are counted exactly, since a sample says little about a large
    corpus.
    """
    counting = Counting(HankelSpec("substring", design.max_length), marked=True)
    (tables,) = count_windows(run, [(corpus, counting)])
    fitting = int((np.cumsum(tables.extent.strings) <= max_strings).sum()) - 1
    return replace(design, max_length=min(max(fitting, 2), design.max_length))


def propose_designs(
    profile: CorpusProfile, kind: str, refining: bool, without: str = "blend"
) -> list[Design]:
    """Return the designs (model kind, statistic, maximum length) to try on the profiled corpus.

    They are of the given `kind` or, for "auto", of every kind except `without`. Refinement starts
    from an automaton, so with `refining` one is always proposed.
    """
    kinds = [name for name in KINDS if name != without] if kind == "auto" else [kind]
    return [
        Design(name, profile.statistic, length)
        for name in kinds
        for length in Predictor.of_kind(name).propose(
            profile, asked=name == kind or (refining and name == "automaton")
        )
    ]
