"""Describe tasks as plain data, and translate them into a Dask graph."""

from __future__ import annotations

import hashlib
import json
import math
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from typing import Any, TypeVar

from dask import task_spec
from dask.typing import Key

from hankelspan.cluster.overlap import stepping_aside
from hankelspan.cluster.workarounds import queued_task
from hankelspan.storage.codec import non_default_fields
from hankelspan.tasks.stages import STAGES
from hankelspan.tasks.work import Receipt, Work, execute

T = TypeVar("T")
Graph = dict[Key, task_spec.Task]
_Placed = tuple[int, tuple[str, str]]  # a node's group number and key

_CROWD = 4  # tasks on each side, from which a barrier saves more than it costs
_MANY_WORKERS = 32  # from which fetching a receipt from each costs more than starting a new graph
_FEW_SLOTS = 128  # that batches are sized for at least, since more workers may yet join


class Task:
    """A call `function(work, *arguments)` whose result is stored as the checkpoint `name`.

    An argument that is a task, or a list of tasks, is a dependency: the function gets the names of
    their checkpoints. The name is a hash of the arguments, as `tasks.stages` describes. `identity`
    is hashed in their place when they hold more than decides the result, such as a file's path.
    `version` replaces the stage's version, to continue a run that an older release began.
    """

    def __init__(
        self,
        stage: str,
        function: Callable[..., object],
        *arguments: Any,
        identity: object = None,
        version: int | None = None,
    ) -> None:
        """Describe the call `function(work, *arguments)`, a task of `stage`, without running it.

        Tasks among the arguments become its `needs`, and are passed as their checkpoints' names.
        Its own `name` hashes the arguments, or else `identity` if given, with `version`, which
        defaults to the stage's.
        """
        self.stage = stage
        self.function = function
        self.needs: list[Task] = []
        self.arguments = [_with_task_names(argument, self.needs) for argument in arguments]
        self.name = task_name(stage, version or STAGES[stage].version, identity or self.arguments)


def task_name(stage: str, version: int, identity: object) -> str:
    """Return a checkpoint's name: the stage, and a hash of its version and of `identity`."""
    form = json.dumps([version, non_default_fields(identity)], sort_keys=True)
    return f"{stage}-{hashlib.sha256(form.encode()).hexdigest()[:20]}"


def _with_task_names(argument: Any, needs: list[Task]) -> Any:
    """Return the argument with each task replaced by its name, and append those tasks to `needs`.

    The argument may be a task, a list that holds tasks, or a plain value.
    """
    if isinstance(argument, Task):
        needs.append(argument)
        return argument.name
    if isinstance(argument, list):
        needs += [item for item in argument if isinstance(item, Task)]
        return [item.name if isinstance(item, Task) else item for item in argument]
    return argument


def even_groups(items: Sequence[T], max_size: int) -> list[list[T]]:
    """Split `items` into the fewest consecutive groups of at most `max_size`, of even sizes."""
    groups = math.ceil(len(items) / max_size)
    edges = [len(items) * i // max(groups, 1) for i in range(groups + 1)]
    return [list(items[edges[i] : edges[i + 1]]) for i in range(groups)]


def topological_order(
    targets: Iterable[Task], wanted: Callable[[Task, Task | None], bool]
) -> list[Task]:
    """Return the targets and their dependencies in topological order, dependencies first.

    A task for which `wanted(task, needed_by)` is false is left out, with whatever only it needs.
    """
    ordered: dict[str, Task] = {}

    def visit(task: Task, needed_by: Task | None) -> None:
        """Add `task` to `ordered` after its dependencies, unless it is there or is not wanted."""
        if task.name not in ordered and wanted(task, needed_by):
            for need in task.needs:
                visit(need, task)
            ordered[task.name] = task

    for target in targets:
        visit(target, None)
    return list(ordered.values())


def waves(tasks: list[Task], slots: int) -> list[list[Task]]:
    """Split `tasks`, in topological order, into lists that run as one Dask graph after another.

    Dask copies a task's result to the worker of each task that needs it. After a level that is
    spread over many workers, that takes a connection to each, for receipts that no task reads. So
    a wave ends with each such level. With few `slots` (worker threads), there is only one wave.
    """
    if slots < _MANY_WORKERS:
        return [tasks]
    levels = _levels(tasks)
    found: list[list[Task]] = [[]]
    for _, peers in groupby(sorted(tasks, key=lambda t: -levels[t.name]), lambda t: levels[t.name]):
        found[-1] += (level := list(peers))
        if len(level) >= _MANY_WORKERS:
            found.append([])
    return [wave for wave in found if wave]


def as_graph(
    tasks: list[Task], work: Callable[[str, bool], Work], groups: list[str], slots: int = 1
) -> Graph:
    """Return the Dask graph of `tasks`, which must be in topological order.

    Each node runs a batch of tasks, usually of one, and gives the list of their receipts. `slots`
    is how many nodes can run at once; see `_batches`.

    `work(name, alone)` gives a task its context; it is alone if no other task is as far from the
    targets, so that it may use a whole worker.

    `groups` holds the stages that the run has met, in order, and is appended to. Keys read
    `97_leaf`: the number counts down through the whole run, because the dashboard's groups page can
    draw a graph only if names descend along it. A stage that follows a later one gets a second
    number.

    Where many nodes need the same many others, they wait for one barrier, which has no receipts.
    Otherwise every worker would fetch a receipt from every other.
    """
    levels = _levels(tasks)
    level_sizes = Counter(levels.values())
    batches = _batches(tasks, levels, slots)
    batch_of = {task.name: number for number, batch in enumerate(batches) for task in batch}
    bundles = [_needs_by_stage(batch, batch_of) for batch in batches]
    demand = Counter(chain(*bundles))
    suffix = uuid.uuid4().hex[:8]  # so that Dask reuses no result of an earlier graph
    stage_groups = {stage: number for number, stage in enumerate(groups)}
    added: list[_Placed] = []
    barriers: dict[frozenset[int], _Placed] = {}
    graph: Graph = {}
    for batch, needed in zip(batches, bundles, strict=True):
        needs = []
        for bundle in needed:
            if len(bundle) < _CROWD or demand[bundle] < _CROWD:
                needs += [added[number] for number in bundle]
                continue
            if bundle not in barriers:
                group, (label, _) = max(added[number] for number in bundle)
                barriers[bundle] = group, (key := (label, f"barrier-{len(barriers)}-{suffix}"))
                graph[key] = queued_task(key, _Node(key, []), (added[n][1] for n in bundle))
            needs.append(barriers[bundle])
        stage, name = batch[0].stage, batch[0].name
        if stage_groups.get(stage, -1) < max((group for group, _ in needs), default=0):
            stage_groups[stage] = len(groups)
            groups.append(stage)
        group = stage_groups[stage]
        key = f"{max(99 - group, 0):02}_{stage}", f"{name}-{suffix}"
        added.append((group, key))
        alone = level_sizes[levels[name]] == 1
        calls = [partial(execute, work(t.name, alone), t.function, t.arguments) for t in batch]
        graph[key] = queued_task(key, _Node(key, calls), (need for _, need in needs))
    return graph


def _levels(tasks: list[Task]) -> dict[str, int]:
    """Map each task's name to the length of the longest chain of `tasks` that waits for it.

    `tasks` are in topological order. Those of one level do not depend on each other.
    """
    levels = dict.fromkeys((task.name for task in tasks), 0)
    for task in reversed(tasks):
        above = levels[task.name] + 1
        for need in task.needs:
            if levels.get(need.name, above) < above:
                levels[need.name] = above
    return levels


def _batches(tasks: list[Task], levels: dict[str, int], slots: int) -> list[list[Task]]:
    """Group `tasks` into batches that one worker runs in turn, and return them dependencies first.

    A batch has neighbouring tasks of one stage and level; see `_two_rounds`. Each task keeps its
    own checkpoint, so no result changes.
    """
    peers = defaultdict(list)
    for task in sorted(tasks, key=lambda task: -levels[task.name]):
        peers[levels[task.name], task.stage].append(task)
    return [batch for each in peers.values() for batch in _two_rounds(each, max(slots, _FEW_SLOTS))]


def _two_rounds(tasks: list[Task], slots: int) -> list[list[Task]]:
    """Split `tasks` into at most two batches for each of the `slots`: a large and a small one.

    The scheduler's time goes by the batch, so there are few. The large ones start first, and the
    small ones go to whichever workers finish early. Up to twice `slots` tasks stand alone.
    """
    share = math.ceil(len(tasks) / slots)
    small = max(share // 4, 1)
    large = max(share - small, 1)
    first, rest = tasks[: large * slots], tasks[large * slots :]
    return even_groups(first, large) + even_groups(rest, small)


def batch_sizes(graph: Graph) -> dict[Key, int]:
    """Return how many tasks each node of `graph` runs, for the nodes that run several."""
    calls = {key: getattr(node.func, "calls", ()) for key, node in graph.items()}
    return {key: len(each) for key, each in calls.items() if len(each) > 1}


def _needs_by_stage(batch: list[Task], batch_of: dict[str, int]) -> list[frozenset[int]]:
    """Return the numbers of the batches that the tasks in `batch` need, as a set for each stage.

    `batch_of` maps the name of each task in the graph to the number of its batch.
    """
    stages = defaultdict(set)
    for task in batch:
        for need in task.needs:
            if need.name in batch_of:
                stages[need.stage].add(batch_of[need.name])
    return list(map(frozenset, stages.values()))


@dataclass(frozen=True)
class _Node:
    """The function of the graph's node `key`: it makes the `calls`, each of which runs a task."""

    key: Key
    calls: Sequence[Callable[..., Receipt]]

    def __call__(self, *_upstream: object) -> list[Receipt]:
        """Make the calls in turn, and return their receipts.

        `_upstream` is unused: it only makes Dask run the dependencies first. The worker may
        start another node while the last call writes its checkpoint.
        """
        return [call() for call in self.calls[:-1]] + [
            call(writing=stepping_aside) for call in self.calls[-1:]
        ]

    def __dask_tokenize__(self) -> Key:
        """Return the key as the node's identity, so that Dask need not hash its arguments."""
        return self.key
