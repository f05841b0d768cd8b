"""What a model file remembers of how its solver was trained."""

from dataclasses import dataclass, field

from hankelspan.learners.base import Setting, Sizes
from hankelspan.options.training import TrainOptions


@dataclass(frozen=True)
class Training:
    """`sizes` leaves out the validation data. `known` holds the classes, or the output symbols."""

    options: TrainOptions
    sizes: Sizes
    alphabet: list[str]
    known: list[str] = field(default_factory=list)
    tried: list[Setting] = field(default_factory=list)
