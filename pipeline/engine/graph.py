"""Describe tasks as plain data, and translate them into a Dask graph."""

from __future__ import annotations

import hashlib
import json
import math
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from dask import task_spec
from dask.typing import Key

from hankelspan.storage.codec import non_default_fields
from hankelspan.tasks.stages import STAGES
from hankelspan.tasks.work import Work, execute

T = TypeVar("T")
Graph = dict[Key, task_spec.Task]
_Node = tuple[int, tuple[str, str]]  # a task's group number and key

_CROWD = 4  # tasks on each side, from which a barrier saves more than it costs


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
        self.needs = [item for argument in arguments for item in _tasks_in(argument)]
        self.arguments = [_with_task_names(argument) for argument in arguments]
        self.name = task_name(stage, version or STAGES[stage].version, identity or self.arguments)


def task_name(stage: str, version: int, identity: object) -> str:
    """Return a checkpoint's name: the stage, and a hash of its version and of `identity`."""
    form = json.dumps([version, non_default_fields(identity)], sort_keys=True)
    return f"{stage}-{hashlib.sha256(form.encode()).hexdigest()[:20]}"


def _tasks_in(argument: Any) -> Iterator[Task]:
    """Yield the tasks in an argument, which may be a task, a list, or a plain value."""
    items = argument if isinstance(argument, list) else [argument]
    return (item for item in items if isinstance(item, Task))


def _with_task_names(argument: Any) -> Any:
    """Return the argument with each task replaced by the name of its checkpoint."""
    if isinstance(argument, list):
        return [_with_task_names(item) for item in argument]
    return argument.name if isinstance(argument, Task) else argument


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


def as_graph(tasks: list[Task], work: Callable[[str, bool], Work], groups: list[str]) -> Graph:
    """Return the Dask graph of `tasks`, which must be in topological order.

    `work(name, alone)` gives a task its context; it is alone if no other task is as far from the
    targets, so that it may use a whole worker.

    `groups` holds the stages that the run has met, in order, and is appended to. Keys read
    `97_leaf`: the number counts down through the whole run, because the dashboard's groups page can
    draw a graph only if names descend along it. A stage that follows a later one gets a second
    number.

    Where many tasks need the same many others, they wait for one barrier, whose result is None.
    Otherwise every worker would fetch a receipt from every other.
    """
    levels = dict.fromkeys((task.name for task in tasks), 0)
    for task in reversed(tasks):
        for need in task.needs:
            if need.name in levels:
                levels[need.name] = max(levels[need.name], levels[task.name] + 1)
    level_sizes = Counter(levels.values())
    suffix = uuid.uuid4().hex[:8]  # so that Dask reuses no result of an earlier graph
    stage_groups = {stage: number for number, stage in enumerate(groups)}
    added: dict[str, _Node] = {}
    bundles = {task.name: _needs_by_stage(task, levels) for task in tasks}
    demand = Counter(chain(*bundles.values()))
    barriers: dict[frozenset[str], _Node] = {}
    graph: Graph = {}
    for task in sorted(tasks, key=lambda task: -levels[task.name]):
        needs = []
        for names in bundles[task.name]:
            if len(names) < _CROWD or demand[names] < _CROWD:
                needs += [added[name] for name in names]
                continue
            if names not in barriers:
                group, (label, _) = max(added[name] for name in names)
                barriers[names] = group, (key := (label, f"barrier-{len(barriers)}-{suffix}"))
                refs = (task_spec.TaskRef(added[name][1]) for name in names)
                graph[key] = task_spec.Task(key, _barrier, *refs)
            needs.append(barriers[names])
        if stage_groups.get(task.stage, -1) < max((group for group, _ in needs), default=0):
            stage_groups[task.stage] = len(groups)
            groups.append(task.stage)
        group = stage_groups[task.stage]
        key = f"{max(99 - group, 0):02}_{task.stage}", f"{task.name}-{suffix}"
        added[task.name] = group, key
        context = work(task.name, level_sizes[levels[task.name]] == 1)
        call = partial(execute, context, task.function, task.arguments)
        graph[key] = task_spec.Task(key, call, *(task_spec.TaskRef(need) for _, need in needs))
    return graph


def _needs_by_stage(task: Task, planned: Container[str]) -> list[frozenset[str]]:
    """Return the names of the `planned` tasks that `task` depends on, as a set for each stage."""
    stages = defaultdict(set)
    for need in task.needs:
        if need.name in planned:
            stages[need.stage].add(need.name)
    return list(map(frozenset, stages.values()))


def _barrier(*_receipts: object) -> None:
    """Do nothing, once all the tasks that gave `_receipts` have finished."""
