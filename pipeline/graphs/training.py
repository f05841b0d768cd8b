"""The graph of a learner's training: rounds of trials, each a task, so that a search resumes."""

from __future__ import annotations

import json
from dataclasses import replace
from itertools import takewhile

from hankelspan.learners.base import Learner, Setting
from hankelspan.options.training import TrainOptions
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.results import SHOWN, CorpusSummary
from hankelspan.storage.modelfile import SavedModel
from hankelspan.tasks import training as tasks


def train_learner(run: Run, options: TrainOptions) -> tuple[CorpusSummary, SavedModel]:
    """Run a learner's `train` job; return the corpus summary and the model to save.

    The examples are read once. The learner then plans rounds of settings from the scores so far,
    each setting is trained as a task, and a last task assembles the model from them.
    """
    job, learner = run.manifest.job, Learner.of_kind(options.kind)
    data = job.sources, job.validation
    contents = [[[*source.content, source.group] for source in part] for part in data]
    examples = Task(
        "examples",
        tasks.read_examples,
        *data,
        job.reading,
        options,
        identity=[contents, job.reading, options, 1],
        version=job.sources[0].reader,
    )
    run.compute(examples)
    stored = run.store.checkpoints.load_lazily(tasks.StoredExamples, examples.name)
    for note in stored.notes + stored.advice:
        run.note(note)
    done, trials = list[Setting](), list[Task]()
    while settings := learner.plan(stored.sizes, options, done):
        for setting in settings:
            needs = [trials[index] for index in setting.needs]
            trials.append(Task("trial", tasks.attempt, examples, options, setting, needs))
        results = zip(settings, run.compute(*trials[len(done) :]), strict=True)
        done += [replace(setting, score=facts["score"]) for setting, facts in results]
    final = Task("solver", tasks.assemble, examples, options, done, trials)
    run.compute(final)
    return saved_solver(run, examples.name, final.name, done)


def saved_solver(
    run: Run, examples: str, assembled: str, tried: list[Setting]
) -> tuple[CorpusSummary, SavedModel]:
    """Load a finished training, and return (the summary of its examples, the model to save).

    `examples` and `assembled` name the checkpoints of the examples and of the trained learner.
    `tried` are the scored settings to record in the model.
    """
    stored = run.store.checkpoints.load_lazily(tasks.StoredExamples, examples)
    learner = run.store.checkpoints.load(tasks.Assembled, assembled).solver
    training = replace(stored.training, tried=tried)
    first = takewhile(bool, stored.text[1 : SHOWN + 1].tolist())
    corpus = CorpusSummary(
        files=len(run.manifest.job.sources),
        format=str(stored.reading.format),
        encoding=stored.reading.encoding,
        sequences=training.sizes.examples,
        symbols=training.sizes.symbols,
        alphabet=training.sizes.alphabet,
        columns=stored.columns,
        skipped=stored.skipped,
        first=[training.alphabet[code - 1] for code in first],
        first_label=json.loads(stored.labels[:].tobytes())[0],
    )
    return corpus, SavedModel(stored.reading, solver=learner, training=training)
