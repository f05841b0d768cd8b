"""Stores of earlier formats. A finished one gives its own result, and stays as it is. Any other
goes on from the corpus that it holds, and becomes a store of the present format.

This module reads the results of format 1, and `format2` those of format 2.
"""

from __future__ import annotations

from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.options.learning import TaggerOptions
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.basis import basis_outcome
from hankelspan.pipeline.graphs.selection import Claim, summarise_basis
from hankelspan.pipeline.results import BasisSummary, CorpusSummary, Outcome, Stage
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.codec import restore
from hankelspan.storage.legacy import format1
from hankelspan.storage.store import STORE_FORMAT
from hankelspan.tasks import corpora, migration
from hankelspan.tasks.tables import Counting

if TYPE_CHECKING:
    from hankelspan.learners.tagger.trained import TrainedTagger
    from hankelspan.models.learned import Learned

_TAGGER_OPTIONS = ("method", "tau", "states", "epochs", "order", "penalty", "basis", "seed")


def keeps_its_result(run: Run) -> bool:
    """If not, the manifest starts afresh, and the job is to be run."""
    manifest, checkpoints = run.manifest, run.store.checkpoints
    if manifest.checkpoint_format == STORE_FORMAT:
        return False
    if manifest.checkpoint_format == 2 and manifest.job.command == "basis":  # its tasks still stand
        manifest.checkpoint_format = STORE_FORMAT
        return False
    kept = {name for names in manifest.tasks.values() for name in names} - set(manifest.dropped)
    sound = partial(format1.sound if manifest.checkpoint_format == 1 else _sound, checkpoints)
    if manifest.finished and all(map(sound, kept)):
        short = manifest.job.command == "basis" and _facts(run, manifest.bases[-1]["name"])
        if not (short and short["unfinished"]):
            for stage, names in manifest.tasks.items():
                count = len(kept.intersection(names))
                run.stages[stage] = Stage(stage, planned=count, reused=count)
            return True
    if manifest.checkpoint_format == 1:
        manifest.dropped = []
    manifest.tasks, manifest.bases, manifest.finished = {}, [], False
    manifest.checkpoint_format = STORE_FORMAT
    return False


def _sound(checkpoints: Checkpoints, name: str) -> bool:
    return checkpoints.facts(name, thorough=True) is not None


def drop_format_1(run: Run) -> None:
    """Once a new result stands, nothing needs the old checkpoints."""
    checkpoints = run.store.checkpoints
    for name in set(checkpoints.names()).difference(run.receipts):
        if format1.holds(checkpoints, name):
            checkpoints.discard(name)


def stored_basis(run: Run, keep_strings: bool) -> Outcome:
    claim, sides = run.manifest.bases[-1], None
    if keep_strings or run.manifest.job.output:
        own = migration.load_basis(
            run.store.checkpoints, claim["name"], claim["matrix"]["view"]
        ).own
        sides = own.rows, own.columns
    alphabet = _facts(run, _catalogue(run))["alphabet"]
    return basis_outcome(run, _corpus(run), _summary(run, claim), sides, alphabet, keep_strings)


def _corpus(run: Run) -> CorpusSummary:
    job, found = run.manifest.job, _facts(run, _catalogue(run))
    sizes = found["sequences"], found["symbols"], len(found["alphabet"])
    return CorpusSummary(len(job.sources), str(job.reading.format), job.reading.encoding, *sizes)


def stored_model(run: Run) -> tuple[CorpusSummary, BasisSummary, Learned]:
    from hankelspan.models.base import Design
    from hankelspan.models.learned import Learned
    from hankelspan.storage.modelfile import tag_predictor

    form, arrays = format1.load(run.store.checkpoints, run.manifest.tasks["model"][0])
    learned = restore(Learned, tag_predictor(form), arrays)
    design = Design(learned.predictor.kind, learned.statistic, learned.chosen.max_length)
    claims = [c for c in run.manifest.bases if c["matrix"]["hankel"] == asdict(design.hankel())]
    return _corpus(run), _summary(run, claims[-1]), learned


def stored_tagger(run: Run, options: TaggerOptions) -> tuple[CorpusSummary, TrainedTagger]:
    from hankelspan.learners.tagger.trained import TaggerSetting, TrainedTagger, settings_to_try

    tasks = run.manifest.tasks
    if "tagger" in tasks:
        found = format1.load(run.store.checkpoints, tasks["tagger"][0])
        return _corpus(run), restore(TrainedTagger, *found)
    assessed = {f["tau"]: f for f in (_facts(run, name) for name in tasks.get("assess", []))}
    settings = settings_to_try(options)
    tried = [TaggerSetting(**assessed[s.tau]) for s in settings if s.tau in assessed] or settings[
        :1
    ]
    best = max(tried, key=lambda setting: setting.accuracy or 0)
    view = {"catalogue": _catalogue(run), "side": "all", "most": None, "marked": False, "seed": 0}
    asked = {name: getattr(options, name) for name in _TAGGER_OPTIONS} | {"tau": None}
    name = format1.name_of("train", view, asked, {"tau": best.tau, "accuracy": None})
    trained = restore(TrainedTagger, *format1.load(run.store.checkpoints, name))
    return _corpus(run), replace(trained, chosen=best, tried=tried)


def claims(run: Run) -> list[Claim]:
    """Copies, in the present format, of each basis and of the corpus that it was found in."""
    found = []
    for claim in run.manifest.bases:
        view, hankel = claim["matrix"]["view"], HankelSpec(**claim["matrix"]["hankel"])
        shards = Task("read", migration.adopt_view, view)
        corpus = Task("alphabet", corpora.catalogue_reads, [shards], "The stored corpus")
        basis = Task("basis", migration.adopt_basis, claim["name"], view)
        run.compute(corpus, basis)
        found.append(Claim(basis.name, corpus.name, Counting(hankel, view["marked"])))
    return found


def _catalogue(run: Run) -> str:
    job = run.manifest.job
    parts = [name for name, _ in format1.parts_of(job.sources, job.reading)]
    return format1.name_of("alphabet", parts, None)


def _summary(run: Run, claim: dict[str, Any]) -> BasisSummary:
    """Format 1 kept the root's evidence alone, so its proofs may rest on two primes below."""
    facts = _facts(run, claim["name"])
    evidence = "two primes" if facts["evidence"] == "proved" else facts["evidence"]
    return summarise_basis(HankelSpec(**claim["matrix"]["hankel"]), facts | {"evidence": evidence})


def _facts(run: Run, name: str) -> dict[str, Any]:
    return format1.facts(run.store.checkpoints, name)
