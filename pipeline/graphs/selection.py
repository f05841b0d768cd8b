"""The graph that selects bases: check memory and disk, run each tree, and finish its root."""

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
from hankelspan.pipeline.engine.graph import Task, topological_order
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.reading import StoredCorpus
from hankelspan.pipeline.graphs.tables import both_ways, count_windows, is_large, survey
from hankelspan.pipeline.graphs.tree import SpanTree
from hankelspan.pipeline.results import BasisSummary
from hankelspan.storage.codec import flatten
from hankelspan.tasks import selection as tasks
from hankelspan.tasks.selection import Attempt
from hankelspan.tasks.tables import Counting

_SPENT = "count", "unite", "sweep", "shrink"  # stages that a large run drops once it has its basis


@dataclass(frozen=True)
class Claim:
    """What `verify` has to check: the checkpoints of a basis and of its corpus's catalogue."""

    basis: str
    corpus: str
    how: Counting


def reduction_of(options: BasisOptions) -> Reduction:
    """Return the settings for ROW-REDUCE, the step that selects independent rows and columns.

    The seed is 0 unless the reducer uses one, so that runs with other seeds share checkpoints.
    """
    gamma = UNLIMITED if options.gamma is None else options.gamma
    seed = options.seed if Reducer.named(options.reducer).seeded else 0
    return Reduction(options.reducer, max(options.alpha, 1), gamma, options.doubling, seed)


def check_length(statistic: str, length: int, longest: int) -> None:
    """Raise an `InputError` if substrings longer than `MAX_LENGTH` would have to be counted.

    `length` is the maximum asked for, and `longest` the length of the longest sequence. The
    statistic "string" has no limit.
    """
    if statistic != "string" and min(length, longest) > limits.MAX_LENGTH:
        raise InputError(
            f"{option('max_length')} {length:,} is past the limit of {limits.MAX_LENGTH} for "
            f"the statistic {statistic}. Lower {option('max_length')}, or use "
            f"{option('statistic', 'string')}, which has no limit."
        )


def plan_trees(run: Run, corpus: StoredCorpus, countings: Sequence[Counting]) -> list[SpanTree]:
    """Count the corpus's substrings, and plan the tasks that select each Hankel matrix's basis.

    Returns a ROW-SPAN tree for each of `countings`, over counts of the corpus and of its reverse.
    """
    reduction = reduction_of(run.manifest.job.basis)
    for counting in countings:
        check_table_size(run, corpus, counting.hankel, reduction)
    passes = count_windows(
        run, [each for wanted in countings for each in both_ways(corpus, wanted)]
    )
    return [
        SpanTree(forward, back, reduction)
        for forward, back in zip(passes[::2], passes[1::2], strict=True)
    ]


def check_table_size(
    run: Run, corpus: StoredCorpus, hankel: HankelSpec, reduction: Reduction | None
) -> None:
    """Raise a `CapacityError` if the counts for the matrix `hankel` would not fit disk or memory.

    The size is estimated from one shard of `corpus`. Only long substrings are checked, since they
    can fill a disk, and only in an unfinished run. Memory is that of selecting a basis with the
    settings `reduction`, and is not checked if that is None.
    """
    catalogue = corpus.catalogue
    key_width = Packing(len(catalogue.alphabet)).width
    if not run.manifest.finished and min(hankel.max_length, catalogue.longest) > 2 * key_width:
        extent, shards = survey(run, corpus, hankel)
        memory = extent.memory_bytes(reduction, len(catalogue.alphabet)) if reduction else 0
        check_fits(run, extent, memory, int(2 * shards * extent.table_bytes))


def check_fits(run: Run, extent: Extent, memory_bytes: int, disk_bytes: int) -> None:
    """Raise a `CapacityError` if a matrix of size `extent` needs too much memory or disk.

    `memory_bytes` must fit in a worker, and `disk_bytes` in the store's free space plus what its
    checkpoints already use.
    """
    work = f"A matrix of about {extent.nonzeros:,} non-zeros"
    if memory_bytes:
        limits.require_memory(memory_bytes, run.pool.memory, work, f"Lower {option('max_length')}")
    free = run.store.backend.free_bytes()
    if disk_bytes > free and disk_bytes > free + run.store.checkpoints.bytes_used():
        raise CapacityError(
            f"{work} needs about {limits.format_bytes(disk_bytes)} of disk, and {run.store.root} "
            f"has {limits.format_bytes(free)} free. Lower {option('max_length')}, or give "
            f"another {option('store')}."
        )


def select_bases(
    run: Run, corpus: StoredCorpus, trees: Sequence[SpanTree], largest_core: int | None = None
) -> list[Task]:
    """Select a basis for each Hankel matrix, and return the finished tasks that hold the bases.

    Each of `trees` plans the tasks for one matrix. The dense submatrix that sparse elimination
    leaves is kept unreduced if it has more than `largest_core` cells; the basis then spans but need
    not be minimal. A matrix that is zero or too large is refused. The bases are recorded for
    `verify`, and a large corpus's intermediate checkpoints are deleted.
    """
    first = Attempt(largest_core=largest_core)
    for tree in trees:
        extent = tree.forward.extent
        if not extent.nonzeros:
            raise InputError(
                f"No sequence is as short as {tree.forward.how.hankel.max_length} symbols, so the "
                f"statistic string is zero everywhere. Raise {option('max_length')}."
            )
        if not _has_checkpoint(run, tree.root(first)):
            memory = tree.memory_bytes(corpus)
            check_fits(run, extent, memory, memory // 2)
    run.compute(*(tree.root(first) for tree in trees))
    bases = [_apply_method(run, tree, _select_both_sides(run, tree, first)) for tree in trees]
    run.compute(*bases)
    if is_large(corpus):
        below = topological_order(bases, lambda task, _: task.stage != "combine")
        run.drop({task.name for task in below if task.stage in _SPENT})
    for tree, basis in zip(trees, bases, strict=True):
        claim = flatten(Claim(basis.name, corpus.name, tree.forward.how), {})
        if claim not in run.manifest.bases:
            run.manifest.bases.append(claim)
    return bases


def summarise_basis(hankel: HankelSpec, facts: dict[str, Any]) -> BasisSummary:
    """Return the sizes and ranks of a selected basis and of its Hankel matrix, as a summary.

    `facts` is the JSON metadata of the basis's checkpoint: its fields other than arrays.
    """
    length = None if hankel.max_length == UNLIMITED else hankel.max_length
    size = facts["size"]
    prefixes, suffixes = facts["shape"]
    counts = size["rows"], size["columns"], size["nonzeros"], prefixes, suffixes
    ranks = facts["rank"], facts["block_rank"], facts["evidence"]
    return BasisSummary(hankel.statistic, length, *counts, *ranks)


def _select_both_sides(run: Run, tree: SpanTree, attempt: Attempt) -> Task:
    """Select a Hankel basis, and return the task that holds its prefixes and suffixes.

    `tree` plans the tasks, and `attempt` has the settings of the last one. If that one's result is
    minimal, it gives both sides. Otherwise it gives only the prefixes, so the tree is also run on
    the reversed corpus for the suffixes.
    """
    rows = _finish_root(run, tree, attempt)
    if run.compute(rows)[0]["reduced"]:
        return rows
    columns = _finish_root(run, tree, replace(attempt, backward=True))
    return Task("pair", tasks.pair_passes, rows, columns)


def _finish_root(run: Run, tree: SpanTree, attempt: Attempt) -> Task:
    """Run the final selection of independent Hankel rows, and return the task that holds them.

    That task is the root of `tree`, run with the settings `attempt`. Its sparse elimination may
    leave a dense submatrix. A large one is eliminated by other tasks across the cluster, and the
    root is then run again with their pivots. One that does not fit keeps all its rows, and a later
    run with more memory reduces it.
    """
    cores: list[Task] = []
    while True:
        root = tree.root(attempt, cores)
        (facts,) = run.compute(root)
        needed, core = facts["unfinished"], facts["waiting"]
        if core:
            answer, disk_bytes = _panel_tasks(root, core)
            if _has_checkpoint(run, answer) or disk_bytes <= run.store.backend.free_bytes():
                cores.append(answer)
                continue
            _note_unreduced_core(
                run, f"{limits.format_bytes(disk_bytes)} of disk", "once that much is free"
            )
            return tree.root(replace(attempt, largest_core=0))
        if needed <= attempt.outgrown or attempt.largest_core is not None:
            return root
        attempt = replace(attempt, outgrown=needed)
        fits = needed <= run.pool.memory and run.receipts[root.name].reused
        if not (fits or _has_checkpoint(run, tree.root(attempt, cores))):
            remedy = f"with {option('Cluster.memory_limit', limits.limit_for(needed))}"
            _note_unreduced_core(run, f"{limits.format_bytes(needed)} in one task", remedy)
            return root


def _has_checkpoint(run: Run, task: Task) -> bool:
    """Return whether the store holds the task's result. Its arrays are not checked."""
    return run.store.checkpoints.facts(task.name) is not None


def _note_unreduced_core(run: Run, needs: str, remedy: str) -> None:
    """Warn the user that the basis is not minimal, because a dense submatrix was left unreduced.

    `needs` names the memory or disk that finishing takes, and `remedy` completes "Resume …".
    """
    run.note(
        f"A core was kept whole: finishing it needs {needs}. The basis spans but is not minimal. "
        f"Resume {remedy}."
    )


def _panel_tasks(root: Task, core: dict[str, Any]) -> tuple[Task, int]:
    """Plan Gaussian elimination of a dense submatrix; return its last task and the disk bytes used.

    `core` describes the submatrix, which the task `root` left unreduced. It is cut into panels, or
    blocks of rows, and each task eliminates a few earlier panels' pivots from one panel: more would
    leave workers waiting, and fewer would write it more often.
    """
    height, width = core["matrix"]["shape"]
    count = math.ceil(height / panels.panel_rows(height, width))
    stride = math.ceil(math.sqrt(count) / 2)
    reduced: list[Task] = []
    for number in range(count):
        earlier: list[Task] = []
        for first in range(0, max(number, 1), stride):
            arguments = number, earlier, reduced[first : first + stride], first + stride >= number
            earlier = [Task("panel", tasks.clear_panel, root, *arguments)]
        reduced += earlier
    answer = Task("core", tasks.join_panels, reduced, width, core["flipped"])
    return answer, 2 * height * width * (count // stride + 1)


def _apply_method(run: Run, tree: SpanTree, spanning: Task) -> Task:
    """Return the task of the basis that the job's `method` option asks for.

    For "span" that is `spanning`, the task of ROW-SPAN's basis. Any other method is a baseline that
    selects from the same matrix, and takes its default size from `spanning`.
    """
    options = run.manifest.job.basis
    if options.method == "span":
        return spanning
    tables, branches = map(list, zip(*tree.forward.leaves, strict=True))
    arguments = options.method, options.size, options.seed, spanning
    return Task(
        "rival", tasks.select_as_rival, tables, tree.forward.how.hankel, branches, *arguments
    )
