"""The release's version, and digests that tell one state of its source from another."""

import hashlib
import re
from functools import cache
from pathlib import Path

VERSION = "0.2.0"

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^from (hankelspan[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def build_id() -> str:
    """The version and a digest of all the source, which a driver and its workers must share."""
    from importlib import import_module

    packages = ("", ".cluster", ".pipeline", ".storage", ".tasks")
    folders = [Path(import_module(f"hankelspan{name}").__path__[0]) for name in packages]
    sources = {file.read_bytes() for folder in folders for file in folder.rglob("*.py")}
    return f"{VERSION}+{_digest(sources)}"


@cache
def module_digest(module: str) -> str:
    """A digest of a module's source and of all that it imports from this package, at any depth."""
    sources, waiting = dict[str, bytes](), [module]
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name] = _source(name)
            waiting += _imports(name)
    return _digest(set(sources.values()))


@cache
def _source(module: str) -> bytes:
    """Empty for a name that is no module's."""
    file = _PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    return file.read_bytes() if "." in module and file.is_file() else b""


@cache
def _imports(module: str) -> list[str]:
    """The modules that it imports from, and each imported name, which may be a module too."""
    found = []
    for origin, names in _IMPORT.findall(_source(module)):
        found += [origin, *(origin + b"." + name for name in re.findall(rb"\b[a-z]\w*", names))]
    return [name.decode() for name in found]


def _digest(sources: set[bytes]) -> str:
    return hashlib.sha256(b"\0".join(sorted(sources))).hexdigest()[:12]
