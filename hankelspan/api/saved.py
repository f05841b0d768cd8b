"""The base class of trained models, which saves and pickles them in the versioned model format."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self

from hankelspan.api.evaluation import Evaluation
from hankelspan.api.learner_files import import_learner
from hankelspan.api.moved import exported
from hankelspan.automata.automaton import Automaton
from hankelspan.paths import as_path
from hankelspan.storage.bundle import pack
from hankelspan.storage.modelfile import SavedModel, read_kind, read_model, save_model, write_model

exported(Automaton)  # methods return these, perhaps before anyone has asked the package for them
exported(Evaluation)


class Saved:
    """Base of the public classes that a model file holds."""

    _file_kind: ClassVar[str]  # the `kind` of a `SavedModel` that this class wraps

    def __init__(self, saved: SavedModel) -> None:
        """Wrap `saved`, the content of a model file."""
        self._saved = saved

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Open a model file, and refuse one that holds a model of another class.

        path: The model file or, for a grammar, a .pcfg file.
        """
        file = as_path(path)
        return cls(import_learner(file, cls._file_kind) or read_kind(file, cls._file_kind))

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the file that `load` and the command line open, in this and later releases.

        path: The file to write.
        overwrite: Replace a file that is there.
        """
        save_model(as_path(path), self._saved, overwrite)

    def __getstate__(self) -> bytes:
        """Return the bytes of the model's file, as the state to pickle."""
        with _scratch_file() as path:
            save_model(path, self._saved, False)
            return path.read_bytes()

    def __setstate__(self, state: bytes | dict[str, Any]) -> None:
        """Restore from a model file's bytes, or from the fields that release 0.1 pickled, which
        are those of model format 1."""
        with _scratch_file() as path:
            if isinstance(state, bytes):
                path.write_bytes(state)
            else:
                held = {name: _fields(state.get(f"_{name}")) for name in _PARTS}
                with path.open("wb") as stream:
                    write_model(stream, pack(held, hankelspan_model=1))
            self._saved = read_model(path)


_PARTS = "reading", "learned", "trained"


@contextmanager
def _scratch_file() -> Iterator[Path]:
    """Yield a path for a temporary model file."""
    with TemporaryDirectory() as folder:
        yield Path(folder, "pickled-model")


def _fields(value: Any) -> Any:
    """Recursively turn unpickled objects into dictionaries of their attributes.

    Cached properties (named `_…`) are left out. Arrays and plain values stay as they are.
    """
    if isinstance(value, list):
        return list(map(_fields, value))
    if hasattr(value, "__dict__") and not hasattr(value, "shape"):
        return {name: _fields(item) for name, item in vars(value).items() if name[0] != "_"}
    return value
