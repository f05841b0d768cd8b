"""The class that a file's name or its folder gives to its sequences."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePath

from hankelspan.formats.files import STDIN


def groups_of(given: Sequence[Path], files: Sequence[Path]) -> list[str | None]:
    """Each file's class: the name of the folder or file that was `given`, or if that was one
    folder, of what lies in it. Files of one name are told apart by their folders."""
    folders = [path for path in given if str(path) != STDIN and path.is_dir()]

    def group(file: Path, stems_differ: bool) -> str:
        folder = next((folder for folder in folders if file.is_relative_to(folder)), None)
        if folder is None:
            return _stem(file.name) if stems_differ else file.absolute().parent.name
        first, *deeper = file.relative_to(folder).parts
        return folder.absolute().name if len(given) > 1 else first if deeper else _stem(first)

    differ = len(files) == 1 or len({_stem(file.name) for file in files}) > 1
    return list(map(partial(group, stems_differ=differ), files))


def _stem(name: str) -> str:
    return PurePath(re.sub(r"(?i)\.(b?gz|bz2|xz|zst)$", "", name)).stem
