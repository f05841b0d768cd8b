"""The graph from a corpus to the SVD of each design's Hankel block, within a worker's memory."""

import math
from dataclasses import dataclass

from hankelspan.errors import option
from hankelspan.limits import limit_for, require_memory
from hankelspan.linalg.svd import ROUNDS, sketch_width
from hankelspan.models.base import Design
from hankelspan.options.learning import LearnOptions
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.reading import StoredCorpus
from hankelspan.pipeline.graphs.selection import plan_trees, select_bases
from hankelspan.pipeline.graphs.tables import Tables, count_windows
from hankelspan.pipeline.graphs.tree import SpanTree
from hankelspan.tasks import blocks, factors
from hankelspan.tasks.bases import mark_basis, sides_of_marked
from hankelspan.tasks.tables import MARKS, Counting

WHOLE = 1 << 23  # cells of a factor up to which one task computes the whole SVD
_BLOCK = 1 << 22  # cells of one task's block of rows in a larger SVD
LARGEST_CORE = 1 << 20  # in cells; a larger one costs more to finish than its spare rows to factor


@dataclass(frozen=True)
class FactoredBlock:
    """The Hankel block that a design factors, and the tasks that choose it.

    `sides` gives its rows and columns, which extend `basis`. With a user's own basis, that and
    `tree` are None. `symbols` is the alphabet's size with the boundary marks.
    """

    design: Design
    tree: SpanTree | None
    basis: Task | None
    sides: Task
    shape: list[int]
    symbols: int

    def memory_bytes(self, states: int) -> int:
        """Estimate the peak bytes needed to factor this block into a model of that many states.

        That is the larger of the SVD's work space and its result, plus the transition operators.
        """
        states = min(states, *self.shape)
        cells = max(self.shape) * states
        operators = self.design.model.operator_bytes(self.symbols, states)
        return max(48 * min(cells, WHOLE), 28 * cells) + operators

    def state_counts(self, asked: int | None) -> list[list[int]]:
        """Return the model sizes (numbers of states) to try, grouped in a list per scoring task.

        If the user has `asked` for a number of states, that is the only one.
        """
        return [[asked]] if asked else self.design.model.state_counts(self.symbols, max(self.shape))


def choose_blocks(run: Run, corpus: StoredCorpus, designs: list[Design]) -> list[FactoredBlock]:
    """Choose the prefixes and suffixes of the Hankel block to factor for each candidate model.

    Each of `designs` gets a `FactoredBlock`: a selected basis plus frequent strings, or else the
    user's own basis as it is. A design whose Hankel matrix is zero is left out, unless all are.
    """
    symbols = len(corpus.catalogue.alphabet) + MARKS
    if run.manifest.job.own_basis:
        own = Task("given", sides_of_marked, marked_basis(run, corpus))
        shape = run.compute(own)[0]["shape"]
        return [FactoredBlock(design, None, None, own, shape, symbols) for design in designs]
    trees = plan_trees(run, corpus, [Counting(design.hankel(), marked=True) for design in designs])
    pairs = list(zip(designs, trees, strict=True))
    pairs = [pair for pair in pairs if pair[1].forward.extent.nonzeros] or pairs
    bases = select_bases(run, corpus, [tree for _, tree in pairs], LARGEST_CORE)
    asked = (run.manifest.job.learning or LearnOptions()).frequent
    sides = [
        _sides_task(tree, basis, design.model.frequent if asked is None else asked)
        for (design, tree), basis in zip(pairs, bases, strict=True)
    ]
    return [
        FactoredBlock(*pair, basis, task, facts["shape"], symbols)
        for pair, basis, task, facts in zip(pairs, bases, sides, run.compute(*sides), strict=True)
    ]


def marked_basis(run: Run, corpus: StoredCorpus) -> Task:
    """Return the task that encodes the user's own prefixes and suffixes in `corpus`'s alphabet.

    It adds a start-of-sequence symbol to each prefix, and an end symbol to each suffix. The
    unmarked strings are kept too where the statistic counts them, and those with a symbol that the
    corpus lacks are dropped.
    """
    job = run.manifest.job
    assert job.own_basis
    arguments = corpus.name, job.basis.statistic
    identity = [job.own_basis.digest, *arguments]
    return Task("mark", mark_basis, job.own_basis, *arguments, identity=identity)


def require_states(run: Run, chosen: list[FactoredBlock], states: int) -> None:
    """Refuse a number of states for which any of the blocks exceeds a worker's memory."""
    block = max(chosen, key=lambda block: block.memory_bytes(states))
    work = f"A model of {min(states, *block.shape):,} states on a basis of {max(block.shape):,}"
    require_memory(
        block.memory_bytes(states),
        run.pool.memory,
        work,
        f"Lower {option('states')} or {option('max_length')}",
    )


def affordable_states(run: Run, block: FactoredBlock, states: int) -> int:
    """Return the most states, up to `states`, for which a model fits in a worker's memory.

    The result is at least 1, even if that does not fit. The user is told if that is fewer than
    `states`.
    """
    fitting = (n for n in range(states, 1, -1) if block.memory_bytes(n) <= run.pool.memory)
    if (most := next(fitting, 1)) < states:
        run.note(
            f"For lack of memory, the {block.design.kind} of length {block.design.max_length} has "
            f"at most {most:,} states. With {option('Cluster.memory_limit')} "
            f"{limit_for(block.memory_bytes(states))} it could have {states:,}."
        )
    return most


def within_memory(
    run: Run, corpus: StoredCorpus, chosen: list[FactoredBlock]
) -> list[FactoredBlock]:
    """Return the blocks whose entries of H and of each H_σ fit in a worker's memory."""
    pairs = zip(chosen, _count_shifted(run, corpus, chosen), strict=True)
    return [block for block, tables in pairs if _has_room(run, block, tables)]


def _has_room(run: Run, block: FactoredBlock, tables: Tables) -> bool:
    """Return whether a block's entries fit in a worker's memory.

    They are gathered and counted only where an upper bound leaves it in doubt.
    """
    entries = min(math.prod(block.shape) * (block.symbols + 1), 2 * tables.extent.nonzeros)
    if blocks.ENTRY_BYTES * entries > run.pool.memory:
        leaves = _gather_tasks(block, tables)
        run.compute(*leaves)
        entries = blocks.entries_in(run.store.checkpoints, [leaf.name for leaf in leaves])
    return blocks.ENTRY_BYTES * entries <= run.pool.memory


def factor_tasks(
    run: Run, corpus: StoredCorpus, chosen: list[FactoredBlock], states: list[int]
) -> list[Task]:
    """Return, for each block, the task of its SVD truncated to the matching number of `states`."""
    seed = run.manifest.job.basis.seed
    return [
        _svd_task(block, _assemble_task(block, tables), min(count, *block.shape), seed)
        for block, tables, count in zip(
            chosen, _count_shifted(run, corpus, chosen), states, strict=True
        )
    ]


def _count_shifted(run: Run, corpus: StoredCorpus, chosen: list[FactoredBlock]) -> list[Tables]:
    """Return, for each block, the tables of substring counts needed for H_σ[p, s] = f(pσs).

    Where H_σ needs longer substrings than the Hankel block H did, they are counted anew.
    """
    wanted = [Counting(block.design.hankel(shifted=True), marked=True) for block in chosen]
    return count_windows(run, [(corpus, counting) for counting in wanted])


def _sides_task(tree: SpanTree, basis: Task, count: int) -> Task:
    """Return the task that adds ε and the `count` most frequent strings to each side of a basis."""

    def frequent(tables: Tables) -> list[Task]:
        """Return a task for each key range of `tables`, to find its `count` commonest strings."""
        leaves = tables.leaves if count else []
        return [Task("frequent", blocks.find_frequent, t, tables.how, b, count) for t, b in leaves]

    candidates = frequent(tree.forward), frequent(tree.backward)
    return Task("sides", blocks.widen_basis, basis, *candidates, count)


def _gather_tasks(block: FactoredBlock, tables: Tables) -> list[Task]:
    """Return a task for each key range of `tables`, to collect its entries of the Hankel block."""
    return [
        Task("gather", blocks.gather_leaf, table, tables.how.hankel, branch, block.sides)
        for table, branch in tables.leaves
    ]


def _assemble_task(block: FactoredBlock, tables: Tables) -> Task:
    """Return the task that builds a Hankel block H, and its shift H_σ for each symbol σ.

    The entries are gathered from the substring counts in `tables`, by a task for each key range.
    """
    return Task("blocks", blocks.assemble_blocks, block.sides, _gather_tasks(block, tables))


def _svd_task(block: FactoredBlock, counted: Task, states: int, seed: int) -> Task:
    """Return the task of the SVD, to `states` values, of the matrix that `counted` assembles.

    A small one is a single task. A large one is a randomised SVD whose products are computed in
    blocks of rows.
    """
    kind = block.design.kind
    width = sketch_width(states, block.shape)
    if max(block.shape) * states <= WHOLE:
        return Task("factor", factors.factorise, kind, counted, states, seed)
    scaled = Task("scale", factors.scale_block, kind, counted, seed)
    parts = math.ceil(max(block.shape) * width / _BLOCK)
    products = [
        Task("product", factors.multiply_random, scaled, part, parts, width, seed)
        for part in range(parts)
    ]
    for side in (1, 0) * ROUNDS + (1,):  # 0 multiplies by H, and 1 by its transpose
        last = products, Task("whiten", factors.find_axes, products)
        products = [Task("product", factors.multiply, scaled, side, i, *last) for i in range(parts)]
    axes = Task("whiten", factors.find_axes, products)
    return Task("factor", factors.join_factors, counted, scaled, states, *last, products, axes)
