"""`--dry-run`: read and survey in this process, and say what a run would do."""

from __future__ import annotations

import math
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.selection.plan import count_buckets, count_ranges, leaves_per_task
from hankelspan.hankel.selection.row_span import FAN_IN
from hankelspan.options.cluster import Cluster
from hankelspan.options.learning import LearnOptions
from hankelspan.paths import as_path, is_remote
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.matrix import hankel_of
from hankelspan.pipeline.graphs.reading import read_corpus
from hankelspan.pipeline.graphs.selection import reduction_of
from hankelspan.pipeline.graphs.tables import derives_backward, survey, tally_tasks
from hankelspan.pipeline.session import Session
from hankelspan.storage.store import Job, Manifest, Store
from hankelspan.tasks.tables import Counting

_GROWTH = 0.6  # distinct strings grow as about this power of a text's size


@dataclass(frozen=True)
class Preview:
    """The tasks of basis selection by stage, estimates for them, and the SLURM script if any."""

    tasks: dict[str, int]
    nonzeros: int
    memory_bytes: int
    disk_bytes: int
    job_script: str | None = None


def preview(session: Session, cluster: object, describe: Callable[[Store], Job]) -> Preview:
    """Estimate the tasks, memory and disk of the job that `describe` makes, for `--dry-run`.

    The planning runs in `session`, on a scratch store. It reads the whole corpus and, for `learn`,
    selects bases on a sample of it. `cluster` is the one that the real run would use: it is not
    started, but for SLURM its job script is returned too.
    """
    script = None
    if isinstance(cluster, Cluster) and cluster.kind == "slurm":
        from hankelspan.cluster.jobscript import job_script

        address = f"{'tls' if cluster.tls else 'tcp'}://SCHEDULER:PORT"
        root = as_path(session.store or "STORE")
        folder = Path("hankelspan-logs") if is_remote(root) else root
        script = job_script(cluster, folder.resolve(), address)
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(Path(scratch), temporary=True)
        with store.locked(), session.running(store, Manifest(describe(store)), False) as run:
            options = run.manifest.job.learning
            return replace(
                _preview_learning(run, options) if options else _preview_basis(run),
                job_script=script,
            )


def _preview_basis(run: Run) -> Preview:
    """Estimate a `basis` job's tasks, non-zeros, memory and disk, scaling up from one shard."""
    job = run.manifest.job
    corpus = read_corpus(run, job.sources)
    hankel = hankel_of(job.basis, corpus.catalogue.longest)
    shard, shards = survey(run, corpus, hankel)
    whole = shard.scaled(shards**_GROWTH)
    passes = 1 if derives_backward(corpus, Counting(hankel)) else 2
    ranges = count_ranges(max(shard.strings) * shards)
    groups = math.ceil(whole.leaves / leaves_per_task(whole.leaves))
    tasks = _planned(run) + Counter(
        tally=passes * len(tally_tasks(corpus, Counting(hankel))),
        combine=2 * ranges,
        reverse=(2 - passes) * ranges,
        plan=2,
        count=2 * groups,
        settle=2 * count_buckets(groups),
        leaf=groups,
        merge=groups // FAN_IN,
        basis=1,
    )
    disk = corpus.catalogue.size + passes * shards * shard.table_bytes + 2 * whole.table_bytes
    memory = whole.memory_bytes(reduction_of(job.basis), len(corpus.catalogue.alphabet))
    return Preview(dict(tasks), whole.nonzeros, memory, int(disk))


def _preview_learning(run: Run, options: LearnOptions) -> Preview:
    """Estimate the costs of a `learn` job by selecting its bases, on a sample of a large corpus.

    Their sizes decide the memory of a model, which the run works out in the same way.
    """
    from hankelspan.models.blend.grams import NODE_BYTES
    from hankelspan.pipeline.graphs.designs import SEARCH_SYMBOLS, plan_learning
    from hankelspan.pipeline.graphs.factoring import choose_blocks

    plan = plan_learning(run, options, run.manifest.job.basis)
    corpus = plan.fit if plan.held else plan.fit.sample(run, SEARCH_SYMBOLS, 0)
    blocks = choose_blocks(run, corpus, plan.spectral)
    trees = [block.tree for block in blocks if block.tree]
    extents = [tree.forward.extent for tree in trees]
    memory = [block.memory_bytes(block.state_counts(options.states)[-1][-1]) for block in blocks]
    memory += [tree.memory_bytes(corpus) for tree in trees]
    if run.manifest.job.own_basis:
        extent, shards = survey(run, corpus, plan.designs[0].hankel())
        extents.append(extent.scaled(shards**_GROWTH))
    if plan.blend:
        extent, shards = survey(
            run, plan.everything, HankelSpec("substring", plan.blend.max_length)
        )
        extents.append(extent.scaled(shards**_GROWTH))
        memory.append(NODE_BYTES * int(sum(extents[-1].strings)))
    disk = run.store.checkpoints.bytes_used() * max(
        plan.everything.catalogue.size / SEARCH_SYMBOLS, 1
    )
    return Preview(dict(_planned(run)), sum(e.nonzeros for e in extents), max(memory), int(disk))


def _planned(run: Run) -> Counter[str]:
    """Return the number of tasks that each stage has planned so far."""
    return Counter({stage.name: stage.planned for stage in run.stages.values()})
