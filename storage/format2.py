"""Model format 2, in which a model is still written if it holds nothing that came later."""

from dataclasses import fields, is_dataclass
from typing import Any

from hankelspan.storage.codec import default_of

# Its classes, each with its last field. Later fields are appended, and have defaults.
_LAST_FIELD = {
    "SavedModel": "trained",
    "Reading": "input_column",
    "Learned": "predictor",
    "Candidate": "bits",
    "Trigrams": "outcomes",
    "Window": "damped",
    "Factors": "singular_values",
    "Blocks": "bounds",
    "Recurrent": "mix",
    "Trained": "operators",
    "Lexicon": "tag_of",
    "Table": "grams",
    "Factored": "weights",
    "Features": "tags",
    "Forest": "labels",
    "Setting": "accuracy",
    "Operators": "final",
}
_FOR_CHOOSING = {"slices"}  # later fields that a finished model has no use for


class Newer(Exception):
    """The value holds what format 2 cannot."""


def in_format_2(value: Any) -> Any:
    """`value` with its dataclasses as dictionaries of the fields that format 2 has."""
    if isinstance(value, list):
        return list(map(in_format_2, value))
    if not is_dataclass(value):
        return value
    if (last := _LAST_FIELD.get(type(value).__name__)) is None:
        raise Newer
    own = fields(value)
    kept = [field.name for field in own].index(last) + 1
    for field in own[kept:]:
        item, default = getattr(value, field.name), default_of(field)
        if field.name not in _FOR_CHOOSING and (hasattr(item, "shape") or item != default):
            raise Newer
    tag = {"kind": value.kind} if hasattr(value, "of_kind") else {}  # type: ignore[union-attr]
    return tag | {field.name: in_format_2(getattr(value, field.name)) for field in own[:kept]}
