"""What models and taggers share: they are saved, and pickled, in the versioned model format."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hankelspan.api.evaluation import Evaluation
from hankelspan.api.moved import exported
from hankelspan.api.parameters import described
from hankelspan.automata.automaton import Automaton
from hankelspan.errors import warn
from hankelspan.paths import as_path
from hankelspan.storage.bundle import pack
from hankelspan.storage.modelfile import SavedModel, read_model, save_model, write_model

exported(Automaton)  # methods return these, perhaps before anyone has asked the package for them
exported(Evaluation)


class Saved:
    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved

    @described
    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the file that `load` and the command line open, in this and later releases.

        path: The file to write.
        overwrite: Replace a file that is there.
        """
        save_model(as_path(path), self._saved, overwrite)

    def _note(self, message: str) -> None:
        warn(message)

    def __getstate__(self) -> bytes:
        with _scratch_file() as path:
            save_model(path, self._saved, False)
            return path.read_bytes()

    def __setstate__(self, state: bytes | dict[str, Any]) -> None:
        """The first release pickled its objects, whose fields are those of model format 1."""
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
    with TemporaryDirectory() as folder:
        yield Path(folder, "pickled-model")


def _fields(value: Any) -> Any:
    """Objects as dictionaries, less their cached properties, whose names begin with `_`."""
    if isinstance(value, list):
        return list(map(_fields, value))
    if hasattr(value, "__dict__") and not hasattr(value, "shape"):
        return {name: _fields(item) for name, item in vars(value).items() if name[0] != "_"}
    return value
