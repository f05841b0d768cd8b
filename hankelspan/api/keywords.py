"""The types of the arguments and keywords that several public functions take."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

from hankelspan.options.cluster import Cluster
from hankelspan.options.reading import Format
from hankelspan.options.running import Path

if TYPE_CHECKING:
    from distributed import Client

Sequences: TypeAlias = Path | Iterable[Any]
Where: TypeAlias = "Cluster | str | Client | None"


class _CommonLayout(TypedDict, total=False):
    column: str | None
    id_column: str | None
    verbatim: bool
    padding: Any


class TaggedLayout(_CommonLayout, total=False):
    """The keywords that say how a tagger's data is laid out, besides `format` and `encoding`."""

    input_column: str | None


class SequenceLayout(_CommonLayout, total=False):
    """The keywords that say how a model's data is laid out, besides `format` and `encoding`."""

    time_column: str | None
    time_format: str | None
    keep_blank: bool
    lengths: Iterable[int] | None


class LabelledLayout(SequenceLayout, total=False):
    """The keywords that say how sequences and their labels are laid out."""

    format: Format | None
    encoding: str
    label_column: str | None


class TrainKeywords(LabelledLayout, total=False):
    """The keywords that every learner's training takes."""

    validation: Any
    seed: Any
    store: Path | None
    overwrite: bool
    output: Path | None
    cluster: Any
    progress: bool
