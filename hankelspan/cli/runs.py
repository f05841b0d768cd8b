"""The commands that run a job, or work on its store."""

from typing import Annotated

import typer

import hankelspan
from hankelspan.cli.flags import (
    Command,
    Corpora,
    DryRun,
    Files,
    Json,
    Keywords,
    NewModel,
    StorePath,
    command,
)
from hankelspan.cli.output import emit, emit_json, say
from hankelspan.cli.summaries import plan_text
from hankelspan.cli.tables import aligned
from hankelspan.jobs import BASIS, LEARN
from hankelspan.limits import format_bytes
from hankelspan.notes import current_listener
from hankelspan.options.job import Help, JobSpec
from hankelspan.paths import as_path

NewBasis = Annotated[
    str | None, typer.Option("--output", "-o", metavar="PATH", help="Write the basis as JSON.")
]
NewResult = Annotated[
    str | None,
    typer.Option(
        "--model",
        "-m",
        "--output",
        "-o",
        metavar="PATH",
        help="Write the new model or basis here, and not over the old.",
    ),
]


@command(BASIS.help, BASIS.options, BASIS.reading, BASIS.running, cluster=True)
def basis(
    corpus: Corpora,
    keywords: Keywords,
    output: NewBasis = None,
    json: Json = False,
    dry_run: DryRun = False,
) -> None:
    """Select a Hankel basis with `hankelspan.basis`, or only estimate the run's cost."""
    files = [as_path(name) for name in corpus]
    if dry_run:
        _print_plan(hankelspan.dry_run("basis", files, output=output, **keywords), json)
    else:
        hankelspan.basis(files, output=output, strings=False, **keywords)


@command(LEARN.help, LEARN.options, LEARN.reading, LEARN.running, cluster=True)
def learn(
    corpus: Corpora,
    model: NewModel,
    keywords: Keywords,
    json: Json = False,
    dry_run: DryRun = False,
) -> None:
    """Train a model with `hankelspan.learn`, or only estimate the run's cost."""
    files = [as_path(name) for name in corpus]
    if dry_run:
        _print_plan(hankelspan.dry_run("learn", files, output=model, **keywords), json)
    else:
        hankelspan.learn(files, output=model, **keywords)


def _print_plan(plan: Keywords, json: bool) -> None:
    """Print the result of a dry run."""
    emit_json(plan) if json else emit(plan_text(plan))


def train_command(job: JobSpec) -> Command:
    """Return the `train` command of the tagger or of a learner."""

    @command(job.help, job.options, job.reading, job.running, cluster=True)
    def train(corpus: Files, model: NewModel, keywords: Keywords, json: Json = False) -> None:
        """Call the job's training function on the files, and save the model."""
        files = [as_path(name) for name in corpus]
        getattr(hankelspan, job.function)(files, output=model, **keywords)

    return train


@command(
    Help(
        "Finish a run, on any kind and size of cluster.",
        ["resume run", "resume run --cluster slurm --jobs 16"],
    ),
    cluster=True,
)
def resume(store: StorePath, keywords: Keywords, json: Json = False) -> None:
    """Finish an interrupted run with `hankelspan.resume`."""
    hankelspan.resume(store, strings=False, **keywords)


@command(
    Help(
        "Give a finished basis or learn more data. Its earlier files are not needed.",
        ["add run more.txt", "add run february/ --model m2 --cluster slurm --jobs 8"],
    ),
    cluster=True,
)
def add(
    store: StorePath,
    corpus: Corpora,
    keywords: Keywords,
    output: NewResult = None,
    json: Json = False,
) -> None:
    """Add data to a finished run with `hankelspan.add`."""
    files = [as_path(name) for name in corpus]
    hankelspan.add(store, files, output=output, strings=False, **keywords)


@command(Help("Show how far a run has come. It may still be running.", ["status run"]))
def status(store: StorePath, json: Json = False) -> None:
    """Print a run's progress, from `hankelspan.status`."""
    run = hankelspan.status(store)
    if json:
        emit_json(run)
        return
    first, *others = run["corpus"]
    corpus = f"{first} and {len(others)} more" if others else first
    tasks = f"{run['tasks_done']:,} of {run['tasks_planned']:,} planned tasks"
    rows = [
        ["Run", f"{run['command']} of {corpus}"],
        ["State", f"{run['state']}; {tasks}, {format_bytes(run['bytes'])}"],
    ]
    for name, stage in run["stages"].items():
        rows.append([f"  {name}", f"{stage['done']:,} of {stage['planned']:,}"])
    emit(aligned(rows + [[f"  {name}", text] for name, text in run["activities"].items()]))


@command(
    Help("Check a store's checksums, and that its basis spans and is independent.", ["verify run"]),
    cluster=True,
)
def verify(store: StorePath, keywords: Keywords, json: Json = False) -> None:
    """Check a store with `hankelspan.verify`, and exit with status 1 if it has faults."""
    result = hankelspan.verify(store, **keywords)
    if json:
        emit_json(result)
    if result["faults"]:
        say("\n".join(result["faults"]), "red")
        raise typer.Exit(1)
    tell = current_listener().tell
    bases = "1 basis" if result["bases"] == 1 else f"{result['bases']} bases"
    tell(f"Verified {result['checkpoints']:,} checksums, and {bases} against fresh counts.")
    if chance := result["chance_of_error"]:
        tell(f"The chance that a wrong basis passes is about {chance:.0e}.")


@command(
    Help(
        "Drop a finished run's intermediate checkpoints. Its corpus, basis and blocks stay.",
        ["clean run"],
    )
)
def clean(store: StorePath) -> None:
    """Delete intermediate checkpoints with `hankelspan.clean`, and report the space freed."""
    dropped = hankelspan.clean(store)
    size = format_bytes(dropped["bytes"])
    current_listener().tell(f"Dropped {dropped['checkpoints']:,} checkpoints ({size}).")


@command(
    Help(
        "Compile every job's kernels now, for an image or a shared installation.",
        ["compile --quiet"],
    )
)
def compile() -> None:
    """Fill the cache of compiled kernels with `hankelspan.compile_kernels`."""
    hankelspan.compile_kernels()
    current_listener().tell("The kernels are compiled.")
