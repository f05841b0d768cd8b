"""The graph of `learn`: compare designs on held-out data, then fit the best on everything."""

from dataclasses import dataclass, replace

from hankelspan.errors import option
from hankelspan.models.base import Design
from hankelspan.models.candidates import WORTH, Candidate, best, is_as_good, simplest
from hankelspan.models.learned import Learned
from hankelspan.options.learning import UNKNOWN, LearnOptions
from hankelspan.pipeline.engine.graph import Task, even_groups
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.blending import Blending
from hankelspan.pipeline.graphs.designs import SearchPlan, plan_learning
from hankelspan.pipeline.graphs.factoring import (
    FactoredBlock,
    affordable,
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

_MORE_MEMORY = f"A higher {option('Cluster.memory_limit')} would allow that."
_CLOSE = 0.01  # of the bits; another split of the data moves the kinds by half of this
_MEASURABLE = 5000  # held-out symbols; on fewer, a model that misses rare steps looks as good


@dataclass(frozen=True)
class DesignFit:
    """A design's tasks, and the state counts to try, in groups that make a task each."""

    block: FactoredBlock
    factors: Task
    groups: list[list[int]]


@dataclass(frozen=True)
class ModelChoice:
    design: Design
    candidate: Candidate


def learn_model(run: Run) -> tuple[CorpusSummary, BasisSummary, Learned]:
    options = run.manifest.job.learning or LearnOptions()
    plan = plan_learning(run, options, run.manifest.job.basis)
    model, basis = model_task(run, plan, options)
    learned = run.store.checkpoints.load(Learned, model.name)
    if options.vocabulary:
        read = read_corpus(run, run.manifest.job.sources).catalogue.alphabet
        pooled = len(set(read).difference(learned.alphabet))
        learned = replace(learned, unknown=UNKNOWN, pooled=pooled)
    return summarise(run, plan.everything.catalogue), basis, learned


def model_task(run: Run, plan: SearchPlan, options: LearnOptions) -> tuple[Task, BasisSummary]:
    contest, trigrams = _Contest(run, plan, options), _trigrams(plan.everything)
    chosen = contest.winner()
    if (refined := contest.refined(chosen, trigrams)) and contest.start:
        chosen = ModelChoice(contest.start.design, contest.candidates[-1])
    factors, basis = contest.final(chosen, refit=not refined)
    candidate, baseline = chosen.candidate, _baseline(run, plan)
    free = options == LearnOptions(vocabulary=options.vocabulary, frequent=options.frequent)
    if baseline and free and run.manifest.job.basis.method == "span":
        contest.candidates.append(baseline)
        if not is_as_good(candidate, baseline):
            candidate, refined, basis = baseline, None, replace(basis, factored=None)
    arguments = chosen.design, factors, candidate, contest.candidates, refined
    checked = plan.held and plan.held.name, baseline
    model = Task("model", tasks.finish_model, plan.everything.name, trigrams, *arguments, *checked)
    states = run.compute(model)[0]["chosen"]["states"]
    if options.states and states < options.states:
        run.note(
            f"{option('states', options.states)} is capped at {states}, the rank of the "
            "Hankel block."
        )
    return model, basis


class _Contest:
    """Every candidate, scored on held-out data. `start` is the best automaton, if one was tried."""

    def __init__(self, run: Run, plan: SearchPlan, options: LearnOptions) -> None:
        self.run, self.plan, self.options = run, plan, options
        blocks = choose_blocks(run, plan.fit, plan.spectral)
        if len(roomy := self._roomy(plan.fit, blocks)) < len(blocks) and roomy:
            left = [block.design for block in blocks if block not in roomy]
            names = " and the ".join(f"{d.kind} of length {d.max_length}" for d in left)
            run.note(f"For lack of memory, the {names} could not be tried. {_MORE_MEMORY}")
        self.fits = _fits(run, plan.fit, roomy or blocks, options.states)
        self.blending = plan.blend and Blending.planned(run, plan, plan.blend, options.states)
        gates = self.blending.gates if self.blending else []
        self.tried = _compare(run, plan, self.fits, options, gates)
        automata = [c for own in self.tried.values() for c in own if c.kind == "automaton"]
        self.start = self._choice(best(automata)) if automata else None
        if plan.blend and self.blending:
            automaton = self._predictor(self.start, refit=False) if self.start else None
            bits = (self.start and self.start.candidate.bits) or 0
            self.tried[plan.blend] = self.blending.candidates(run, plan, automaton, bits)
        self.candidates = [candidate for own in self.tried.values() for candidate in own]

    def winner(self) -> ModelChoice:
        """On little held-out data, only the best automaton may win by being simpler."""
        held, start = self.plan.held, self.start and self.start.candidate
        if self.options.states or not held:
            return self._choice(best(self.candidates))
        few = held.catalogue.size < _MEASURABLE
        rivals = [c for c in self.candidates if c == start or not (few and c.kind == "automaton")]
        return self._choice(simplest(rivals))

    def refined(self, winner: ModelChoice, trigrams: Task) -> Task | None:
        """The refined model, if it is to be kept; it is the last candidate either way. Where
        an automaton wins or comes close, `auto` tries a brief refinement unasked."""
        options, held, rival = self.options, self.plan.held, winner.candidate
        asked = options.hmm or (options.refine and held)
        close = self.start and (self.start.candidate.bits or 0) <= (1 + _CLOSE) * (rival.bits or 0)
        free = options.kind == "auto" and not options.states and close
        if not self.start or not (asked or (free and held)):
            return None
        rival = rival if asked else replace(rival, bits=(1 - WORTH) * (rival.bits or 0))
        how = self._predictor(self.start, refit=False), trigrams, self.start.candidate, rival
        task, result = refine(self.run, self.plan, options, *how, quick=not asked)
        self.candidates.append(result)
        return task

    def final(self, chosen: ModelChoice, refit: bool) -> tuple[Task, BasisSummary]:
        """What the model is made of, and its basis; with `refit`, on the whole corpus."""
        if self.blending and chosen.design == self.plan.blend:
            partner = self.start if len(chosen.candidate.smoothing) > 1 else None
            automaton = self._predictor(partner, refit) if partner else None
            built = self.blending.built(self.run, self.plan, chosen.candidate, automaton)
            return built, self.blending.basis
        fit = self._fit(chosen, refit)
        basis = summarise_basis(
            chosen.design.hankel(), self.run.receipts[fit.block.basis.name].facts
        )
        return fit.factors, replace(basis, factored=fit.block.shape)

    def _choice(self, candidate: Candidate) -> ModelChoice:
        return ModelChoice(next(d for d, own in self.tried.items() if candidate in own), candidate)

    def _fit(self, choice: ModelChoice, refit: bool) -> DesignFit:
        if not refit or self.plan.fit.name == self.plan.everything.name:
            return self.fits[choice.design]
        design, everything = choice.design, self.plan.everything
        if blocks := self._roomy(everything, choose_blocks(self.run, everything, [design])):
            states = self.options.states, choice.candidate.states
            return _fits(self.run, everything, blocks, *states)[design]
        self.run.note(
            f"For lack of memory, the {design.kind} of length {design.max_length} is fitted on "
            f"{self.plan.fit.catalogue.size:,} symbols, and not on all. {_MORE_MEMORY}"
        )
        return self.fits[design]

    def _roomy(self, corpus: StoredCorpus, blocks: list[FactoredBlock]) -> list[FactoredBlock]:
        """A length that was asked for is refused if it does not fit. Any other is passed over."""
        asked = self.run.manifest.job.basis.max_length
        return blocks if asked else within_memory(self.run, corpus, blocks)

    def _predictor(self, choice: ModelChoice, refit: bool) -> Task:
        trigrams = _trigrams(self.plan.everything if refit else self.plan.fit)
        arguments = choice.design, self._fit(choice, refit).factors, choice.candidate, trigrams
        return Task("start", tasks.build_predictor, *arguments)


def _fits(
    run: Run,
    corpus: StoredCorpus,
    blocks: list[FactoredBlock],
    asked: int | None,
    chosen: int | None = None,
) -> dict[Design, DesignFit]:
    """With the states that the user `asked` for, or else as many as fit of those `chosen`."""
    groups = []
    if asked and blocks and not run.manifest.finished:
        require_states(run, blocks, asked)
    for block in blocks:
        counts = block.state_counts(asked or chosen)
        most = asked or affordable(run, block, counts[-1][-1])
        groups.append([sorted({min(n, most) for n in group}) for group in counts])
    factors = factor_tasks(run, corpus, blocks, [own[-1][-1] for own in groups])
    return {b.design: DesignFit(b, *rest) for b, *rest in zip(blocks, factors, groups, strict=True)}  # type: ignore[arg-type]


def _baseline(run: Run, plan: SearchPlan) -> Candidate | None:
    """The best n-gram model on the held-out data."""
    if plan.held is None:
        return None
    (facts,) = run.compute(
        Task("baseline", tasks.try_baselines, _trigrams(plan.fit), plan.held.name)
    )
    return best(restore(tasks.Tried, facts, {}).candidates)


def _trigrams(corpus: StoredCorpus) -> Task:
    shards = range(len(corpus.catalogue.shards))
    parts = [Task("trigrams", tasks.count_trigrams, corpus.name, shard) for shard in shards]
    while len(parts) > 1:
        parts = [Task("trigrams", tasks.unite_trigrams, group) for group in even_groups(parts, 8)]
    return parts[0]


def _compare(
    run: Run,
    plan: SearchPlan,
    fits: dict[Design, DesignFit],
    options: LearnOptions,
    beside: list[Task],
) -> dict[Design, list[Candidate]]:
    """The tasks `beside` run in the same graph."""
    if plan.held is None:
        unrefined = options.refine and not options.hmm
        if unrefined or not (options.kind == "automaton" and options.states):
            skipped = ", and refinement, which could not be judged, is left out" * unrefined
            run.note(
                "The corpus is too small to hold any of it out, so default settings are used"
                f"{skipped}."
            )
        return {d: [d.candidate(fit.groups[-1][-1])] for d, fit in fits.items()}
    data = _trigrams(plan.fit), plan.held.name
    trials = {
        (design, tuple(group)): Task(
            "candidate", tasks.try_candidates, design, fit.factors, group, *data
        )
        for design, fit in fits.items()
        for group in fit.groups
    }
    run.compute(*beside, *trials.values())
    tried: dict[Design, list[Candidate]] = {design: [] for design in fits}
    for (design, _), facts in zip(trials, run.compute(*trials.values()), strict=True):
        tried[design] += restore(tasks.Tried, facts, {}).candidates
    return tried
