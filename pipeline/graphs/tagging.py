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
from hankelspan.models.assessment import Assessment, ratio_with_error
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

_MIN_HELD_SEQUENCES = 100  # with fewer in one fold, more folds are held out in turn
_MAX_FOLDS = 5

Fit = Callable[[StoredCorpus], Task]
"""Makes the task that trains one candidate on a corpus."""


def train_tagger(run: Run, options: TaggerOptions) -> tuple[CorpusSummary, TrainedTagger]:
    """Run the `tagger train` job; return the corpus summary and the tagger.

    The setting with the best held-out accuracy is trained on the whole corpus. A counted HMM is the
    baseline, and replaces a factored tagger that is less accurate. If nothing is held out, the
    first setting is trained, and the tagger has no assessment.
    """
    corpus = read_corpus(run, run.manifest.job.sources)
    _check_size(len(corpus.catalogue.alphabet) + 2, options, run.pool.memory)
    settings = [] if options.method in ("spectral", "hmm") else settings_to_try(options)
    baselines: list[Fit] = [partial(_hmm_task, order) for order in hmm.ORDERS]
    candidates: list[Fit] = [partial(_train_task, options, setting) for setting in settings]
    if options.method == "spectral":
        candidates = [partial(_spectral_task, run, options)]

    final = (candidates or baselines)[0]
    chosen = settings[0] if settings else None
    assessment = None
    if folds := _folds(run, options, corpus):
        accuracies = _accuracies(run, baselines + candidates, folds[0])
        baseline = baselines[int(np.argmax(accuracies[: len(baselines)]))]
        candidate_accuracies = accuracies[len(baselines) :]
        final = candidates[int(np.argmax(candidate_accuracies))] if candidates else baseline
        settings = [
            replace(s, accuracy=accuracy)
            for s, accuracy in zip(settings, candidate_accuracies, strict=False)
        ]
        chosen = settings[int(np.argmax(candidate_accuracies))] if settings else None
        assessment = _assess(run, final, baseline, folds)
        if assessment.model < assessment.baseline and options.method == "factored":
            final = baseline
            assessment = _assess(run, baseline, baseline, folds)
    elif len(settings) > 1:
        run.note(f"The corpus is too small to hold data out, so tau is {settings[0].tau:g}.")
        settings = settings[:1]

    task = final(corpus)
    run.compute(task)
    trained = run.store.checkpoints.load(TrainedTagger, task.name)
    trained = replace(trained, chosen=chosen, tried=settings, assessment=assessment)
    return summarise(run, corpus.catalogue), trained


def _check_size(pairs: int, options: TaggerOptions, memory: float) -> None:
    """Refuse a tagger over `pairs` symbol-tag pairs whose tables would not fit in memory."""
    if options.method in ("convex", "spectral"):
        check_table(pairs, options.order, memory, options.method)
    if options.method == "convex" and options.states:
        needed = recovery_bytes(pairs, options.order, options.basis == "hankel", options.states)
        require_memory(
            needed, memory, f"Recovering {options.states:,} states", f"Lower {option('states')}"
        )


def _train_task(options: TaggerOptions, setting: TaggerSetting, corpus: StoredCorpus) -> Task:
    """Return the task that trains a tagger on `corpus` with the hyperparameters in `setting`.

    `options.tau` is left out of the task's name, so that a setting already tried is not retrained.
    """
    return Task("train", tasks.fit_tagger, corpus.name, replace(options, tau=None), setting)


def _hmm_task(order: int, corpus: StoredCorpus) -> Task:
    """Return the task that estimates an HMM of the given order by counting."""
    return Task("hmm", tasks.count_hmm, corpus.name, order)


def _spectral_task(run: Run, options: TaggerOptions, corpus: StoredCorpus) -> Task:
    """Learn a spectral model of symbol-tag sequences; return the task that makes it a tagger.

    The model is of the kind "window", on substrings of up to `options.order` symbol-tag pairs.
    """
    learning = LearnOptions("window", options.states)
    basis = BasisOptions(max_length=options.order, seed=options.seed)
    model, _ = model_task(run, plan_learning(run, learning, basis, corpus), learning)
    return Task("tagger", tasks.tabulate_transducer, corpus.name, model, options.order)


def _folds(
    run: Run, options: TaggerOptions, corpus: StoredCorpus
) -> list[tuple[StoredCorpus, StoredCorpus]]:
    """Return the folds on which taggers are compared, each (the part to fit, the part held out).

    Validation data gives one fold. Without it, there are none for a tiny corpus or a given `tau`,
    and several if one would hold out too few sequences.
    """
    if validation := run.manifest.job.validation:
        held = read_corpus(run, validation)
        _check_tags(corpus.catalogue, held.catalogue)
        return [(corpus, held)]
    if options.tau is not None or corpus.catalogue.symbols < TOO_SMALL:
        return []
    count = min(math.ceil(_MIN_HELD_SEQUENCES / SHARE / corpus.catalogue.sequences), _MAX_FOLDS)
    return [corpus.split(run, options.seed, fold) for fold in range(count)]


def _assess_task(fit: Fit, fold: tuple[StoredCorpus, StoredCorpus]) -> Task:
    """Return the task that scores on `fold[1]` the tagger that `fit` trains on `fold[0]`."""
    return Task("assess", tasks.assess_tagger, fit(fold[0]), fold[1].name)


def _accuracies(run: Run, fits: list[Fit], fold: tuple[StoredCorpus, StoredCorpus]) -> list[float]:
    """Train each of `fits` on `fold[0]`, and return their accuracies on `fold[1]`."""
    return [facts["accuracy"] for facts in run.compute(*(_assess_task(fit, fold) for fit in fits))]


def _assess(
    run: Run, fit: Fit, baseline: Fit, folds: list[tuple[StoredCorpus, StoredCorpus]]
) -> Assessment:
    """Return the accuracy of `fit` over all folds, with its standard error and the baseline's."""
    trials = [[_assess_task(each, fold) for fold in folds] for each in (fit, baseline)]
    run.compute(*chain(*trials))
    figures = []
    for fold_trials in trials:
        parts = [
            run.store.checkpoints.load(tasks.TaggerScores, trial.name) for trial in fold_trials
        ]
        right = np.concatenate([part.right for part in parts])
        lengths = np.concatenate([part.lengths for part in parts])
        figures.append(
            ratio_with_error(right, lengths, sum(part.independent for part in parts) / len(right))
        )
    (accuracy, standard_error), (baseline_accuracy, _) = figures
    return Assessment(
        "symbol_accuracy", accuracy, standard_error, baseline_accuracy, "a counted HMM", len(right)
    )


def _check_tags(training: Catalogue, validation: Catalogue) -> None:
    """Refuse validation data most of whose distinct tags do not occur in the training data."""
    known, used = ({split_pair(pair)[1] for pair in c.alphabet} for c in (training, validation))
    if 2 * len(used - known) > len(used):
        raise InputError(
            f"Most tags of the validation data, such as {min(used - known)!r}, are not in the "
            "training data. Check their letter case, and the order of the columns."
        )
