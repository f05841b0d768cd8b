"""The graph of a solver's training: rounds of trials, each a task, so that a search resumes."""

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


def train_solver(run: Run, options: TrainOptions) -> tuple[CorpusSummary, SavedModel]:
    job, solver, checkpoints = (
        run.manifest.job,
        Learner.of_kind(options.kind),
        run.store.checkpoints,
    )
    given = job.sources, job.validation
    contents = [[[*source.content, source.group] for source in part] for part in given]
    identity, version = [contents, job.reading, options, 1], job.sources[0].reader
    arguments = *given, job.reading, options
    examples = Task("examples", tasks.read_examples, *arguments, identity=identity, version=version)
    run.compute(examples)
    read = checkpoints.peek(tasks.Read, examples.name)
    for note in read.notes + read.advice:
        run.note(note)
    done, trials = list[Setting](), list[Task]()
    while settings := solver.plan(read.sizes, options, done):
        for setting in settings:
            needs = [trials[place] for place in setting.needs]
            trials.append(Task("trial", tasks.attempt, examples, options, setting, needs))
        found = zip(settings, run.compute(*trials[len(done) :]), strict=True)
        done += [replace(setting, score=facts["score"]) for setting, facts in found]
    final = Task("solver", tasks.assemble, examples, options, done, trials)
    run.compute(final)
    return saved_solver(run, examples.name, final.name, done)


def saved_solver(
    run: Run, examples: str, solver: str, tried: list[Setting]
) -> tuple[CorpusSummary, SavedModel]:
    read = run.store.checkpoints.peek(tasks.Read, examples)
    trained, sizes = run.store.checkpoints.load(tasks.Assembled, solver).solver, read.training.sizes
    how = len(run.manifest.job.sources), str(read.reading.format), read.reading.encoding
    first = [
        read.training.alphabet[code - 1]
        for code in takewhile(bool, read.text[1 : SHOWN + 1].tolist())
    ]
    corpus = replace(
        CorpusSummary(*how, sizes.examples, sizes.symbols, sizes.alphabet),
        columns=read.columns,
        skipped=read.skipped,
        first=first,
        first_label=json.loads(read.labels[:].tobytes())[0],
    )
    training = replace(read.training, tried=tried)
    return corpus, SavedModel(read.reading, solver=trained, training=training)
