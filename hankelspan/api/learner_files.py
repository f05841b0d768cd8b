"""Open and write the files of other tools that a learner's job declares, such as a grammar's."""

import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from pkgutil import resolve_name

from hankelspan.errors import InputError
from hankelspan.jobs import LEARNERS
from hankelspan.learners.base import LearnerFile, Sizes, Training
from hankelspan.options.reading import Reading
from hankelspan.options.training import TrainOptions
from hankelspan.storage.durable import OTHER_FILE, write_file
from hankelspan.storage.guard import check_output
from hankelspan.storage.modelfile import SavedModel


def import_learner(path: Path, kind: str | None = None) -> SavedModel | None:
    """Read a learner from another tool's file, such as a grammar's .pcfg.

    Return None if no learner's job declares the suffix, or if the file is a zip, as our own model
    files are. If `kind` is given, a learner of another kind is refused.
    """
    for job in LEARNERS.values():
        if (name := job.files.get(path.suffix.lower())) and not zipfile.is_zipfile(path):
            if kind not in (None, job.name):
                raise InputError(
                    f"{path} is a {job.name}, not a {kind}; use it with `hankelspan {job.name}`."
                )
            file: LearnerFile = resolve_name(name)
            learner, alphabet, format = file.read(path)
            training = Training(TrainOptions(job.name), Sizes(0, 0, len(alphabet)), alphabet)
            reading = Reading(format) if format else reading_of(alphabet)
            return SavedModel(reading, solver=learner, training=training)
    return None


def reading_of(alphabet: Sequence[str], numbered: bool = False) -> Reading:
    """Choose the format in which an imported model with this alphabet reads data.

    That is characters if every symbol is one, JSON Lines if a symbol holds white space, and
    otherwise tokens. With `numbered`, an alphabet of digits counts as tokens, as in PAutomaC's
    files.
    """
    if all(len(s) == 1 for s in alphabet) and not (numbered and "".join(alphabet).isdigit()):
        return Reading("chars")
    has_spaces = any(symbol.split() != [symbol] for symbol in alphabet)
    return Reading("jsonl" if has_spaces else "tokens")


def has_files(saved: SavedModel) -> bool:
    """Return whether a model is a learner with an export format of its own, such as .pcfg."""
    return bool(saved.solver and LEARNERS[saved.kind].files)


def export_learner(
    saved: SavedModel, path: Path, overwrite: bool, inputs: Iterable[str] = ()
) -> None:
    """Export a trained learner to `path`, in the format that its suffix names, such as .pcfg.

    Raises `InputError` if this kind of learner has no such format, or if `path` is one of the files
    `inputs`.
    """
    assert saved.solver
    check_output(path, "The file", inputs)
    files = LEARNERS[saved.kind].files
    if (name := files.get(path.suffix.lower())) is None:
        raise InputError(f"{path} must end in {' or '.join(files)}, for a {saved.kind}.")
    file: LearnerFile = resolve_name(name)
    text = file.write(saved.solver, saved.reading.format)
    write_file(path, text.encode(), overwrite, OTHER_FILE)
