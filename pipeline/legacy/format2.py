"""Read the results of finished stores of format 2, whose learners have changed since."""

from dataclasses import asdict, replace

from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.learners.tagger.trained import TaggerSetting, TrainedTagger, settings_to_try
from hankelspan.models.base import Design
from hankelspan.models.blend import lowrank
from hankelspan.models.learned import Learned
from hankelspan.options.learning import UNKNOWN, TaggerOptions
from hankelspan.pipeline.engine.graph import task_name
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.reading import read_corpus, summarise
from hankelspan.pipeline.graphs.selection import summarise_basis
from hankelspan.pipeline.graphs.training import saved_solver
from hankelspan.pipeline.results import BasisSummary, CorpusSummary
from hankelspan.storage.modelfile import SavedModel


def stored_model(run: Run) -> tuple[CorpusSummary, BasisSummary, Learned]:
    """Return the corpus summary, basis summary and model of a finished `learn`."""
    job, checkpoints = run.manifest.job, run.store.checkpoints
    learned = checkpoints.load(Learned, _latest_checkpoint(run, "model"))
    if job.learning and job.learning.vocabulary:
        learned = replace(learned, unknown=UNKNOWN)
    kind, length = learned.predictor.kind, learned.chosen.max_length
    if kind == "blend":
        hankel = HankelSpec("substring", max(lowrank.factored_lengths(length), default=1))
    else:
        hankel = Design(kind, learned.statistic, length).hankel()
    claims = [claim for claim in run.manifest.bases if claim["how"]["hankel"] == asdict(hankel)]
    basis = summarise_basis(hankel, checkpoints.facts(claims[-1]["basis"]) or {})
    corpus = summarise(run, read_corpus(run, job.sources).catalogue)
    return replace(corpus, alphabet=len(learned.alphabet)), basis, learned


def stored_tagger(run: Run, options: TaggerOptions) -> tuple[CorpusSummary, TrainedTagger]:
    """Return the corpus summary and the tagger of a finished `tagger train`.

    A spectral tagger is loaded as it is. Any other is the one that was trained with the most
    accurate of the assessed settings.
    """
    corpus = read_corpus(run, run.manifest.job.sources)
    checkpoints = run.store.checkpoints
    if options.method == "spectral":
        summary = summarise(run, corpus.catalogue)
        return summary, checkpoints.load(TrainedTagger, _latest_checkpoint(run, "tagger"))
    assessed = [
        checkpoints.load(TaggerSetting, name) for name in run.manifest.tasks.get("assess", [])
    ]
    settings = settings_to_try(options)
    tried = [result for s in settings for result in assessed if result.tau == s.tau] or settings[:1]
    best = max(tried, key=lambda setting: setting.accuracy or 0)
    name = task_name("train", 1, [corpus.name, replace(options, tau=None), TaggerSetting(best.tau)])
    trained = replace(checkpoints.load(TrainedTagger, name), chosen=best, tried=tried)
    return summarise(run, corpus.catalogue), trained


def stored_learner(run: Run) -> tuple[CorpusSummary, SavedModel]:
    """Return the corpus summary and the trained learner of a finished `train` job."""
    return saved_solver(
        run, _latest_checkpoint(run, "examples"), _latest_checkpoint(run, "solver"), []
    )


def _latest_checkpoint(run: Run, stage: str) -> str:
    """Return the name of the stage's most recently written checkpoint.

    A run that was resumed with other memory may have made its last checkpoint twice. In a bucket
    the stamps compared are ETags, so the choice between them is arbitrary.
    """

    def modified(name: str) -> str:
        """Return the checkpoint's modification stamp, or "" if it is missing."""
        stat = run.store.backend.stat(f"checkpoints/{name}/zarr.json")
        return stat[1] if stat else ""

    return max(run.manifest.tasks[stage], key=modified)
