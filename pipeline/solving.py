"""The graph of a solver's training: rounds of trials, each a task, so that a search resumes."""

from __future__ import annotations

from dataclasses import replace

from hankelspan.options.solving import SolverOptions
from hankelspan.pipeline.graph import Task
from hankelspan.pipeline.reading import tell
from hankelspan.pipeline.results import CorpusSummary
from hankelspan.pipeline.run import Run
from hankelspan.solving.solver import Setting, Solver
from hankelspan.storage.modelfile import SavedModel
from hankelspan.tasks import solving as tasks

_READING_VERSION = 1


def train_solver(run: Run, options: SolverOptions) -> tuple[CorpusSummary, SavedModel]:
    job, solver, checkpoints = run.manifest.job, Solver.of_kind(options.kind), run.store.checkpoints
    given = job.sources, job.validation
    contents = [[[source.digest, source.group] for source in part] for part in given]
    identity = [contents, job.reading, options, _READING_VERSION]
    examples = Task(
        "examples", tasks.read_examples, *given, job.reading, options, identity=identity
    )
    run.compute(examples)
    read = checkpoints.peek(tasks.Read, examples.name)
    tell(run, read.notes)
    for note in read.advice:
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
    corpus = CorpusSummary(*how, sizes.examples, sizes.symbols, sizes.alphabet)
    training = replace(read.training, tried=tried)
    return corpus, SavedModel(read.reading, solver=trained, training=training)
