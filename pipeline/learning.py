"""The graph of `learn`: compare designs on held-out data, then fit the best on everything."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from hankelspan.models.choice import WORTH, Candidate, best, simplest
from hankelspan.models.kind import Design
from hankelspan.models.learned import Learned
from hankelspan.options.learning import UNKNOWN, LearnOptions
from hankelspan.pipeline.blending import Blending
from hankelspan.pipeline.designs import Search, plan_learning
from hankelspan.pipeline.factoring import affordable, choose_blocks, factor_tasks, require_states
from hankelspan.pipeline.graph import Task, even_groups
from hankelspan.pipeline.reading import Stored, summarise
from hankelspan.pipeline.refinement import refine
from hankelspan.pipeline.results import BasisSummary, CorpusSummary
from hankelspan.pipeline.run import Run
from hankelspan.pipeline.selection import summarise_basis
from hankelspan.storage.codec import restore
from hankelspan.tasks import models as tasks

_MEASURABLE = 5000  # held-out symbols; on fewer, a model that misses rare steps looks as good


@dataclass(frozen=True)
class Fit:
    """A design's tasks, and the state counts to try, in groups that make a task each."""

    basis: Task
    factors: Task
    groups: list[list[int]]


@dataclass(frozen=True)
class Choice:
    design: Design
    candidate: Candidate


def learn_model(run: Run) -> tuple[CorpusSummary, BasisSummary, Learned]:
    options = run.manifest.job.learning or LearnOptions()
    plan = plan_learning(run, options, run.manifest.job.basis)
    model, basis = model_task(run, plan, options)
    learned = run.store.checkpoints.load(Learned, model.name)
    learned = replace(learned, unknown=UNKNOWN if options.vocabulary else None)
    return summarise(run, plan.everything.catalogue), basis, learned


def model_task(run: Run, plan: Search, options: LearnOptions) -> tuple[Task, BasisSummary]:
    fits, refined = _fits(run, plan.fit, plan.spectral, options.states), None
    blending = plan.blend and Blending.planned(run, plan, plan.blend, options.states)
    tried = _compare(run, plan, fits, options, blending.gates if blending else [])
    automata = {design: own for design, own in tried.items() if design.kind == "automaton"}
    start = _chosen(automata, best) if automata else None
    first = _predictor(plan.fit, fits[start.design], start) if start else None
    if plan.blend and blending:
        bits = (start and start.candidate.bits) or 0
        tried[plan.blend] = blending.candidates(run, plan, first, bits)
    candidates = [candidate for group in tried.values() for candidate in group]
    measurable = plan.held and plan.held.catalogue.size >= _MEASURABLE and not options.states
    chosen, trigrams = _chosen(tried, simplest if measurable else best), _trigrams(plan.everything)
    asked = options.hmm or (options.refine and plan.held)
    if start and first and (asked or _worth_refining(plan, options, chosen)):
        rival = chosen.candidate
        rival = rival if asked else replace(rival, bits=(1 - WORTH) * (rival.bits or 0))
        how = first, trigrams, start.candidate, rival
        refined, result = refine(run, plan, options, *how, quick=not asked)
        candidates.append(result)
        chosen = Choice(start.design, result) if refined else chosen

    def whole(choice: Choice) -> Fit:
        if refined or plan.fit.name == plan.everything.name:
            return fits[choice.design]
        states = options.states, choice.candidate.states
        return _fits(run, plan.everything, [choice.design], *states)[choice.design]

    if blending and chosen.design == plan.blend:
        partner = start if len(chosen.candidate.smoothing) > 1 else None
        automaton = _predictor(plan.everything, whole(partner), partner) if partner else None
        factors, basis = blending.built(run, plan, chosen.candidate, automaton), blending.basis
    else:
        fit = whole(chosen)
        factors = fit.factors
        basis = summarise_basis(chosen.design.hankel(), run.receipts[fit.basis.name].facts)
    arguments = chosen.design, factors, chosen.candidate, candidates, refined
    model = Task("model", tasks.finish_model, plan.everything.name, trigrams, *arguments)
    states = run.compute(model)[0]["chosen"]["states"]
    if options.states and states < options.states:
        run.note(f"--states {options.states} is capped at {states}, the rank of the Hankel block.")
    return model, basis


def _worth_refining(plan: Search, options: LearnOptions, chosen: Choice) -> bool:
    """Where `auto` finds hidden states, a brief refinement is one more candidate."""
    free = options.kind == "auto" and not options.states
    return free and plan.held is not None and chosen.design.kind == "automaton"


def _fits(
    run: Run, corpus: Stored, designs: list[Design], asked: int | None, chosen: int | None = None
) -> dict[Design, Fit]:
    """With the states that the user `asked` for, or else as many as fit of those `chosen`."""
    blocks, groups = choose_blocks(run, corpus, designs), []
    if asked and not run.manifest.finished:
        require_states(run, blocks, asked)
    for block in blocks:
        counts = block.state_counts(asked or chosen)
        most = asked or affordable(run, block, counts[-1][-1])
        groups.append([sorted({min(n, most) for n in group}) for group in counts])
    factors = factor_tasks(run, corpus, blocks, [own[-1][-1] for own in groups])
    return {b.design: Fit(b.basis, *rest) for b, *rest in zip(blocks, factors, groups, strict=True)}  # type: ignore[arg-type]


def _trigrams(corpus: Stored) -> Task:
    shards = range(len(corpus.catalogue.shards))
    parts = [Task("trigrams", tasks.count_trigrams, corpus.name, shard) for shard in shards]
    while len(parts) > 1:
        parts = [Task("trigrams", tasks.unite_trigrams, group) for group in even_groups(parts, 8)]
    return parts[0]


def _compare(
    run: Run, plan: Search, fits: dict[Design, Fit], options: LearnOptions, beside: list[Task]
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


def _chosen(
    tried: dict[Design, list[Candidate]], choose: Callable[[list[Candidate]], Candidate]
) -> Choice:
    chosen = choose([candidate for group in tried.values() for candidate in group])
    return Choice(next(design for design, group in tried.items() if chosen in group), chosen)


def _predictor(corpus: Stored, fit: Fit, choice: Choice) -> Task:
    arguments = choice.design, fit.factors, choice.candidate, _trigrams(corpus)
    return Task("start", tasks.build_predictor, *arguments)
