"""Decide what to do with a store of an earlier format, and read the results of format 1.

A finished store gives its own result, and stays as it is. Any other goes on from the corpus that it
holds, and becomes a store of the present format. `format2` reads the results of format 2.
"""

from __future__ import annotations

from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.strings import Strings
from hankelspan.options.learning import TaggerOptions
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.basis import basis_outcome
from hankelspan.pipeline.graphs.selection import Claim, summarise_basis
from hankelspan.pipeline.results import BasisSummary, CorpusSummary, Outcome, Stage
from hankelspan.storage.codec import restore
from hankelspan.storage.legacy import format1
from hankelspan.storage.store import STORE_FORMAT, Manifest, Store
from hankelspan.tasks import corpora, migration
from hankelspan.tasks.selection import load_basis
from hankelspan.tasks.tables import Counting

if TYPE_CHECKING:
    from hankelspan.learners.tagger.trained import TrainedTagger
    from hankelspan.models.learned import Learned

_TAGGER_OPTIONS = ("method", "tau", "states", "epochs", "order", "penalty", "basis", "seed")


def keeps_its_result(run: Run) -> bool:
    """Return whether the store is a finished, intact one of an earlier format.

    If so, its stages are reported as reused. A `basis` whose elimination was cut short counts as
    unfinished. For any other store of an earlier format, `run.manifest` is reset in place to an
    unstarted one of the present format, so that its job runs again.
    """
    manifest, checkpoints = run.manifest, run.store.checkpoints
    if manifest.checkpoint_format == STORE_FORMAT:
        return False
    kept = {name for names in manifest.tasks.values() for name in names} - set(manifest.dropped)
    is_format_1 = manifest.checkpoint_format == 1
    sound = partial(format1.is_intact, checkpoints) if is_format_1 else run.is_intact
    if manifest.finished and all(map(sound, kept)):
        basis_facts = None
        if manifest.job.command == "basis" and is_format_1:
            basis_facts = _facts(run, manifest.bases[-1]["name"])
        elif manifest.job.command == "basis":
            basis_facts = checkpoints.facts(manifest.bases[-1]["basis"])
        if not (basis_facts and basis_facts["unfinished"]):
            for stage, names in manifest.tasks.items():
                count = len(kept.intersection(names))
                run.stages[stage] = Stage(stage, planned=count, reused=count)
            return True
    if is_format_1:
        manifest.dropped = []
    manifest.tasks = {}
    manifest.bases = []
    manifest.finished = False
    manifest.checkpoint_format = STORE_FORMAT
    return False


def drop_format_1(run: Run) -> None:
    """Delete every checkpoint of store format 1 that this run has not used.

    Call it only once a new result has made them unnecessary.
    """
    checkpoints = run.store.checkpoints
    for name in set(checkpoints.names()).difference(run.receipts):
        if format1.exists(checkpoints, name):
            checkpoints.discard(name)


def stored_basis(run: Run, keep_strings: bool) -> Outcome:
    """Return the result, with its summary, of a `basis` run finished in the old store format 1.

    The basis is also written to the job's output file, if it has one. With `keep_strings`, the
    result holds its prefixes and suffixes.
    """
    claim = run.manifest.bases[-1]
    wanted = keep_strings or run.manifest.job.output
    sides = selected_sides(run.store, run.manifest) if wanted else None
    alphabet = _facts(run, _catalogue_name(run))["alphabet"]
    return basis_outcome(
        run, _corpus_summary(run), _basis_summary(run, claim), sides, alphabet, keep_strings
    )


def selected_sides(store: Store, manifest: Manifest) -> tuple[Strings, Strings]:
    """Return the prefixes and suffixes that a finished `basis` of any format has selected."""
    claim = manifest.bases[-1]
    if manifest.checkpoint_format > 1:
        return load_basis(store.checkpoints, claim["basis"])
    basis = migration.load_basis(store.checkpoints, claim["name"], claim["matrix"]["view"])
    return basis.own.rows, basis.own.columns


def _corpus_summary(run: Run) -> CorpusSummary:
    """Return the summary of the corpus in a store of format 1."""
    job = run.manifest.job
    catalogue = _facts(run, _catalogue_name(run))
    sizes = catalogue["sequences"], catalogue["symbols"], len(catalogue["alphabet"])
    return CorpusSummary(len(job.sources), str(job.reading.format), job.reading.encoding, *sizes)


def stored_model(run: Run) -> tuple[CorpusSummary, BasisSummary, Learned]:
    """Return the corpus summary, basis summary and model of a finished `learn` of format 1."""
    from hankelspan.models.base import Design
    from hankelspan.models.learned import Learned
    from hankelspan.storage.modelfile import upgrade_format1_model

    form, arrays = format1.load(run.store.checkpoints, run.manifest.tasks["model"][0])
    learned = restore(Learned, upgrade_format1_model(form), arrays)
    design = Design(learned.predictor.kind, learned.statistic, learned.chosen.max_length)
    claims = [c for c in run.manifest.bases if c["matrix"]["hankel"] == asdict(design.hankel())]
    return _corpus_summary(run), _basis_summary(run, claims[-1]), learned


def stored_tagger(run: Run, options: TaggerOptions) -> tuple[CorpusSummary, TrainedTagger]:
    """Return the corpus summary and the tagger of a finished `tagger train` of format 1.

    A spectral tagger is loaded as it is. Any other is the one that was trained with the most
    accurate of the assessed settings.
    """
    from hankelspan.learners.tagger.trained import TaggerSetting, TrainedTagger, settings_to_try

    tasks = run.manifest.tasks
    if "tagger" in tasks:
        stored = format1.load(run.store.checkpoints, tasks["tagger"][0])
        return _corpus_summary(run), restore(TrainedTagger, *stored)
    assessed = {f["tau"]: f for f in (_facts(run, name) for name in tasks.get("assess", []))}
    settings = settings_to_try(options)
    tried = [TaggerSetting(**assessed[s.tau]) for s in settings if s.tau in assessed]
    tried = tried or settings[:1]
    best = max(tried, key=lambda setting: setting.accuracy or 0)
    view = {
        "catalogue": _catalogue_name(run),
        "side": "all",
        "most": None,
        "marked": False,
        "seed": 0,
    }
    asked = {name: getattr(options, name) for name in _TAGGER_OPTIONS} | {"tau": None}
    name = format1.name_of("train", view, asked, {"tau": best.tau, "accuracy": None})
    trained = restore(TrainedTagger, *format1.load(run.store.checkpoints, name))
    return _corpus_summary(run), replace(trained, chosen=best, tried=tried)


def claims(run: Run) -> list[Claim]:
    """Copy each basis of a format 1 store, and its corpus, into checkpoints of the present format.

    Return a `Claim` for each, which names those checkpoints for `verify`.
    """
    converted = []
    for claim in run.manifest.bases:
        view, hankel = claim["matrix"]["view"], HankelSpec(**claim["matrix"]["hankel"])
        shards = Task("read", migration.adopt_view, view)
        corpus = Task("alphabet", corpora.catalogue_reads, [shards], "The stored corpus")
        basis = Task("basis", migration.adopt_basis, claim["name"], view)
        run.compute(corpus, basis)
        converted.append(Claim(basis.name, corpus.name, Counting(hankel, view["marked"])))
    return converted


def _catalogue_name(run: Run) -> str:
    """Return the name, in store format 1, of the checkpoint that holds the corpus's alphabet."""
    job = run.manifest.job
    parts = [name for name, _ in format1.parts_of(job.sources, job.reading)]
    return format1.name_of("alphabet", parts, None)


def _basis_summary(run: Run, claim: dict[str, Any]) -> BasisSummary:
    """Return the summary of the format 1 basis that the manifest entry `claim` names.

    Evidence of its rank that says "proved" is weakened to "two primes" (checked modulo two primes):
    format 1 kept only the last merge's evidence, and earlier steps may have relied on two primes.
    """
    facts = _facts(run, claim["name"])
    evidence = "two primes" if facts["evidence"] == "proved" else facts["evidence"]
    return summarise_basis(HankelSpec(**claim["matrix"]["hankel"]), facts | {"evidence": evidence})


def _facts(run: Run, name: str) -> dict[str, Any]:
    """Return the metadata of the checkpoint `name` in store format 1, without its arrays."""
    return format1.facts(run.store.checkpoints, name)
