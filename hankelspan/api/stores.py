"""Resume a run, add data to it, and look after its store."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, cast

from hankelspan.api.keywords import Sequences, Where
from hankelspan.api.launch import deliver, open_session
from hankelspan.api.parameters import DataLayout, documented
from hankelspan.errors import InputError
from hankelspan.options.declaration import from_keywords
from hankelspan.options.reading import Reading
from hankelspan.options.running import Path, RunOptions
from hankelspan.paths import as_path

if TYPE_CHECKING:
    from hankelspan.api.learners import TrainedLearner
    from hankelspan.api.matrix import HankelMatrix
    from hankelspan.api.model import Model
    from hankelspan.api.tagger import Tagger
    from hankelspan.pipeline.results import Basis, Outcome
    from hankelspan.storage.store import Store


@documented()
def resume(
    store: Path, *, strings: bool = True, cluster: Where = None, progress: bool = False
) -> Basis | Model | Tagger | TrainedLearner | HankelMatrix:
    """Finish an interrupted run from its checkpoints, and return the original call's result.

    The store of a `distill` is refused; call `distill` again with it.

    store: The run's folder.
    strings: As for `basis`.
    """
    running = RunOptions(store=store, cluster=cluster, progress=progress)
    _open_store(store)
    with open_session(running, strings) as session:
        outcome = session.resume()
    return cast("Basis | Model | Tagger | TrainedLearner | HankelMatrix", _result(outcome, running))


@documented()
def add(
    store: Path,
    corpus: Sequences,
    *,
    column: str | None = None,
    id_column: str | None = None,
    time_column: str | None = None,
    time_format: str | None = None,
    verbatim: bool = False,
    padding: Any = None,
    lengths: Iterable[int] | None = None,
    strings: bool = True,
    output: Path | None = None,
    cluster: Where = None,
    progress: bool = False,
) -> Basis | Model | HankelMatrix:
    """Give a finished `basis` or `learn` more data, and return its result on all the data.

    store: The run's folder. Its earlier files are not needed.
    corpus: More files, which are read as the first were, or more sequences.
    column: The column of symbols in a data frame.
    id_column: The column that groups a data frame's rows into sequences.
    strings: As for `basis`.
    output: Write the new result here, and not over the run's earlier output.
    """
    layout, running = DataLayout.of(locals()), from_keywords(RunOptions, locals())
    stored = _open_store(store).manifest().job.reading_for_added_files
    with open_session(running, strings) as session:
        from hankelspan.formats.inputs import Input
        from hankelspan.formats.records import Needs

        reading = replace(layout.reading, encoding=stored.encoding)
        data = Input.of(corpus, reading, Needs(own=stored), padding, lengths)
        if data.files and layout.reading != Reading():
            raise InputError(
                "More files are read as the first were; leave out the options for reading."
            )
        outcome = session.add(data, None if output is None else as_path(output))
    return cast("Basis | Model | HankelMatrix", _result(outcome, running))


def status(store: Path) -> dict[str, Any]:
    """Return how far a run has come, as `status --json` prints it. It may still be running.

    store: The run's folder.
    """
    from hankelspan.pipeline import upkeep

    state = upkeep.status(as_path(store))
    stages = {name: {"done": done, "planned": n} for name, (done, n) in state.stages.items()}
    return asdict(state) | {
        "stages": stages,
        "tasks_done": sum(stage["done"] for stage in stages.values()),
        "tasks_planned": sum(stage["planned"] for stage in stages.values()),
    }


@documented()
def verify(store: Path, *, cluster: Where = None, progress: bool = False) -> dict[str, Any]:
    """Check a store's checksums, and that its selected Hankel rows and columns are bases.

    The result is what `verify --json` prints: `ok`, and the list of `faults`. An unfinished run is
    a fault. The check of the bases is randomised, and passes a wrong one with `chance_of_error`.

    store: The run's folder.
    """
    opened = _open_store(store)
    with open_session(RunOptions(store=store, cluster=cluster, progress=progress)) as session:
        from hankelspan.pipeline.graphs import verification

        result = verification.verify(session, opened)
    return {"ok": not result.faults, **asdict(result)}


def clean(store: Path) -> dict[str, int]:
    """Drop a finished run's intermediate checkpoints. Its corpus, basis and blocks stay.

    The result has the number of `checkpoints` that were dropped, and their `bytes`.

    store: The run's folder.
    """
    from hankelspan.pipeline import upkeep

    checkpoints, freed = upkeep.clean(as_path(store))
    return {"checkpoints": checkpoints, "bytes": freed}


def _result(outcome: Outcome, running: RunOptions) -> Any:
    """Report a finished run, and return its model or `Basis`, or the matrix if it only counted."""
    result = deliver(outcome, running)
    if outcome.matrix is None:
        return result
    from hankelspan.api.matrix import open_matrix

    return open_matrix(running)


def _open_store(root: Path) -> Store:
    """Return the existing store at `root`, or raise an `InputError` if `distill` made it.

    Such a run needs the user's Python function, which is not stored.
    """
    from hankelspan.storage.store import Store

    store = Store(as_path(root or "."))
    if store.manifest().job.distilling:
        raise InputError(
            f"{store.root} is the store of a `distill`, which needs its function. In Python, "
            "call hankelspan.distill again with this store: it checks and reuses the answers."
        )
    return store
