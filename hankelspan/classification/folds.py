"""Which examples an expert is fitted on, and which it is tried on."""

import numpy as np

from hankelspan.classification.expert import Sample
from hankelspan.solving.examples import Examples

FOLDS = 5
VALIDATION = 30  # fewer validation examples than this are not used
_CELLS = 400_000  # held-out examples × classes in one fold, at most


def labels_of(examples: Examples) -> list[str]:
    return sorted(set(examples.labels[: len(examples) - examples.validation]))


def validates(examples: Examples) -> bool:
    known, given = set(labels_of(examples)), examples.labels[len(examples) - examples.validation :]
    return sum(label in known for label in given) >= VALIDATION


def sample_of(examples: Examples, labels: list[str]) -> Sample:
    """A label that is not among `labels` gets the class −1."""
    numbers = {label: number for number, label in enumerate(labels)}
    targets = np.array([numbers.get(label, -1) for label in examples.labels], np.int64)
    return Sample(examples.corpus, targets, len(labels))


def split(examples: Examples, fold: int, seed: int) -> tuple[Sample, Sample]:
    """The part to fit and the part held out. Each class is spread evenly over the folds, but for
    one with a single example, which is never held out. If all are such, the whole is both parts.
    Validation data is the only fold."""
    whole = sample_of(examples, labels_of(examples))
    fitted = ~examples.validating
    if validates(examples):
        return whole.select(fitted), whole.select(~fitted & (whole.targets >= 0) & (fold == 0))
    whole = whole.select(fitted)
    order = whole.by_class(seed)
    order = order[np.bincount(whole.targets)[whole.targets[order]] > 1][fold::FOLDS]
    order = np.random.default_rng(seed).permutation(order)[: max(_CELLS // whole.classes, 1000)]
    if fold == 0 and len(whole) == whole.classes:
        return whole, whole
    held = np.isin(np.arange(len(whole)), order)
    return whole.select(~held), whole.select(held)
