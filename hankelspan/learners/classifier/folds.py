"""Which examples an expert is fitted on, and which it is tried on."""

import numpy as np

from hankelspan.learners.classifier.expert import LabelledCorpus
from hankelspan.learners.examples import Examples

FOLDS = 5
VALIDATION = 30  # fewer validation examples than this are not used
_CELLS = 400_000  # held-out examples × classes in one fold, at most


def labels_of(examples: Examples) -> list[str]:
    return sorted(set(examples.labels[: len(examples) - examples.validation]))


def validates(examples: Examples) -> bool:
    known, given = set(labels_of(examples)), examples.labels[len(examples) - examples.validation :]
    return sum(label in known for label in given) >= VALIDATION


def sample_of(examples: Examples, labels: list[str]) -> LabelledCorpus:
    """A label that is not among `labels` gets the class −1."""
    numbers = {label: number for number, label in enumerate(labels)}
    targets = np.array([numbers.get(label, -1) for label in examples.labels], np.int64)
    return LabelledCorpus(examples.corpus, targets, len(labels))


def fold_count(examples: int, classes: int) -> int:
    """Small classes get small folds. Otherwise the experts would be tried on much less data than
    the final ones have, and their accuracy would be understated."""
    size = examples / max(classes, 1)
    return FOLDS if size >= 100 else 2 * FOLDS if size >= 30 or classes < 10 else 4 * FOLDS


def split(
    examples: Examples, fold: int, folds: int, seed: int
) -> tuple[LabelledCorpus, LabelledCorpus] | None:
    """The part to fit and the part held out, or None if no example can be held out.

    Each class is spread evenly over the folds, and no fold takes all of one. Validation data is
    the only fold.
    """
    whole = sample_of(examples, labels_of(examples))
    if validates(examples):
        held = examples.validating & (whole.targets >= 0) & (fold == 0)
        return whole.select(~examples.validating), whole.select(held)
    whole, groups, parts = whole.select(~examples.validating), examples.training.groups, []
    for each in range(folds):
        fit, held = groups.split(each, folds, seed, whole.targets)
        lost = (np.bincount(whole.targets[fit], minlength=whole.classes) == 0)[whole.targets]
        if (held & ~lost).any():
            parts.append((fit | lost, held & ~lost))
    if not parts:
        return None
    fit, held = parts[fold] if fold < len(parts) else (parts[0][0], np.zeros(len(whole), bool))
    order = np.random.default_rng(seed).permutation(np.flatnonzero(held))
    return whole.select(fit), whole.first(order, max(_CELLS // whole.classes, 1000))
