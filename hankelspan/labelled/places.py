"""The class that a file's name or its folder gives to its sequences."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path, PurePath

from hankelspan.formats.files import STDIN, plain_name

_PART = re.compile(r"(?i)(^|[-_. ])(train(ing)?|test(ing)?|dev|val(id(ation)?)?)(?=$|[-_. ])")


def groups_of(given: Sequence[Path], files: Sequence[Path]) -> list[str]:
    """Each file's class: the name of the folder or file that was `given`, or if that was one
    folder, of what lies in it. Files of one name are told apart by their folders or suffixes."""
    folders = [path for path in given if str(path) != STDIN and path.is_dir()]
    kinds = zip(*map(names_of_file, files), strict=True)
    telling = next((place for place, names in enumerate(kinds) if len(set(names)) > 1), 0)

    def group(file: Path) -> str:
        folder = next((folder for folder in folders if file.is_relative_to(folder)), None)
        if folder is not None and len(given) > 1:
            return folder.absolute().name
        first, *deeper = file.relative_to(folder).parts if folder is not None else [""]
        return first if deeper else names_of_file(file)[telling]

    return list(map(group, files))


def names_of_file(file: Path) -> tuple[str, str, str]:
    """Its stem, its folder's name and its suffix."""
    plain = PurePath(file.name[: len(plain_name(file.name))])
    return plain.stem, file.absolute().parent.name, plain.suffix[1:]


def known_as(name: str, classes: Collection[str]) -> str | None:
    """The class of that name, or the one that `spam-test` is to `spam-train`."""
    alike = [each for each in classes if _whole(each) == _whole(name) != ""]
    return name if name in classes else alike[0] if len(alike) == 1 else None


def _whole(name: str) -> str:
    return _PART.sub("", name).strip("-_. ")
