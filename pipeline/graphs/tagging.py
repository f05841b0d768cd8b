"""The graph of `tagger train`: each setting is a task, so a search resumes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from hankelspan.errors import InputError, option
from hankelspan.learners.tagger import hmm
from hankelspan.learners.tagger.recovery import recovery_bytes
from hankelspan.learners.tagger.table import check_table
from hankelspan.learners.tagger.trained import TaggerSetting, TrainedTagger, settings_to_try
from hankelspan.limits import require_memory
from hankelspan.models.assessment import Assessment, ratio
from hankelspan.options.learning import BasisOptions, LearnOptions, TaggerOptions
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.designs import plan_learning
from hankelspan.pipeline.graphs.learning import model_task
from hankelspan.pipeline.graphs.reading import StoredCorpus, read_corpus, summarise
from hankelspan.pipeline.results import CorpusSummary
from hankelspan.sequences.corpus import split_pair
from hankelspan.sequences.heldout import SHARE, TOO_SMALL
from hankelspan.tasks import tagging as tasks
from hankelspan.tasks.corpora import Catalogue

_ENOUGH = 100  # held-out sequences; with fewer, more folds are held out in turn
_MOST_FOLDS = 5

Fit = Callable[[StoredCorpus], Task]
"""Makes the task that trains one candidate on a corpus."""


def train_tagger(run: Run, options: TaggerOptions) -> tuple[CorpusSummary, TrainedTagger]:
    corpus = read_corpus(run, run.manifest.job.sources)
    _check_size(len(corpus.catalogue.alphabet) + 2, options, run.pool.memory)
    settings = [] if options.method in ("spectral", "hmm") else settings_to_try(options)
    baselines: list[Fit] = [partial(_count_hmm, order) for order in hmm.ORDERS]
    candidates: list[Fit] = [partial(_fit, options, setting) for setting in settings]
    if options.method == "spectral":
        candidates = [partial(_spectral, run, options)]

    final, chosen, assessment = (candidates or baselines)[0], next(iter(settings), None), None
    if folds := _folds(run, options, corpus):
        accuracies = _accuracies(run, baselines + candidates, folds[0])
        baseline = baselines[int(np.argmax(accuracies[: len(baselines)]))]
        own = accuracies[len(baselines) :]
        final = candidates[int(np.argmax(own))] if candidates else baseline
        settings = [
            replace(s, accuracy=accuracy) for s, accuracy in zip(settings, own, strict=False)
        ]
        chosen = settings[int(np.argmax(own))] if settings else None
        assessment = _assess(run, final, baseline, folds)
        if assessment.model < assessment.baseline and options.method == "factored":
            final, assessment = baseline, _assess(run, baseline, baseline, folds)
    elif len(settings) > 1:
        run.note(f"The corpus is too small to hold data out, so tau is {settings[0].tau:g}.")
        settings = settings[:1]

    run.compute(task := final(corpus))
    trained = run.store.checkpoints.load(TrainedTagger, task.name)
    trained = replace(trained, chosen=chosen, tried=settings, assessment=assessment)
    return summarise(run, corpus.catalogue), trained


def _check_size(pairs: int, options: TaggerOptions, memory: float) -> None:
    if options.method in ("convex", "spectral"):
        check_table(pairs, options.order, memory, options.method)
    if options.method == "convex" and options.states:
        needed = recovery_bytes(pairs, options.order, options.basis == "hankel", options.states)
        require_memory(
            needed, memory, f"Recovering {options.states:,} states", f"Lower {option('states')}"
        )


def _fit(options: TaggerOptions, setting: TaggerSetting, corpus: StoredCorpus) -> Task:
    """Named by what decides the result alone, so that a tried setting is not trained again."""
    return Task("train", tasks.fit_tagger, corpus.name, replace(options, tau=None), setting)


def _count_hmm(order: int, corpus: StoredCorpus) -> Task:
    return Task("hmm", tasks.count_hmm, corpus.name, order)


def _spectral(run: Run, options: TaggerOptions, corpus: StoredCorpus) -> Task:
    learning = LearnOptions("window", options.states)
    basis = BasisOptions(max_length=options.order, seed=options.seed)
    model, _ = model_task(run, plan_learning(run, learning, basis, corpus), learning)
    return Task("tagger", tasks.tabulate_transducer, corpus.name, model, options.order)


def _folds(
    run: Run, options: TaggerOptions, corpus: StoredCorpus
) -> list[tuple[StoredCorpus, StoredCorpus]]:
    """Pairs of a part to fit and a part held out. With `--tau` there is nothing to choose."""
    if validation := run.manifest.job.validation:
        held = read_corpus(run, validation)
        _compare_tags(corpus.catalogue, held.catalogue)
        return [(corpus, held)]
    if options.tau is not None or corpus.catalogue.symbols < TOO_SMALL:
        return []
    count = min(math.ceil(_ENOUGH / SHARE / corpus.catalogue.sequences), _MOST_FOLDS)
    return [corpus.split(run, options.seed, fold) for fold in range(count)]


def _trial(fit: Fit, fold: tuple[StoredCorpus, StoredCorpus]) -> Task:
    return Task("assess", tasks.assess_tagger, fit(fold[0]), fold[1].name)


def _accuracies(run: Run, fits: list[Fit], fold: tuple[StoredCorpus, StoredCorpus]) -> list[float]:
    return [facts["accuracy"] for facts in run.compute(*(_trial(fit, fold) for fit in fits))]


def _assess(
    run: Run, fit: Fit, baseline: Fit, folds: list[tuple[StoredCorpus, StoredCorpus]]
) -> Assessment:
    trials = [[_trial(each, fold) for fold in folds] for each in (fit, baseline)]
    run.compute(*chain(*trials))
    figures = []
    for own in trials:
        parts = [run.store.checkpoints.load(tasks.Tagged, trial.name) for trial in own]
        right = np.concatenate([part.right for part in parts])
        lengths = np.concatenate([part.lengths for part in parts])
        figures.append(ratio(right, lengths, sum(part.independent for part in parts) / len(right)))
    return Assessment("symbol_accuracy", *figures[0], figures[1][0], "a counted HMM", len(right))


def _compare_tags(training: Catalogue, validation: Catalogue) -> None:
    known, used = ({split_pair(pair)[1] for pair in c.alphabet} for c in (training, validation))
    if 2 * len(used - known) > len(used):
        raise InputError(
            f"Most tags of the validation data, such as {min(used - known)!r}, are not in the "
            "training data. Check their letter case, and the order of the columns."
        )
