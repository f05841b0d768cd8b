"""Select bases: refuse what cannot fit, run each tree, and see its root through."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from hankelspan import limits
from hankelspan.errors import CapacityError, InputError, option
from hankelspan.hankel.counting.keys import Packing
from hankelspan.hankel.counting.statistic import UNLIMITED, HankelSpec
from hankelspan.hankel.selection.plan import Extent
from hankelspan.hankel.selection.row_span import Reduction
from hankelspan.linalg import panels
from hankelspan.linalg.selection import Reducer
from hankelspan.options.learning import BasisOptions
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.reading import StoredCorpus
from hankelspan.pipeline.graphs.tables import both_ways, count_windows, survey
from hankelspan.pipeline.graphs.tree import Tree
from hankelspan.pipeline.results import BasisSummary
from hankelspan.storage.codec import flatten
from hankelspan.tasks import selection as tasks
from hankelspan.tasks.selection import Attempt
from hankelspan.tasks.tables import Counting


@dataclass(frozen=True)
class Claim:
    """What `verify` has to check: the checkpoints of a basis and of its corpus's catalogue."""

    basis: str
    corpus: str
    how: Counting


def reduction_of(options: BasisOptions) -> Reduction:
    gamma = UNLIMITED if options.gamma is None else options.gamma
    seed = options.seed if Reducer.named(options.reducer).seeded else 0
    return Reduction(options.reducer, max(options.alpha, 1), gamma, options.doubling, seed)


def check_length(statistic: str, length: int, longest: int) -> None:
    if statistic != "string" and min(length, longest) > limits.MAX_LENGTH:
        raise InputError(
            f"{option('max_length')} {length:,} is past the limit of {limits.MAX_LENGTH} for "
            "the statistic "
            f"{statistic}. Lower {option('max_length')}, or use "
            f"{option('statistic', 'string')}, which has no limit."
        )


def plan_trees(run: Run, corpus: StoredCorpus, countings: Sequence[Counting]) -> list[Tree]:
    """Long windows can fill a disk, so one shard is surveyed before any of them is counted."""
    how, catalogue = reduction_of(run.manifest.job.basis), corpus.catalogue
    for counting in countings if not run.manifest.finished else ():
        hankel = counting.hankel
        if min(hankel.max_length, catalogue.longest) > 2 * Packing(len(catalogue.alphabet)).width:
            extent, shards = survey(run, corpus, hankel)
            check_fits(run, extent, how, int(2 * shards * extent.table_bytes))
    passes = count_windows(run, [each for own in countings for each in both_ways(corpus, own)])
    return [
        Tree(forward, back, how) for forward, back in zip(passes[::2], passes[1::2], strict=True)
    ]


def check_fits(run: Run, extent: Extent, how: Reduction, disk_bytes: int) -> None:
    work = f"A matrix of about {extent.nonzeros:,} non-zeros"
    limits.require_memory(
        extent.memory_bytes(how), run.pool.memory, work, f"Lower {option('max_length')}"
    )
    free = run.store.backend.free_bytes()
    if disk_bytes > free and disk_bytes > free + run.store.checkpoints.bytes_used():
        raise CapacityError(
            f"{work} needs about {limits.gigabytes(disk_bytes)} of disk, and {run.store.root} "
            f"has {limits.gigabytes(free)} free. Lower {option('max_length')}, or give "
            f"another {option('store')}."
        )


def select_bases(
    run: Run, corpus: StoredCorpus, trees: Sequence[Tree], largest_core: int | None = None
) -> list[Task]:
    """Each tree's finished basis. A core of more than `largest_core` cells is kept whole."""
    first = Attempt(largest_core=largest_core)
    for tree in trees:
        extent = tree.forward.extent
        if not extent.nonzeros:
            raise InputError(
                f"No sequence is as short as {tree.forward.how.hankel.max_length} symbols, so the "
                f"statistic string is zero everywhere. Raise {option('max_length')}."
            )
        if not run.store.checkpoints.facts(tree.root(first).name):
            check_fits(run, extent, tree.how, extent.memory_bytes(tree.how) // 2)
    run.compute(*(tree.root(first) for tree in trees))
    bases = [_rival(run, tree, _both_sides(run, tree, first)) for tree in trees]
    run.compute(*bases)
    for tree, basis in zip(trees, bases, strict=True):
        claim = flatten(Claim(basis.name, corpus.name, tree.forward.how), {})
        if claim not in run.manifest.bases:
            run.manifest.bases.append(claim)
    return bases


def summarise_basis(hankel: HankelSpec, facts: dict[str, Any]) -> BasisSummary:
    length = None if hankel.max_length == UNLIMITED else hankel.max_length
    size, ranks = facts["size"], (facts[key] for key in ("rank", "block_rank", "evidence"))
    counts = size["rows"], size["columns"], size["nonzeros"], *facts["shape"]
    return BasisSummary(hankel.statistic, length, *counts, *ranks)


def _both_sides(run: Run, tree: Tree, attempt: Attempt) -> Task:
    rows = _finished_root(run, tree, attempt)
    if run.compute(rows)[0]["reduced"]:
        return rows
    columns = _finished_root(run, tree, replace(attempt, backward=True))
    return Task("pair", tasks.pair_passes, rows, columns)


def _finished_root(run: Run, tree: Tree, attempt: Attempt) -> Task:
    """A dense core goes to the cluster, and the root is then tried again with its answer. So is
    a root whose core an earlier run kept whole, once there is memory for it."""
    cores: list[Task] = []
    while True:
        root = tree.root(attempt, cores)
        (facts,) = run.compute(root)
        needed, core = facts["unfinished"], facts["waiting"]
        if core:
            answer, disk_bytes = _in_panels(root, core)
            if _made(run, answer) or disk_bytes <= run.store.backend.free_bytes():
                cores.append(answer)
                continue
            _kept_whole(run, f"{limits.gigabytes(disk_bytes)} of disk", "once that much is free")
            return tree.root(replace(attempt, largest_core=0))
        if needed <= attempt.outgrown or attempt.largest_core is not None:
            return root
        attempt = replace(attempt, outgrown=needed)
        fits = needed <= run.pool.memory and run.receipts[root.name].reused
        if not (fits or _made(run, tree.root(attempt, cores))):
            remedy = f"with {option('Cluster.memory_limit', limits.limit_for(needed))}"
            _kept_whole(run, f"{limits.gigabytes(needed)} in one task", remedy)
            return root


def _made(run: Run, task: Task) -> bool:
    return run.store.checkpoints.facts(task.name) is not None


def _kept_whole(run: Run, needs: str, remedy: str) -> None:
    run.note(
        f"A core was kept whole: finishing it needs {needs}. The basis spans but is not minimal. "
        f"Resume {remedy}."
    )


def _in_panels(root: Task, core: dict[str, Any]) -> tuple[Task, int]:
    """The task of a core's answer, and the disk that it takes. A panel is cleared by a few earlier
    ones in each task: more would leave workers waiting, and fewer would write it more often."""
    height, width = core["matrix"]["shape"]
    count = math.ceil(height / panels.panel_rows(height, width))
    stride, reduced = math.ceil(math.sqrt(count) / 2), list[Task]()
    for number in range(count):
        earlier: list[Task] = []
        for first in range(0, max(number, 1), stride):
            arguments = number, earlier, reduced[first : first + stride], first + stride >= number
            earlier = [Task("panel", tasks.clear_panel, root, *arguments)]
        reduced += earlier
    answer = Task("core", tasks.join_panels, reduced, width, core["flipped"])
    return answer, 2 * height * width * (count // stride + 1)


def _rival(run: Run, tree: Tree, spanning: Task) -> Task:
    options = run.manifest.job.basis
    if options.method == "span":
        return spanning
    tables, branches = map(list, zip(*tree.forward.leaves, strict=True))
    how = options.method, options.size, options.seed, spanning
    return Task("rival", tasks.select_as_rival, tables, tree.forward.how.hankel, branches, *how)
