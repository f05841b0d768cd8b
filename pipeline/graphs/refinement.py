"""The graph of `--refine`: two rounds of Gibbs chains, a choice among them, and a last fit."""

from __future__ import annotations

from dataclasses import replace

from hankelspan.errors import option
from hankelspan.models.candidates import Candidate
from hankelspan.models.refine.chain import ChainRecipe
from hankelspan.models.refine.recipes import Budget, Scouted
from hankelspan.options.learning import LearnOptions
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.designs import SearchPlan
from hankelspan.storage.codec import restore
from hankelspan.tasks import refinement as tasks

_SEARCHED = 1_500_000  # symbols that a chain sees
_QUICKLY_SEARCHED = 200_000
_SETTLED = 6_000_000  # symbols that the last fit sees


def refine(
    run: Run, plan: SearchPlan, options: LearnOptions, spectral: Task, trigrams: Task,
    start: Candidate, rival: Candidate, quick: bool = False,
) -> tuple[Task | None, Candidate]:  # fmt: skip
    """The refined model's task if it is kept, and its held-out score either way.

    It is kept unless `rival` is better, and in any case if an HMM was asked for. A `quick` run
    has two short chains, is kept only if it has fewer bits, and loses without a note.
    """
    catalogue, seed = plan.everything.catalogue, run.manifest.job.basis.seed
    fit = plan.fit.sample(run, _QUICKLY_SEARCHED if quick else _SEARCHED, seed)
    data = fit.name, (plan.held or fit).name
    sizes = len(catalogue.alphabet), fit.catalogue.size
    budget = Budget(*sizes, options.states, options.hmm, seed, quick)
    chains = _chains(run, budget, spectral, start.states, *data)
    untried = Candidate("hmm" if options.hmm else "refined", start.max_length, 0, [[0.0]])
    rival = replace(rival, slices=[]) if quick else rival  # no test, so bits alone decide
    single = bool(options.states or options.hmm)
    (facts,) = run.compute(Task("mix", tasks.mix_chains, chains, *data, single, untried, rival))
    mixture = restore(tasks.Mixture, facts, {})
    result = mixture.candidate if plan.held else replace(mixture.candidate, bits=None, slices=[])
    if not mixture.kept and quick:
        return None, result
    if not mixture.kept:
        verdict = (
            f"it is kept because of {option('hmm', True)}"
            if options.hmm
            else "the spectral model is kept"
        )
        run.note(f"Refinement did not win on held-out data; {verdict}.")
        if not options.hmm:
            return None, result
    corpus = plan.everything.sample(run, _SEARCHED if quick else _SETTLED, seed)
    effort = budget.settling(len(mixture.rungs))
    settled = [
        Task("refine", tasks.settle, chains[chain], rung, corpus.name, effort, seed + chain)
        for chain, rung in zip(mixture.chains, mixture.rungs, strict=True)
    ]
    return Task("polish", tasks.join_runs, settled, mixture.shares, trigrams), result


def _chains(
    run: Run, budget: Budget, spectral: Task, states: int, fit: str, held: str
) -> list[Task]:
    """The first round finds what form and size suit the corpus, and the second repeats that."""

    def chain(recipe: ChainRecipe) -> Task:
        return Task("chain", tasks.run_chain, spectral, recipe, fit, held)

    scouts = budget.scouts(states)
    found = [restore(Scouted, facts["scouted"], {}) for facts in run.compute(*map(chain, scouts))]
    return [*map(chain, scouts + budget.followers(found))]
