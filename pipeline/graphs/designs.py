"""Plan a search: what `learn` fits on, what it holds out, and which designs it compares."""

from dataclasses import dataclass, replace

import numpy as np

from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.models.base import LONGEST, CorpusProfile, Design, Predictor
from hankelspan.models.blend.grams import NODE_BYTES
from hankelspan.options.learning import KINDS, BasisOptions, LearnOptions
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.reading import StoredCorpus, read_corpus
from hankelspan.pipeline.graphs.selection import check_length
from hankelspan.pipeline.graphs.tables import count_windows, survey
from hankelspan.pipeline.graphs.vocabulary import restricted
from hankelspan.sequences import heldout
from hankelspan.tasks.tables import Counting

SEARCH_SYMBOLS = 4_000_000  # settings are compared on at most this much of a corpus
_STRINGS = 30_000_000  # that a blend holds, unless a length is asked for
_GROWTH = 0.3  # strings grow in number as at least about this power of a text's size


@dataclass(frozen=True)
class SearchPlan:
    """What is fitted on, what is held out (None if nothing is), and the designs to compare."""

    everything: StoredCorpus
    fit: StoredCorpus
    held: StoredCorpus | None
    designs: list[Design]

    @property
    def blend(self) -> Design | None:
        return next((design for design in self.designs if design.kind == "blend"), None)

    @property
    def spectral(self) -> list[Design]:
        return [design for design in self.designs if design != self.blend]


def plan_learning(
    run: Run, options: LearnOptions, basis: BasisOptions, corpus: StoredCorpus | None = None
) -> SearchPlan:
    """For the job's corpus, or for `corpus` in its place."""
    job, refining = run.manifest.job, options.refine or options.hmm
    read = [read_corpus(run, sources) for sources in (job.sources, job.validation) if sources]
    read[0] = corpus or read[0]
    everything, *given = restricted(run, read, options.vocabulary) if options.vocabulary else read
    catalogue, fit, held = everything.catalogue, everything, None
    check_length("substring", basis.max_length or 1, catalogue.longest)
    if given:
        fit = everything.sample(run, SEARCH_SYMBOLS, 0)
        held = given[0].sample(run, 2 * heldout.ENOUGH, 0, like=everything)
    elif catalogue.size >= heldout.TOO_SMALL and (
        refining or not (options.kind == "automaton" and options.states and basis.max_length)
    ):
        sample = everything.sample(run, SEARCH_SYMBOLS + heldout.ENOUGH, basis.seed)
        fit, held = sample.split(run, basis.seed, hide=True)
    extent, shards = survey(run, fit, HankelSpec("substring", LONGEST))
    within, size = np.cumsum([*extent.strings, *[0] * LONGEST]), fit.catalogue.size / shards
    most = min(_STRINGS, run.pool.memory / NODE_BYTES)
    room = most / (catalogue.size / size) ** _GROWTH
    found = CorpusProfile(basis.statistic, basis.max_length, within, catalogue.longest, size, room)
    factored = refining or not held or options.states or basis.method != "span"
    designs = propose(found, options.kind, refining, "blend" if factored else "window")
    if catalogue.size > 2 * size and not basis.max_length:
        designs = [_held_by(run, everything, d, most) if d.kind == "blend" else d for d in designs]
    if held is None:  # nothing can be compared: take the longest design of the first kind
        kind = "automaton" if refining else designs[0].kind
        designs = [design for design in designs if design.kind == kind][-1:]
    return SearchPlan(everything, fit, held, designs)


def _held_by(run: Run, corpus: StoredCorpus, design: Design, most: float) -> Design:
    """A sample says little of a large corpus's strings, so they are counted, and the design is
    shortened until it has at `most` so many."""
    how = Counting(HankelSpec("substring", design.max_length), marked=True)
    (tables,) = count_windows(run, [(corpus, how)])
    fitting = int((np.cumsum(tables.extent.strings) <= most).sum()) - 1
    return replace(design, max_length=min(max(fitting, 2), design.max_length))


def propose(
    found: CorpusProfile, kind: str, refining: bool, without: str = "blend"
) -> list[Design]:
    """`auto` does `without` one kind. Refinement starts from an automaton, so it asks for that."""
    return [
        Design(name, found.statistic, length)
        for name in ([name for name in KINDS if name != without] if kind == "auto" else [kind])
        for length in Predictor.of_kind(name).propose(
            found, asked=name == kind or (refining and name == "automaton")
        )
    ]
