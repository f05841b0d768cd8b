"""The classifier's use of the shared splitter: stratified folds that leave every class to fit."""

import numpy as np

from hankelspan.learners.classifier.expert import LabelledCorpus
from hankelspan.learners.examples import Examples

FOLDS = 5
MIN_VALIDATION = 30  # examples; fewer are not used
_MAX_CELLS = 400_000  # held-out examples × classes in one fold


def class_labels(examples: Examples) -> list[str]:
    """Return the distinct labels of the training examples, sorted."""
    return sorted(set(examples.labels[: len(examples) - examples.validation]))


def uses_validation(examples: Examples) -> bool:
    """Return whether the validation data has enough examples of known classes to be used."""
    known = set(class_labels(examples))
    validation_labels = examples.labels[len(examples) - examples.validation :]
    return sum(label in known for label in validation_labels) >= MIN_VALIDATION


def encode_labels(examples: Examples, labels: list[str]) -> LabelledCorpus:
    """Return the examples with each label replaced by its index in `labels`, or by −1."""
    indices = {label: index for index, label in enumerate(labels)}
    targets = np.array([indices.get(label, -1) for label in examples.labels], np.int64)
    return LabelledCorpus(examples.corpus, targets, len(labels))


def fold_count(examples: int, classes: int) -> int:
    """Return the number of cross-validation folds, which is higher for smaller classes.

    Otherwise the classifiers of a fold would have much less data than the final ones, and their
    accuracy would be understated.
    """
    class_size = examples / max(classes, 1)
    if class_size >= 100:
        return FOLDS
    if class_size >= 30 or classes < 10:
        return 2 * FOLDS
    return 4 * FOLDS


def stratified_split(
    examples: Examples, fold: int, folds: int, seed: int
) -> tuple[LabelledCorpus, LabelledCorpus] | None:
    """Return a fold's training part and held-out part, or None if no example can be held out.

    No fold takes all examples of a class. Folds that hold out nothing are numbered last. Usable
    validation data is fold 0, and leaves the other folds empty.

    A held-out part of over `_MAX_CELLS` examples × classes is subsampled, to no fewer than 1,000.
    """
    sample = encode_labels(examples, class_labels(examples))
    training = sample.select(~examples.validation_mask)
    if uses_validation(examples):
        return training, sample.select(
            examples.validation_mask & (sample.targets >= 0) & (fold == 0)
        )
    splits = []
    for each in range(folds):
        train, held_out = examples.training.groups.split(each, folds, seed, training.targets)
        class_sizes = np.bincount(training.targets[train], minlength=training.classes)
        lost = (class_sizes == 0)[training.targets]
        if (held_out & ~lost).any():
            splits.append((train | lost, held_out & ~lost))
    if not splits:
        return None
    if fold < len(splits):
        train, held_out = splits[fold]
    else:
        train, held_out = splits[0][0], np.zeros(len(training), bool)
    order = np.random.default_rng(seed).permutation(np.flatnonzero(held_out))
    return training.select(train), training.first(order, max(_MAX_CELLS // training.classes, 1000))
