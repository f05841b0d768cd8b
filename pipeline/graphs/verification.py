"""The graph of `verify`: check every checksum, then each basis against fresh counts."""

from __future__ import annotations

import secrets
from dataclasses import dataclass, replace

import numpy as np

from hankelspan.hankel.selection.certificate import RankCheck, chance_of_error
from hankelspan.linalg.primes import draw_primes
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.reading import StoredCorpus
from hankelspan.pipeline.graphs.selection import Claim
from hankelspan.pipeline.graphs.tables import Tables, both_ways, count_windows
from hankelspan.pipeline.legacy import migration
from hankelspan.pipeline.session import Session
from hankelspan.storage.codec import restore
from hankelspan.storage.legacy import format1
from hankelspan.storage.store import Manifest, Store
from hankelspan.tasks import verification as tasks
from hankelspan.tasks.corpora import Catalogue

_TRIALS = 2


@dataclass(frozen=True)
class Verification:
    """How many checkpoints and bases were checked, and the faults found.

    `chance_of_error` is the probability that a wrong basis has passed.
    """

    checkpoints: int
    bases: int
    faults: list[str]
    chance_of_error: float = 0.0


def verify(session: Session, store: Store) -> Verification:
    """Check every checkpoint's checksum and, if all are sound, each basis against fresh counts.

    A missing checkpoint or an unfinished run is a fault too; a checkpoint that the manifest does
    not list is not checked. The bases are tested on `session`'s cluster, modulo random primes. The
    store is left as it was.
    """
    store.manifest()  # refuses a folder that is not a store, before a lock is put in it
    with store.locked():
        manifest = store.manifest()
        present = store.checkpoints.names()
        if (faults := _storage_faults(store, manifest, present)) or not manifest.bases:
            return Verification(len(present), 0, faults)
        generator = np.random.default_rng()  # unseeded, so that no corpus can be built to pass
        trials = [
            RankCheck(prime, secrets.randbits(63)) for prime in draw_primes(generator, _TRIALS)
        ]
        try:
            with session.running(store, manifest, recorded=False) as run:
                faults = [
                    fault for claim in _claims(run) for fault in _check_basis(run, claim, trials)
                ]
        finally:
            for name in set(store.checkpoints.names()).difference(present):
                store.checkpoints.discard(name)
    return Verification(len(present), len(manifest.bases), faults, chance_of_error(trials))


def _storage_faults(store: Store, manifest: Manifest, present: list[str]) -> list[str]:
    """Return a message for each damaged or missing checkpoint, and for an unfinished run.

    Only checkpoints that the manifest lists count, and missing ones only in a finished run. If
    there are faults, a last message says how to repair them.
    """
    planned = {name for names in manifest.tasks.values() for name in names}
    checkpoints = store.checkpoints
    faults = [
        f"The checkpoint {name} is damaged: it does not match its checksum."
        for name in present
        if name.partition(".")[0] in planned
        and not (checkpoints.facts(name, thorough=True) or format1.is_intact(checkpoints, name))
    ]
    if manifest.finished:
        missing = sorted(planned - {*present, *manifest.dropped})
        faults += [f"The checkpoint {name} is missing." for name in missing]
    else:
        faults.append("The run has not finished.")
    return [*faults, "`hankelspan resume` makes what is missing or damaged."] if faults else []


def _claims(run: Run) -> list[Claim]:
    """Return the records of the bases to verify, from the manifest or converted from format 1."""
    if run.manifest.checkpoint_format == 1:
        return migration.claims(run)
    return [restore(Claim, claim, {}) for claim in run.manifest.bases]


def _check_basis(run: Run, claim: Claim, trials: list[RankCheck]) -> list[str]:
    """Count the corpus afresh, test the rank and span of `claim`'s basis, and return the faults.

    Each of `trials` is the prime and the seed of one randomised test. A sound basis gives [].
    """

    def thin(tables: Tables) -> list[Task]:
        """Return a task for each key range of `tables` that finds the basis rows with few entries.

        Such rows can be eliminated without arithmetic, which shrinks the rank test.
        """
        return [
            Task("thin", tasks.find_thin_rows, t, tables.how, b, claim.basis)
            for t, b in tables.leaves
        ]

    corpus = StoredCorpus(claim.corpus, run.store.checkpoints.load_lazily(Catalogue, claim.corpus))
    afresh = replace(claim.how, attempt=str(trials[0].seed))
    forward, backward = count_windows(run, both_ways(corpus, afresh))
    units = Task("units", tasks.find_unit_pivots, claim.basis, thin(forward), thin(backward))
    probes = [
        Task("probe", tasks.probe_leaf, table, afresh.hankel, branch, claim.basis, units, trials)
        for table, branch in forward.leaves
    ]
    (verdict,) = run.compute(Task("verdict", tasks.check_ranks, claim.basis, units, probes, trials))
    return list(verdict["faults"])
