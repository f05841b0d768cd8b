"""Runs and stores, for Python and the command line alike. The pipeline is imported late."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from hankelspan.cluster.warmup import warm_up
from hankelspan.errors import InputError, as_flags
from hankelspan.options.cluster import Cluster
from hankelspan.paths import as_path
from hankelspan.pipeline.results import Observer, Outcome

if TYPE_CHECKING:
    from distributed import Client

    from hankelspan.formats.inputs import Input, Sequences
    from hankelspan.options.reading import Reading
    from hankelspan.pipeline.graphs.verification import Verification
    from hankelspan.pipeline.preview import Preview
    from hankelspan.pipeline.session import Session
    from hankelspan.pipeline.upkeep import Status


@dataclass(frozen=True)
class Runner:
    """Where a run goes, and how it is shown. `reword` is applied to the notes beside progress."""

    store: str | PathLike[str] | None
    cluster: Cluster | Client
    progress: bool
    keep_strings: bool = False
    reword: Callable[[str], str] = as_flags

    def start(self, **request: Any) -> Outcome:
        """`request` holds the fields of a `Request`."""
        with self._session() as session:
            from hankelspan.pipeline.request import Request

            return session.start(Request(**request).job)

    def preview(self, **request: Any) -> Preview:
        assert isinstance(self.cluster, Cluster)
        with replace(self, cluster=Cluster("none"))._session() as session:
            from hankelspan.pipeline.preview import preview
            from hankelspan.pipeline.request import Request

            return preview(session, self.cluster, Request(**request).job)

    def resume(self) -> Outcome:
        self._refuse_distilling()
        with self._session() as session:
            return session.resume()

    def add(self, corpus: Sequences | Input, output: str | PathLike[str] | None = None) -> Outcome:
        self._refuse_distilling()
        with self._session() as session:
            return session.add(corpus, output)

    def reading(self) -> Reading:
        """How the store's corpus was read."""
        from hankelspan.storage.store import Store

        return Store(as_path(self.store or ".")).manifest().job.as_read

    def verify(self) -> Verification:
        self._refuse_distilling()
        with self._session() as session:
            from hankelspan.pipeline.graphs.verification import verify
            from hankelspan.storage.store import Store

            return verify(session, Store(as_path(self.store or "")))

    def _refuse_distilling(self) -> None:
        """The function that it asks is in no store."""
        from hankelspan.storage.store import Store

        if (store := Store(as_path(self.store or "."))).manifest().job.distilling:
            raise InputError(
                f"{store.root} is the store of a `distill`, which needs its function. In Python, "
                "call hankelspan.distill again with this store: it checks and reuses the answers."
            )

    @contextmanager
    def _session(self) -> Iterator[Session]:
        store = as_path(self.store) if self.store else None
        warm_up(self.cluster, "hankelspan.pipeline.engine.preload")

        from hankelspan.pipeline.session import Session

        with self._observer() as observer:
            yield Session(store, self.cluster, observer, self.keep_strings)

    def _observer(self) -> Any:
        if not self.progress:
            return nullcontext(Observer())
        from hankelspan.api.progress import displayed

        return displayed(self.reword)


def status(store: str) -> Status:
    from hankelspan.pipeline import upkeep

    return upkeep.status(as_path(store))


def clean(store: str) -> tuple[int, int]:
    """How many checkpoints were dropped, and the bytes that they held."""
    from hankelspan.pipeline import upkeep

    return upkeep.clean(as_path(store))
