"""The graph of `learn`: compare designs on held-out data, then fit the best on everything."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hankelspan.counting.statistic import Hankel
from hankelspan.errors import InputError
from hankelspan.options import BasisOptions, LearnOptions
from hankelspan.pipeline.graph import Task
from hankelspan.pipeline.reading import read_corpus, summarise
from hankelspan.pipeline.refinement import refine
from hankelspan.pipeline.run import Run
from hankelspan.pipeline.selection import (
    Tree,
    check_length,
    plan_trees,
    select_bases,
    summarise_basis,
)
from hankelspan.results import BasisSummary, CorpusSummary
from hankelspan.spectral import heldout, search
from hankelspan.spectral.learned import Learned
from hankelspan.spectral.search import Candidate, Design
from hankelspan.storage.codec import restore
from hankelspan.tasks import spectral as tasks
from hankelspan.tasks.corpora import Catalogue, View
from hankelspan.tasks.selection import Matrix

_LARGEST_CORE = (
    1 << 20
)  # cells; a larger core costs more to finish than its extra rows do to factor


@dataclass(frozen=True)
class Search:
    """What is fitted on, what is held out (None if nothing is), and the designs to compare."""

    catalogue: Catalogue
    everything: View
    fit: View
    held: View | None
    trees: dict[Design, Tree]


@dataclass(frozen=True)
class Fit:
    basis: Task
    factors: Task
    groups: list[list[int]]


def learn_model(run: Run, options: LearnOptions) -> tuple[CorpusSummary, BasisSummary, Learned]:
    plan = plan_learning(run, options, run.manifest.job.basis)
    model, basis = model_task(run, plan, options)
    return summarise(run, plan.catalogue), basis, run.store.checkpoints.load(Learned, model.name)


def plan_learning(run: Run, options: LearnOptions, basis: BasisOptions) -> Search:
    job, refining = run.manifest.job, options.refine or options.hmm
    if options.kind == "window" and basis.statistic != "substring":
        raise InputError("--kind window needs --statistic substring; use --kind automaton.")
    name, catalogue = read_corpus(run, job.sources)
    check_length("substring", basis.max_length or 1, catalogue.longest)
    everything, size = View(name), catalogue.symbols + catalogue.sequences
    most = search.SEARCH_SYMBOLS if size > search.SEARCH_SYMBOLS else None
    fit, held = everything, None
    if job.validation:
        fit = View(name, most=most)
        held = View(read_corpus(run, job.validation, name)[0], most=heldout.ENOUGH * 2)
    elif size >= heldout.TOO_SMALL and (
        refining or not (options.kind == "automaton" and options.states and basis.max_length)
    ):
        fit, held = View(name, "fit", most, seed=basis.seed), View(name, "held", seed=basis.seed)
    (probe,) = plan_trees(run, [Matrix(fit, Hankel("substring", search.LONGEST))])
    sizes = probe.plan.strings_by_length, catalogue.longest
    designs = search.designs(options.kind, basis.statistic, basis.max_length, *sizes)
    if refining and all(design.kind == "window" for design in designs):
        designs += search.designs("automaton", basis.statistic, basis.max_length, *sizes)
    if held is None:  # nothing can be compared: take the longest design of the first kind
        kind = "automaton" if refining else designs[0].kind
        designs = [design for design in designs if design.kind == kind][-1:]
    trees = _trees(run, designs, fit)
    usable = {design: tree for design, tree in trees.items() if tree.plan.windows}
    return Search(catalogue, everything, fit, held, usable or trees)


def model_task(run: Run, plan: Search, options: LearnOptions) -> tuple[Task, BasisSummary]:
    fits = _fits(run, plan.trees, len(plan.catalogue.alphabet), options.states)
    tried = _compare(run, plan, fits, options)
    candidates = [candidate for _, candidate in tried]
    design, chosen = tried[candidates.index(search.best(candidates))]
    refined = None
    if options.refine or options.hmm:
        automata = [
            (design, candidate) for design, candidate in tried if design.kind == "automaton"
        ]
        start, settings = min(automata, key=lambda pair: pair[1].bits or 0)
        spectral = Task(
            "start", tasks.build_predictor, start, fits[start].factors, settings, plan.fit
        )
        views = plan.everything, plan.fit, plan.held
        refined, result = refine(run, options, plan.catalogue, views, spectral, settings, chosen)
        candidates.append(result)
        design, chosen = (start, result) if refined else (design, chosen)
    fit = fits[design]
    if plan.fit != plan.everything and not refined:
        trees = _trees(run, [design], plan.everything)
        fit = _fits(run, trees, len(plan.catalogue.alphabet), options.states or chosen.states)[
            design
        ]
    arguments = plan.everything, design, fit.factors, chosen, candidates, refined
    model = Task("model", tasks.finish_model, *arguments)
    states = run.compute(model)[0]["chosen"]["states"]
    if options.states and states < options.states:
        run.note(f"--states {options.states} is capped at {states}, the rank of the Hankel block.")
    return model, summarise_basis(design.hankel(), run.receipts[fit.basis.name].facts)


def _trees(run: Run, designs: Sequence[Design], view: View) -> dict[Design, Tree]:
    matrices = [Matrix(replace(view, marked=True), design.hankel()) for design in designs]
    return dict(zip(designs, plan_trees(run, matrices, _LARGEST_CORE), strict=True))


def _fits(
    run: Run, trees: dict[Design, Tree], symbols: int, states: int | None
) -> dict[Design, Fit]:
    fits, options = {}, run.manifest.job.basis
    for (design, tree), basis in zip(
        trees.items(), select_bases(run, list(trees.values())), strict=True
    ):
        widened = design.kind == "automaton" and options.method == "span"
        side = max(run.receipts[basis.name].facts["shape"]) + 1
        groups = search.state_groups(design.kind, symbols + 2, side, states)
        blocks = _blocks(design, tree, basis, widened)
        factors = Task("factor", tasks.factorise, design.kind, blocks, groups[-1][-1], options.seed)
        fits[design] = Fit(basis, factors, groups)
    return fits


def _blocks(design: Design, tree: Tree, basis: Task, widened: bool) -> Task:
    rows, columns = (
        [
            Task("frequent", tasks.find_frequent, tree.matrix, b)
            for b in tree.plan.branches(backward)
            if widened
        ]
        for backward in (False, True)
    )
    sides = Task("sides", tasks.widen_basis, tree.matrix, basis, rows, columns)
    longer = replace(tree.matrix, hankel=design.hankel(shifted=True))
    leaves = [
        Task("gather", tasks.gather_leaf, longer, b, sides) for b in tree.plan.branches(False)
    ]
    return Task("blocks", tasks.assemble_blocks, longer, sides, leaves)


def _compare(
    run: Run, plan: Search, fits: dict[Design, Fit], options: LearnOptions
) -> list[tuple[Design, Candidate]]:
    if plan.held is None:
        ((design, fit),) = fits.items()
        if not (options.kind == "automaton" and options.states):
            run.note("The corpus is too small to hold any of it out, so default settings are used.")
        return [(design, search.default_candidate(design, fit.groups[-1][-1]))]
    trials = [
        (
            design,
            Task(
                "candidate", tasks.try_candidates, design, fit.factors, group, plan.fit, plan.held
            ),
        )
        for design, fit in fits.items()
        for group in fit.groups
    ]
    results = run.compute(*(task for _, task in trials))
    return [
        (design, candidate)
        for (design, _), facts in zip(trials, results, strict=True)
        for candidate in restore(tasks.Tried, facts, {}).candidates
    ]
