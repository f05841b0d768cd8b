"""The release's version, and digests of its source code."""

import hashlib
import re
from functools import cache
from pathlib import Path

VERSION = "0.2.0"

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^from (hankelspan[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def build_id() -> str:
    """Return "VERSION+DIGEST" for all the source. A driver and its workers must agree on it."""
    from importlib import import_module

    packages = ("", ".cluster", ".pipeline", ".storage", ".tasks")
    folders = [Path(import_module(f"hankelspan{name}").__path__[0]) for name in packages]
    sources = {file.read_bytes() for folder in folders for file in folder.rglob("*.py")}
    return f"{VERSION}+{_digest(sources)}"


@cache
def module_digest(module: str) -> str:
    """Return a digest of a module's source and of its transitive imports from this package.

    Only top-level `from hankelspan… import` statements are followed.
    """
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name] = _source(name)
            waiting += _imports(name)
    return _digest(set(sources.values()))


@cache
def _source(module: str) -> bytes:
    """Return the source of one of this package's modules; b"" for a package or an unknown name."""
    file = _PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    return file.read_bytes() if "." in module and file.is_file() else b""


@cache
def _imports(module: str) -> list[str]:
    """Return the names of this package's modules that `module` may import at its top level.

    They are read from its `from hankelspan… import` statements. Each imported lower-case name is
    listed too, because it may be a submodule.
    """
    modules = []
    for origin, names in _IMPORT.findall(_source(module)):
        modules.append(origin)
        modules += [origin + b"." + name for name in re.findall(rb"\b[a-z]\w*", names)]
    return [name.decode() for name in modules]


def _digest(sources: set[bytes]) -> str:
    """Return 12 hex digits of the SHA-256 of the sources, whatever their order."""
    return hashlib.sha256(b"\0".join(sorted(sources))).hexdigest()[:12]
