"""Solvers' files as the command line uses them: results come one at a time, with their places."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from hankelspan.api.solvers import Solved
from hankelspan.api.streams import _streamed
from hankelspan.formats.arrivals import followed
from hankelspan.formats.files import STDIN
from hankelspan.formats.records import Record
from hankelspan.learners.base import Result
from hankelspan.options.reading import Reading
from hankelspan.paths import as_path
from hankelspan.storage.modelfile import read_kind


class SolverFile(Solved):
    """Notes go to `note` as they are written, with flags."""

    def __init__(self, kind: str, path: str, note: Callable[[str], object]) -> None:
        super().__init__(read_kind(as_path(path), kind))
        self._tell = cache(note)  # a stream would repeat them

    @property
    def joiner(self) -> str:
        """What stands between a transducer's output symbols."""
        return "" if self._training.options.output_format == "chars" else " "

    def results(self, file: str, reading: Reading, top: int) -> Iterator[tuple[Record, Result]]:
        return self._results(self._rows(_streamed(file), reading), top)

    def followed(self, reading: Reading) -> Iterator[Iterator[tuple[Record, Result]]]:
        """The results of standard input, in batches that wait for no later line."""
        batches = followed(_streamed(STDIN), reading, self._needs(reading, labelled=False))
        return (self._results(records, 0) for records in batches)

    def measures(
        self, files: list[str], reading: Reading, output_format: str | None = None
    ) -> dict[str, Any]:
        given = self._labelled(
            list(map(as_path, files)), None, reading, output_format=output_format
        )
        return self._measure(self._examples(given))

    def detection(
        self, files: list[str], reading: Reading, anomalies: list[str], normal: str | None
    ) -> dict[str, Any]:
        given = self._labelled(list(map(as_path, files)), None, reading, normal=normal)
        return self._with_anomalies(
            given, self._rows(list(map(as_path, anomalies)), reading) if anomalies else ()
        )

    def _note(self, message: str) -> None:
        self._tell(message)
