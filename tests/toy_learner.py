"""Learners that are plain to check, in place of the real ones: each remembers its examples."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from hankelspan.learners.base import Learner, Setting, Trial


@dataclass(frozen=True)
class Counted(Trial):
    total: int = 0


@dataclass(frozen=True)
class Remembering(Learner):
    """Two trials count the examples, and a third adds their counts."""

    sequences: list[Any] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    total: int = 0
    validation: int = 0

    trial = Counted
    assessment = None
    fails: ClassVar[set[str]] = set()

    @classmethod
    def check(cls, examples, options, note):
        if len(examples) == 7:
            note("Seven examples are few.")

    @classmethod
    def plan(cls, sizes, options, done):
        rounds = {0: [Setting("a", {"score": 1}), Setting("b", {"score": 2})]}
        return (rounds | {2: [Setting("sum", needs=[0, 1])]}).get(len(done), [])

    @classmethod
    def attempt(cls, examples, options, setting, needs, report):
        if setting.name in cls.fails:
            raise MemoryError
        return Counted(setting.values.get("score"), sum(n.total for n in needs) or len(examples))

    @classmethod
    def assemble(cls, examples, options, done, trials):
        text, bounds = examples.corpus.text, examples.corpus.bounds
        spelled = [
            [examples.alphabet[code - 1] for code in text[bounds[i] + 1 : bounds[i + 1]]]
            for i in range(len(examples))
        ]
        return cls(spelled, examples.labels, trials[-1].total, examples.validation)

    def apply(self, sequences, top, note):
        return [self.result(list(sequence)) | {"read": list(sequence)} for sequence in sequences]

    def label(self, sequence):
        return self.labels[self.sequences.index(sequence) if sequence in self.sequences else 0]

    def measure(self, sequences, results, labels):
        wrong = sum(r.get("output") != label for r, label in zip(results, labels, strict=True))
        found = {"sequences": list(map(list, sequences)), "labels": list(labels)}
        return found | {"word_error_rate": wrong / len(labels)}

    def describe(self):
        return vars(self) | {"threshold": 0.5}


class Detector(Remembering):
    kind = "detector"

    def result(self, sequence):
        new = sequence not in self.sequences
        return {
            "score": float(new),
            "anomalous": new,
            "position": 1,
            "expected": ["b", None],
            "reason": "new",
        }


class Classifier(Remembering):
    kind = "classifier"

    def result(self, sequence):
        own = self.label(sequence)
        return {"label": own, "probabilities": {x: float(x == own) for x in self.labels}}


class Regressor(Remembering):
    kind = "regressor"

    def result(self, sequence):
        return {"value": self.label(sequence)}


class Transducer(Remembering):
    kind = "transducer"

    def result(self, sequence):
        return {"output": self.label(sequence), "alignment": [[sequence, self.label(sequence)]]}
