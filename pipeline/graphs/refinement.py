"""The graph of `--refine`: two rounds of Gibbs chains, a choice among them, and a last fit."""

from __future__ import annotations

from dataclasses import replace

from hankelspan.errors import option
from hankelspan.models.candidates import Candidate
from hankelspan.models.refine.chain import ChainRecipe
from hankelspan.models.refine.recipes import ChainPlanner, Scouted
from hankelspan.options.learning import LearnOptions
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.designs import SearchPlan
from hankelspan.storage.codec import restore
from hankelspan.tasks import refinement as tasks

_CHAIN_SYMBOLS = 1_500_000  # the sample that a chain is run on
_QUICK_CHAIN_SYMBOLS = 200_000
_FINAL_FIT_SYMBOLS = 6_000_000


def refine(
    run: Run,
    plan: SearchPlan,
    options: LearnOptions,
    spectral: Task,
    trigrams: Task,
    start: Candidate,
    rival: Candidate,
    quick: bool = False,
) -> tuple[Task | None, Candidate]:
    """Improve the `spectral` automaton by Gibbs sampling; return the result's task and candidate.

    A candidate is a model's settings and held-out score: `start` is that of `spectral`, and `rival`
    the one to beat. If `rival` wins, the task is None, unless an HMM was asked for. `trigrams` is
    the task of the corpus's trigram counts. A `quick` run uses two short chains, wins by a lower
    loss alone, with no significance test, and does not tell the user if it loses. The returned task
    refits the result on the whole corpus, or on a sample of a large one.
    """
    catalogue = plan.everything.catalogue
    seed = run.manifest.job.basis.seed
    fit = plan.fit.sample(run, _QUICK_CHAIN_SYMBOLS if quick else _CHAIN_SYMBOLS, seed)
    data = fit.name, (plan.held or fit).name
    sizes = len(catalogue.alphabet), fit.catalogue.size
    budget = ChainPlanner(*sizes, options.states, options.hmm, seed, quick)
    chains = _chain_tasks(run, budget, spectral, start.states, *data)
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
    corpus = plan.everything.sample(run, _CHAIN_SYMBOLS if quick else _FINAL_FIT_SYMBOLS, seed)
    effort = budget.settling_effort(len(mixture.rungs))
    settled = [
        Task("refine", tasks.fit_rung, chains[chain], rung, corpus.name, effort, seed + chain)
        for chain, rung in zip(mixture.chains, mixture.rungs, strict=True)
    ]
    return Task("polish", tasks.join_automata, settled, mixture.shares, trigrams), result


def _chain_tasks(
    run: Run, budget: ChainPlanner, spectral: Task, states: int, fit: str, held: str
) -> list[Task]:
    """Return the tasks of two rounds of Gibbs sampling chains that refine an automaton.

    The first round is run here, to find which type (HMM or probabilistic automaton) and size suit
    the corpus. The second round's chains are of that type, and start somewhat larger. `budget`
    plans both. `spectral` is the task of the starting automaton, which has `states` states. `fit`
    and `held` name the corpora to train and score on.
    """

    def chain(recipe: ChainRecipe) -> Task:
        """Return the task that refines the automaton by one Gibbs sampling chain, per `recipe`."""
        return Task("chain", tasks.run_chain, spectral, recipe, fit, held)

    scouts = budget.scouts(states)
    results = [restore(Scouted, facts["scouted"], {}) for facts in run.compute(*map(chain, scouts))]
    return [*map(chain, scouts + budget.followers(results))]
