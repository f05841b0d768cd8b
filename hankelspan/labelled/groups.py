"""Derive the class of a file's sequences from its name or its folder."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path, PurePath

from hankelspan.formats.files import STDIN, plain_name

_SPLIT = re.compile(r"(?i)(^|[-_. ])(train(ing)?|test(ing)?|dev|val(id(ation)?)?)(?=$|[-_. ])")


def groups_of(given: Sequence[Path], files: Sequence[Path]) -> list[str]:
    """Return a class label for each of `files`, taken from its folder's name or its own.

    `given` are the user's paths, which expanded to `files`. If there are several, each path's name
    labels its files. If there is one folder, each subfolder or file directly inside it is a class.
    A file's name is its stem or, if all files share that, its folder's name or its suffix.
    """
    folders = [path for path in given if str(path) != STDIN and path.is_dir()]
    kinds = zip(*map(names_of_file, files), strict=True)
    telling = next((index for index, names in enumerate(kinds) if len(set(names)) > 1), 0)

    def group(file: Path) -> str:
        """Return the class label of `file`, taken from its folder's name or its own."""
        folder = next((folder for folder in folders if file.is_relative_to(folder)), None)
        if folder is not None and len(given) > 1:
            return folder.absolute().name
        first, *deeper = file.relative_to(folder).parts if folder is not None else [""]
        return first if deeper else names_of_file(file)[telling]

    return list(map(group, files))


def names_of_file(file: Path) -> tuple[str, str, str]:
    """Return a file's stem, its folder's name and its suffix, apart from any compression."""
    plain = PurePath(file.name[: len(plain_name(file.name))])
    return plain.stem, file.absolute().parent.name, plain.suffix[1:]


def known_as(name: str, classes: Collection[str]) -> str | None:
    """Return the one of `classes` that `name` stands for, or None.

    That is `name` itself, or the only class that differs from it just in words such as "train" and
    "test", as `spam-train` does from `spam-test`.
    """
    alike = [each for each in classes if _without_split(each) == _without_split(name) != ""]
    return name if name in classes else alike[0] if len(alike) == 1 else None


def _without_split(name: str) -> str:
    """Return a name without words such as "train" or "test"."""
    return _SPLIT.sub("", name).strip("-_. ")
