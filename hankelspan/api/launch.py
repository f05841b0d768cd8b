"""Launch a job for the public functions. The pipeline is imported only while workers start."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from hankelspan.api.moved import exported
from hankelspan.api.parameters import refuse_unknown
from hankelspan.cluster.warmup import warm_up
from hankelspan.notes import current_listener, note
from hankelspan.options.cluster import Cluster
from hankelspan.options.declaration import from_keywords
from hankelspan.options.job import JobSpec
from hankelspan.options.running import RunOptions
from hankelspan.paths import as_path
from hankelspan.pipeline.results import Basis, Observer, Outcome

if TYPE_CHECKING:
    from hankelspan.pipeline.session import Session

exported(Basis)  # a run returns one, perhaps before anyone has asked the package for the class


def run_job(
    job: JobSpec, data: Any, keywords: Mapping[str, Any], labels: Any = None, strings: bool = True
) -> Any:
    """Run a job on `data` with the options in `keywords`, and return its model or `Basis`.

    `labels` are a learner's labels, if they are given apart from `data`. Without `strings`, a
    `Basis` has empty lists of prefixes and suffixes, which go only to its output file.
    """
    running = from_keywords(RunOptions, keywords)
    with open_session(running, strings) as session:
        from hankelspan.api.requests import build_request

        outcome = session.start(build_request(job, data, labels, keywords).job)
    return deliver(outcome, running)


def train(job: JobSpec, examples: Any, labels: Any, keywords: Mapping[str, Any]) -> Any:
    """Train the learner `job` on `examples` and `labels`, and return the model.

    `keywords` holds the options. An unknown one raises a `TypeError`.
    """
    refuse_unknown(keywords, [*job.options, *job.reading, *job.running])
    return run_job(job, examples, keywords, labels)


@contextmanager
def open_session(running: RunOptions, strings: bool = True) -> Iterator[Session]:
    """Yield a `Session` on the store and cluster that `running` names, with any progress bars.

    If no cluster is named, it uses the current Dask client, or else this process. Without
    `strings`, a `Basis` that it returns does not list its prefixes and suffixes.
    """
    cluster = running.cluster
    if not cluster:
        from hankelspan.cluster.connect import current_client

        cluster = current_client() or "none"
    if isinstance(cluster, str):
        cluster = Cluster(cluster)
    store = as_path(running.store) if running.store else None
    warm_up(cluster, "hankelspan.pipeline.preload")

    from hankelspan.pipeline.session import Session

    if running.progress:
        from hankelspan.api.progress import showing_progress

    with showing_progress() if running.progress else nullcontext(Observer()) as observer:
        yield Session(store, cluster, observer, strings)


def deliver(outcome: Outcome, running: RunOptions) -> Any:
    """Send a finished run's notes and summary to the listener, and return its public result.

    That is the trained model in its public class, or else the `Basis`, if there is one.
    """
    from hankelspan.api.summaries import summarize_run

    if not running.progress:  # which has shown them already
        for message in outcome.run.notes:
            note(message)
    listener = current_listener()
    listener.finished(summarize_run(outcome, listener.spell), outcome.output)
    if outcome.model is None:
        return outcome.spelled
    from hankelspan.api.files import wrap_model

    return wrap_model(outcome.model)
