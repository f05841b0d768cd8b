"""Tasks as plain data, and their translation into a Dask graph."""

from __future__ import annotations

import hashlib
import json
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from dask import task_spec
from dask.typing import Key

from hankelspan.storage.codec import essence
from hankelspan.tasks.stages import STAGES
from hankelspan.tasks.work import Work, execute

T = TypeVar("T")
Graph = dict[Key, task_spec.Task]


class Task:
    """A call `function(work, *arguments)`, named as `tasks.stages` describes.

    An argument that is a task, or a list of tasks, is a dependency: the function gets the names
    of their checkpoints. `identity` stands in for arguments that hold more than decides the result.
    `version` stands in for the stage's, where an older run goes on.
    """

    def __init__(
        self,
        stage: str,
        function: Callable[..., object],
        *arguments: Any,
        identity: object = None,
        version: int | None = None,
    ) -> None:
        self.stage, self.function = stage, function
        self.needs = [item for argument in arguments for item in _tasks_in(argument)]
        self.arguments = [_named(argument) for argument in arguments]
        self.name = task_name(stage, version or STAGES[stage].version, identity or self.arguments)


def task_name(stage: str, version: int, identity: object) -> str:
    form = json.dumps([version, essence(identity)], sort_keys=True)
    return f"{stage}-{hashlib.sha256(form.encode()).hexdigest()[:20]}"


def _tasks_in(argument: Any) -> Iterator[Task]:
    items = argument if isinstance(argument, list) else [argument]
    return (item for item in items if isinstance(item, Task))


def _named(argument: Any) -> Any:
    if isinstance(argument, list):
        return [_named(item) for item in argument]
    return argument.name if isinstance(argument, Task) else argument


def even_groups(items: Sequence[T], most: int) -> list[list[T]]:
    """Neighbours, in as few groups of at most `most` as can be."""
    groups = -(-len(items) // most)
    edges = [len(items) * i // groups for i in range(groups + 1)]
    return [list(items[edges[i] : edges[i + 1]]) for i in range(groups)]


def in_order(targets: Iterable[Task], wanted: Callable[[Task, Task | None], bool]) -> list[Task]:
    """The targets and what they need, each after its needs. `wanted(task, needed_by)` prunes."""
    ordered: dict[str, Task] = {}

    def visit(task: Task, needed_by: Task | None) -> None:
        if task.name not in ordered and wanted(task, needed_by):
            for need in task.needs:
                visit(need, task)
            ordered[task.name] = task

    for target in targets:
        visit(target, None)
    return list(ordered.values())


def as_graph(tasks: list[Task], work: Callable[[str, bool], Work], groups: list[str]) -> Graph:
    """`tasks`, each after its needs, as a Dask graph. `work(name, alone)` gives a task its
    surroundings; it is alone if no other is as far from the root.

    `groups` holds the stages that the run has met, in order, and is added to. Keys read `97_leaf`:
    the number counts down through the whole run, because the dashboard's groups page can draw a
    graph only if names descend along it. A stage that follows a later one gets a second number.
    """
    levels = dict.fromkeys((task.name for task in tasks), 0)
    for task in reversed(tasks):
        for need in task.needs:
            if need.name in levels:
                levels[need.name] = max(levels[need.name], levels[task.name] + 1)
    peers, unique = Counter(levels.values()), uuid.uuid4().hex[:8]
    places = {stage: place for place, stage in enumerate(groups)}
    placed: dict[str, tuple[int, Key]] = {}
    graph: Graph = {}
    for task in sorted(tasks, key=lambda task: -levels[task.name]):
        needs = [placed[need.name] for need in task.needs if need.name in placed]
        if places.get(task.stage, -1) < max((place for place, _ in needs), default=0):
            places[task.stage] = len(groups)
            groups.append(task.stage)
        key = f"{max(99 - places[task.stage], 0):02}_{task.stage}", f"{task.name}-{unique}"
        placed[task.name] = places[task.stage], key
        surroundings = work(task.name, peers[levels[task.name]] == 1)
        call = partial(execute, surroundings, task.function, task.arguments)
        graph[key] = task_spec.Task(key, call, *(task_spec.TaskRef(need) for _, need in needs))
    return graph
