"""Model files as the command line uses them: results come one at a time, with their places."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from hankelspan.api import exports, importing, labelling, scoring
from hankelspan.api.evaluation import Evaluation
from hankelspan.api.files import load
from hankelspan.api.model import Model
from hankelspan.api.saved import Saved
from hankelspan.api.tagger import Tagger
from hankelspan.automata.automaton import Automaton
from hankelspan.automata.diagram import THRESHOLD
from hankelspan.errors import InputError
from hankelspan.formats.files import STDIN
from hankelspan.formats.inputs import Input
from hankelspan.formats.records import Record
from hankelspan.formats.writers import formatted
from hankelspan.options.reading import Reading
from hankelspan.paths import as_path, is_remote
from hankelspan.storage.guard import check_output
from hankelspan.storage.modelfile import SavedModel, read_trained


class _File(Saved):
    """Notes go to `note` as they are written, with flags."""

    def __init__(self, saved: SavedModel, note: Callable[[str], object]) -> None:
        super().__init__(saved)
        self._tell = note

    def _note(self, message: str) -> None:
        self._tell(message)


class ModelFile(_File, Model):
    def __init__(self, path: str, note: Callable[[str], object]) -> None:
        super().__init__(importing.sequence_model(as_path(path), note), note)

    def scores(self, file: str, reading: Reading) -> Iterator[scoring.Scores]:
        return self._scores(self._records(_streamed(file), reading))

    def rankings(
        self, file: str, reading: Reading, top: int
    ) -> Iterator[tuple[Record, scoring.Ranking]]:
        return self._rankings(self._records(_streamed(file), reading), top)

    def evaluation(
        self,
        file: str,
        reading: Reading,
        solution: str | None,
        targets: str | None,
        baselines: bool,
    ) -> Evaluation:
        records = self._records(_streamed(file), reading)
        return self._evaluation(records, solution, targets, baselines)

    def sample_text(
        self, count: int, seed: int | None, max_length: int | None, prompt: str | None,
        temperature: float, json: bool,
    ) -> Iterator[str]:  # fmt: skip
        layout = Reading("jsonl") if json else self._saved.reading
        drawn = self._samples(count, seed, max_length, prompt, temperature)
        return formatted(drawn, count, len(self.alphabet), layout)


class TaggerFile(_File, Tagger):
    def __init__(self, path: str, note: Callable[[str], object]) -> None:
        trained, reading = read_trained(as_path(path))
        super().__init__(SavedModel(reading, trained=trained), note)

    def tagged_text(self, file: str, reading: Reading) -> Iterator[str]:
        lexicon, inputs, unseen = self._trained.lexicon, 0, 0
        given = self._given(_streamed(file), reading, use="ignored")
        for sentence, tags in labelling.tag_files(self._trained, given, self._note):
            inputs += len(tags)
            unseen += len(tags) - sum(map(lexicon.knows, sentence.inputs))
            yield sentence.retagged(tags)
        if unseen:
            self._note(f"{unseen:,} of {inputs:,} inputs were unseen in training.")

    def accuracy(self, file: str, reading: Reading) -> dict[str, float]:
        return self._accuracy(as_path(file), reading)


def inspect(model: str, plot: str | None, overwrite: bool) -> SavedModel | importing.Facts:
    """What the file holds, drawn to `plot` if that is given."""
    if plot and as_path(plot).suffix.lower() not in exports.PICTURES:
        raise InputError(f"--plot {plot} must end in .png, .svg or .pdf.")
    if plot:
        check_output(plot, "--plot", [model])
    if automaton := importing.automaton_in(as_path(model)):
        if plot:
            exports.write(automaton, None, plot, THRESHOLD, overwrite)
        return importing.Facts.of(automaton)
    saved = load(model)._saved
    if plot:
        if saved.learned is None:
            raise InputError(f"--plot draws sequence models, and {model} is a {saved.kind}.")
        from hankelspan.api.plots import plot_model

        plot_model(saved.learned, as_path(plot), overwrite)
    return saved


def export(model: str, file: str, threshold: float, overwrite: bool) -> None:
    found = importing.automaton_in(as_path(model)) or load(model)
    if isinstance(found, Model):
        exports.write(found, found.to_automaton, file, threshold, overwrite, [model])
    else:
        automaton = found if isinstance(found, Automaton) else found.to_automaton()
        exports.write(automaton, lambda: automaton, file, threshold, overwrite, [model])


def _streamed(data: str) -> Path:
    """A command that streams into its own input would read its results for ever."""
    for file in Input.of(path := as_path(data)).files:
        with suppress(OSError):  # reading says what is wrong with the file
            source = None if is_remote(file) else os.stat(0 if str(file) == STDIN else file)  # noqa: PTH116
            if source and stat.S_ISREG(source.st_mode) and os.path.samestat(source, os.fstat(1)):
                raise InputError(f"{file} is both the input and the output. Write to another file.")
    return path
