"""Dataclasses to and from JSON plus named arrays.

The reader names the class that it expects, and the stored data never does, so nothing in a file
can choose what code runs. A base class with `of_kind` is a tagged union: the stored tag is a key
of that class's own table. A value with `compacted` is stored as what that gives.
"""

from collections.abc import Callable
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

_PLAIN = frozenset({str, int, float, bool, NoneType})
_type_hints = cache(get_type_hints)


def flatten(value: Any, arrays: dict[str, Any], name: str = "") -> Any:
    """Return the JSON form of `value`, and add its arrays to `arrays`.

    Each array is keyed by its dotted path of field names, which starts with `name`.
    """
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {"array": name}
    if hasattr(value, "indptr"):
        parts = {part: getattr(value, part) for part in ("data", "indices", "indptr")}
        return {"csr": flatten(parts, arrays, name), "shape": list(map(int, value.shape))}
    if hasattr(value, "compacted"):
        value = value.compacted()
    if is_dataclass(value):
        tag = {"kind": value.kind} if hasattr(value, "of_kind") else {}  # type: ignore[union-attr]
        value = tag | {field: getattr(value, field) for field in _defaults(type(value))}
    if isinstance(value, dict):
        return {
            k: v if type(v) in _PLAIN else flatten(v, arrays, f"{name}.{k}".lstrip("."))
            for k, v in value.items()
        }
    if isinstance(value, list | tuple):
        return [
            v if type(v) in _PLAIN else flatten(v, arrays, f"{name}.{i}")
            for i, v in enumerate(value)
        ]
    return value.item() if isinstance(value, np.generic) else value


def non_default_fields(value: Any) -> Any:
    """Return the JSON form of `value`, omitting dataclass fields that are at their default.

    Task names are hashed from this, so adding a field with a default renames no checkpoint. A
    dataclass inside a dict keeps all its fields, and an array's content is left out.
    """
    if is_dataclass(value):
        return {
            name: item if type(item) in _PLAIN else non_default_fields(item)
            for name, default in _defaults(type(value)).items()
            if (item := getattr(value, name)) != default
        }
    if isinstance(value, list | tuple):
        return [v if type(v) in _PLAIN else non_default_fields(v) for v in value]
    return flatten(value, {})


def _field_defaults(kind: Any) -> dict[str, Any]:
    """Map each field of the dataclass `kind` to its default, or to `MISSING` if it has none."""
    return {field.name: default_of(field) for field in fields(kind)}


_defaults: Callable[[Any], dict[str, Any]] = cache(_field_defaults)


def default_of(field: Field[Any]) -> Any:
    """Return a dataclass field's default value, or `MISSING` if it has none."""
    return field.default if field.default_factory is MISSING else field.default_factory()


def restore(kind: type[T], form: Any, arrays: dict[str, Any]) -> T:
    """Rebuild an instance of `kind` from what `flatten` produced. Missing fields take defaults.

    An unknown field raises a `KeyError`. Values are not checked against their types, so a tuple
    comes back as a list. A sparse matrix whose `arrays` are lazy becomes None.
    """
    return _restorer(kind)(form, arrays)  # type: ignore[arg-type, no-any-return]


@cache
def _restorer(kind: Any) -> Any:
    """Return a function of (form, arrays) that rebuilds values of the type `kind`.

    It is cached because inspecting a type costs more than restoring a value.
    """
    if isinstance(kind, UnionType):
        inner = _restorer(next(k for k in get_args(kind) if k is not NoneType))
        return lambda form, arrays: None if form is None else inner(form, arrays)
    if hasattr(kind, "of_kind"):
        return lambda form, arrays: _restore_dataclass(
            kind.of_kind(form["kind"]), form, arrays, tag="kind"
        )
    if isinstance(kind, type) and is_dataclass(kind):
        return lambda form, arrays: _restore_dataclass(kind, form, arrays)
    if get_origin(kind) is list and get_args(kind)[0] not in _PLAIN:
        inner = _restorer(get_args(kind)[0])
        return lambda form, arrays: [inner(item, arrays) for item in form]
    if get_origin(kind) is dict and get_args(kind)[1] not in (*_PLAIN, Any):
        inner = _restorer(get_args(kind)[1])
        return lambda form, arrays: {key: inner(item, arrays) for key, item in form.items()}
    if getattr(kind, "__name__", "") == "csr_array":
        return lambda form, arrays: _restore_sparse(kind, form, arrays)
    if kind == NDArray[Any]:
        return lambda form, arrays: arrays[form["array"]]
    return lambda form, _: form


def _restore_dataclass(
    kind: Any, form: dict[str, Any], arrays: dict[str, Any], tag: str = ""
) -> Any:
    """Build the dataclass `kind` from its fields' JSON forms, skipping the union's `tag` key."""
    hints = _type_hints(kind)
    return kind(**{k: _restorer(hints[k])(item, arrays) for k, item in form.items() if k != tag})


def _restore_sparse(kind: Any, form: dict[str, Any], arrays: dict[str, Any]) -> Any:
    """Build and validate a CSR matrix of class `kind` from its JSON `form` and `arrays`.

    Return None if the arrays are lazy, and not loaded.
    """
    parts = tuple(arrays[form["csr"][part]["array"]] for part in ("data", "indices", "indptr"))
    if not isinstance(parts[0], np.ndarray):  # still in the store
        return None
    matrix = kind(parts, tuple(form["shape"]))
    matrix.check_format()
    return matrix
