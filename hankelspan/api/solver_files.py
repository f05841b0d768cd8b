"""Solvers' files as the command line uses them: results come one at a time, with their places."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from hankelspan.api.solvers import Solved
from hankelspan.api.streams import _streamed
from hankelspan.formats.files import STDIN
from hankelspan.formats.inputs import name_of
from hankelspan.formats.labelled import LabelledFile
from hankelspan.formats.labelled_values import Labelled
from hankelspan.formats.records import Record
from hankelspan.options.reading import Reading
from hankelspan.paths import as_path
from hankelspan.solving.solver import Result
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
        given = Labelled.of_files([_streamed(file)], self._wanted(labelled=False))
        return self._results(self._rows(given, reading), top)

    def followed(self, reading: Reading) -> Iterator[Iterator[tuple[Record, Result]]]:
        """The results of standard input, in batches that wait for no later line."""
        path, notes, wanted = _streamed(STDIN), list[str](), self._wanted(labelled=False)
        for rows in LabelledFile(path, name_of(path), reading, wanted, notes).followed():
            yield self._results(rows, 0)
            while notes:
                self._note(notes.pop(0))

    def measures(
        self, files: list[str], reading: Reading, output_format: str | None = None
    ) -> dict[str, Any]:
        wanted = self._wanted(output_format=output_format)
        return self._measure(self._examples(self._given(files), reading, wanted))

    def detection(
        self, files: list[str], reading: Reading, anomalies: list[str], normal: str | None
    ) -> dict[str, Any]:
        others = (self._given(anomalies), reading) if anomalies else None
        return self._with_anomalies((self._given(files), reading), others, normal)

    def _given(self, files: list[str]) -> Labelled:
        return Labelled.of_files(list(map(as_path, files)), self._wanted())

    def _note(self, message: str) -> None:
        self._tell(message)
