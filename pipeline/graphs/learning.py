"""The graph of `learn`: compare designs on held-out data, then fit the best on everything."""

from dataclasses import dataclass, replace

from hankelspan.errors import option
from hankelspan.models.base import Design
from hankelspan.models.candidates import MIN_GAIN, Candidate, best, is_as_good, simplest
from hankelspan.models.learned import Learned
from hankelspan.options.learning import UNKNOWN, LearnOptions
from hankelspan.pipeline.engine.graph import Task, even_groups
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.blending import Blending
from hankelspan.pipeline.graphs.designs import SearchPlan, plan_learning
from hankelspan.pipeline.graphs.factoring import (
    FactoredBlock,
    affordable_states,
    choose_blocks,
    factor_tasks,
    require_states,
    within_memory,
)
from hankelspan.pipeline.graphs.reading import StoredCorpus, read_corpus, summarise
from hankelspan.pipeline.graphs.refinement import refine
from hankelspan.pipeline.graphs.selection import summarise_basis
from hankelspan.pipeline.results import BasisSummary, CorpusSummary
from hankelspan.storage.codec import restore
from hankelspan.tasks import models as tasks
from hankelspan.tasks.timing import FittedTiming, fit_timing

_MORE_MEMORY = f"A higher {option('Cluster.memory_limit')} would allow that."
_CLOSE_MARGIN = 0.01  # share of the bits; another split of the data moves a score by half of this
_MIN_HELD_SYMBOLS = 5000  # on fewer, a model that misses rare transitions looks as good
_TRIGRAM_FAN_IN = 8


@dataclass(frozen=True)
class DesignFit:
    """A design's block, the task of its SVD, and the state counts to try.

    Each of `groups` is scored by one task. The counts ascend, so `groups[-1][-1]` is the largest.
    """

    block: FactoredBlock
    factors: Task
    groups: list[list[int]]


@dataclass(frozen=True)
class ModelChoice:
    """A candidate, and the design that it came from."""

    design: Design
    candidate: Candidate


def learn_model(run: Run) -> tuple[CorpusSummary, BasisSummary | None, Learned]:
    """Run the `learn` job; return the corpus summary, the basis summary and the model.

    If the corpus is a log with times, a model of its durations is fitted and attached too.
    """
    options = run.manifest.job.learning or LearnOptions()
    plan = plan_learning(run, options, run.manifest.job.basis)
    model, basis = model_task(run, plan, options)
    learned = run.store.checkpoints.load(Learned, model.name)
    job = run.manifest.job
    read = read_corpus(run, job.sources)
    if options.vocabulary:
        pooled = len(set(read.catalogue.alphabet).difference(learned.alphabet))
        learned = replace(learned, unknown=UNKNOWN, pooled=pooled)
    if read.timed or job.timed_cases:
        common, seed = (model, learned.unknown, list(read.timed)), job.basis.seed
        identity = [model.name, *common[1:], [source.digest for source in job.timed_cases], seed]
        task = Task("timing", fit_timing, *common, job.timed_cases, seed, identity=identity)
        run.compute(task)
        learned = replace(
            learned, timing=run.store.checkpoints.load(FittedTiming, task.name).timing
        )
    return summarise(run, plan.everything.catalogue), basis, learned


def model_task(
    run: Run, plan: SearchPlan, options: LearnOptions
) -> tuple[Task, BasisSummary | None]:
    """Select and fit the plan's best model; return (its computed task, its basis's summary).

    The summary is None for a user's own basis. If data is held out, the basis method is "span", and
    `options` set at most `vocabulary` and `frequent`, an n-gram model competes too, and wins if it
    is measurably better.
    """
    selection = _ModelSelection(run, plan, options)
    trigrams = _trigram_task(plan.everything)
    chosen = selection.winner()
    if (refined := selection.try_refinement(chosen, trigrams)) and selection.best_automaton:
        chosen = ModelChoice(selection.best_automaton.design, selection.candidates[-1])
    factors, basis = selection.final_fit(chosen, refit=not refined)
    candidate = chosen.candidate
    baseline = _best_baseline(run, plan)
    defaults = LearnOptions(vocabulary=options.vocabulary, frequent=options.frequent)
    if baseline and options == defaults and run.manifest.job.basis.method == "span":
        selection.candidates.append(baseline)
        if not is_as_good(candidate, baseline):
            candidate = baseline
            refined = None
            basis = basis and replace(basis, factored=None)
    arguments = chosen.design, factors, candidate, selection.candidates, refined
    held = plan.held.name if plan.held else None
    model = Task(
        "model", tasks.finish_model, plan.everything.name, trigrams, *arguments, held, baseline
    )
    states = run.compute(model)[0]["chosen"]["states"]
    if options.states and states < options.states:
        run.note(
            f"{option('states', options.states)} is capped at {states}, the rank of the "
            "Hankel block."
        )
    return model, basis


class _ModelSelection:
    """Fits every candidate on the sample and scores it on held-out data, when constructed.

    `tried` holds the candidates by design, and `candidates` all of them. `best_automaton` is None
    if no automaton was tried.
    """

    def __init__(self, run: Run, plan: SearchPlan, options: LearnOptions) -> None:
        """Fit each model configuration in `plan` on a corpus sample, and score it on held-out data.

        This runs the tasks that choose Hankel bases, compute SVDs and train mixtures' gating
        networks. Configurations that exceed a worker's memory are skipped with a note, unless all
        do.
        """
        self.run, self.plan, self.options = run, plan, options
        blocks = choose_blocks(run, plan.fit, plan.spectral)
        fitting = self._within_memory(plan.fit, blocks)
        if 0 < len(fitting) < len(blocks):
            skipped = [block.design for block in blocks if block not in fitting]
            names = " and the ".join(f"{d.kind} of length {d.max_length}" for d in skipped)
            run.note(f"For lack of memory, the {names} could not be tried. {_MORE_MEMORY}")
        self.fits = _plan_fits(run, plan.fit, fitting or blocks, options.states)
        self.blending = plan.blend and Blending.plan(run, plan, plan.blend, options.states)
        gates = self.blending.gates if self.blending else []
        self.tried = _score_candidates(run, plan, self.fits, options, gates)
        automata = [c for scored in self.tried.values() for c in scored if c.kind == "automaton"]
        self.best_automaton = self._choice(best(automata)) if automata else None
        if plan.blend and self.blending:
            partner = self.best_automaton
            automaton = self._predictor_task(partner, refit=False) if partner else None
            bits = (partner and partner.candidate.bits) or 0
            self.tried[plan.blend] = self.blending.candidates(run, plan, automaton, bits)
        self.candidates = [candidate for scored in self.tried.values() for candidate in scored]

    def winner(self) -> ModelChoice:
        """Return the model with the lowest held-out log loss, or the smallest automaton as good.

        "As good" means not measurably worse. Size is ignored if the user fixed the states or
        nothing is held out. With little held-out data, the best-scoring automaton is the only
        automaton considered.
        """
        held = self.plan.held
        automaton = self.best_automaton.candidate if self.best_automaton else None
        if self.options.states or not held:
            return self._choice(best(self.candidates))
        few = held.catalogue.size < _MIN_HELD_SYMBOLS
        rivals = [
            c for c in self.candidates if c == automaton or not (few and c.kind == "automaton")
        ]
        return self._choice(simplest(rivals))

    def try_refinement(self, winner: ModelChoice, trigrams: Task) -> Task | None:
        """Refine the best automaton by Gibbs sampling; return the result's task, or None.

        None means that it was not tried, or lost to `winner`, the best model so far. It is tried if
        `hmm` is set, or `refine` with held-out data. Under `auto` with no fixed states, it is tried
        briefly where an automaton wins or comes close. It then becomes the last of `candidates`,
        kept or not. `trigrams` is the task of the corpus's trigram counts.
        """
        start = self.best_automaton
        if not start:
            return None
        options = self.options
        held = self.plan.held
        rival = winner.candidate
        asked = options.hmm or (options.refine and held)
        if not asked:
            close = (start.candidate.bits or 0) <= (1 + _CLOSE_MARGIN) * (rival.bits or 0)
            if not (options.kind == "auto" and not options.states and held and close):
                return None
            # The slower model has to save enough bits to be worth keeping.
            rival = replace(rival, bits=(1 - MIN_GAIN) * (rival.bits or 0))
        arguments = self._predictor_task(start, refit=False), trigrams, start.candidate, rival
        task, result = refine(self.run, self.plan, options, *arguments, quick=not asked)
        self.candidates.append(result)
        return task

    def final_fit(self, chosen: ModelChoice, refit: bool) -> tuple[Task, BasisSummary | None]:
        """Return the task that fits the `chosen` model, and a summary of its Hankel basis.

        The task computes the SVD factors or, for a blend (a mixture of models), the whole model.
        With `refit`, factors come from the whole corpus, and otherwise from the sample used in the
        search. The summary is None if the user supplied the basis.
        """
        if self.blending and chosen.design == self.plan.blend:
            partner = self.best_automaton if len(chosen.candidate.smoothing) > 1 else None
            automaton = self._predictor_task(partner, refit) if partner else None
            built = self.blending.build(self.run, self.plan, chosen.candidate, automaton)
            return built, self.blending.basis
        fit = self._fit(chosen, refit)
        if fit.block.basis is None:
            return fit.factors, None
        basis = summarise_basis(
            chosen.design.hankel(), self.run.receipts[fit.block.basis.name].facts
        )
        return fit.factors, replace(basis, factored=fit.block.shape)

    def _choice(self, candidate: Candidate) -> ModelChoice:
        """Pair a scored model with its design: the kind, statistic and maximum string length."""
        design = next(design for design, scored in self.tried.items() if candidate in scored)
        return ModelChoice(design, candidate)

    def _fit(self, choice: ModelChoice, refit: bool) -> DesignFit:
        """Return the Hankel block and SVD task for the model `choice`.

        They are those of the search's sample, or with `refit` of the whole corpus. If the whole
        corpus's block does not fit in a worker's memory, the sample's is kept, with a note.
        """
        if not refit or self.plan.fit.name == self.plan.everything.name:
            return self.fits[choice.design]
        design = choice.design
        everything = self.plan.everything
        if blocks := self._within_memory(everything, choose_blocks(self.run, everything, [design])):
            states = self.options.states, choice.candidate.states
            return _plan_fits(self.run, everything, blocks, *states)[design]
        self.run.note(
            f"For lack of memory, the {design.kind} of length {design.max_length} is fitted on "
            f"{self.plan.fit.catalogue.size:,} symbols, and not on all. {_MORE_MEMORY}"
        )
        return self.fits[design]

    def _within_memory(
        self, corpus: StoredCorpus, blocks: list[FactoredBlock]
    ) -> list[FactoredBlock]:
        """Return the Hankel blocks that fit in memory, or all if the user gave a maximum length.

        In that case a block that is too large is not skipped silently: its task fails later.
        """
        asked = self.run.manifest.job.basis.max_length
        return blocks if asked else within_memory(self.run, corpus, blocks)

    def _predictor_task(self, choice: ModelChoice, refit: bool) -> Task:
        """Return the task that builds the next-symbol predictor of the model `choice`.

        It is fitted on the whole corpus if `refit`, and otherwise on the sample used in the search.
        """
        trigrams = _trigram_task(self.plan.everything if refit else self.plan.fit)
        arguments = choice.design, self._fit(choice, refit).factors, choice.candidate, trigrams
        return Task("start", tasks.build_predictor, *arguments)


def _plan_fits(
    run: Run,
    corpus: StoredCorpus,
    blocks: list[FactoredBlock],
    asked: int | None,
    chosen: int | None = None,
) -> dict[Design, DesignFit]:
    """Return the SVD task and the numbers of states to try for each Hankel block.

    The keys are the blocks' designs (model kind, statistic and maximum length). A number that the
    user `asked` for is refused if it does not fit in memory. Otherwise the number already `chosen`,
    or else the design's usual numbers, are capped at what fits.
    """
    groups = []
    if asked and blocks and not run.manifest.finished:
        require_states(run, blocks, asked)
    for block in blocks:
        counts = block.state_counts(asked or chosen)
        max_states = asked or affordable_states(run, block, counts[-1][-1])
        groups.append([sorted({min(n, max_states) for n in group}) for group in counts])
    factors = factor_tasks(run, corpus, blocks, [state_groups[-1][-1] for state_groups in groups])
    return {
        block.design: DesignFit(block, task, state_groups)
        for block, task, state_groups in zip(blocks, factors, groups, strict=True)
    }


def _best_baseline(run: Run, plan: SearchPlan) -> Candidate | None:
    """Return the best n-gram candidate on the held-out data, or None if nothing is held out."""
    if plan.held is None:
        return None
    (facts,) = run.compute(
        Task("baseline", tasks.try_baselines, _trigram_task(plan.fit), plan.held.name)
    )
    return best(restore(tasks.ScoredCandidates, facts, {}).candidates)


def _trigram_task(corpus: StoredCorpus) -> Task:
    """Return the task that sums the trigram counts of all the corpus's shards."""
    shards = range(len(corpus.catalogue.shards))
    parts = [Task("trigrams", tasks.count_trigrams, corpus.name, shard) for shard in shards]
    while len(parts) > 1:
        parts = [
            Task("trigrams", tasks.unite_trigrams, group)
            for group in even_groups(parts, _TRIGRAM_FAN_IN)
        ]
    return parts[0]


def _score_candidates(
    run: Run,
    plan: SearchPlan,
    fits: dict[Design, DesignFit],
    options: LearnOptions,
    extra_tasks: list[Task],
) -> dict[Design, list[Candidate]]:
    """Score models of several sizes on held-out data, and return them grouped by design.

    A design is a model kind, Hankel statistic and maximum string length. `fits` has each one's SVD
    task and numbers of states to try. With nothing held out, only the largest is listed, unscored.
    `extra_tasks` run in the same graph, to keep the workers busy.
    """
    if plan.held is None:
        unrefined = options.refine and not options.hmm
        if unrefined or not (options.kind == "automaton" and options.states):
            skipped = ""
            if unrefined:
                skipped = ", and refinement, which could not be judged, is left out"
            run.note(
                "The corpus is too small to hold any of it out, so default settings are used"
                f"{skipped}."
            )
        return {d: [d.candidate(fit.groups[-1][-1])] for d, fit in fits.items()}
    data = _trigram_task(plan.fit), plan.held.name
    trials = {
        (design, tuple(group)): Task(
            "candidate", tasks.try_candidates, design, fit.factors, group, *data
        )
        for design, fit in fits.items()
        for group in fit.groups
    }
    run.compute(*extra_tasks, *trials.values())
    tried: dict[Design, list[Candidate]] = {design: [] for design in fits}
    for (design, _), facts in zip(trials, run.compute(*trials.values()), strict=True):
        tried[design] += restore(tasks.ScoredCandidates, facts, {}).candidates
    return tried
