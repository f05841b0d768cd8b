"""Flags that several commands share. A function's parameters make one group."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hankelspan.options import (
    BasisOptions,
    Cluster,
    Format,
    Method,
    Reading,
    Reducer,
    Statistic,
    TaggedFormat,
)

Command = Callable[..., None]

Corpora = Annotated[
    list[Path], Argument(metavar="CORPUS...", help="Files or folders; - is standard input.")
]
File = Annotated[Path, Argument(metavar="FILE", help="A file or folder; - is standard input.")]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
StorePath = Annotated[Path, Argument(metavar="STORE", help="A run's folder.")]
NewModel = Annotated[Path, Option("--model", "-m", help="The model file to write.")]
Validation = Annotated[
    Path | None, Option(help="Data to choose settings on. Without it, a tenth is held out.")
]
Store = Annotated[Path | None, Option(help="A folder for checkpoints, to resume from and reuse.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a file, or another run's store.")]
Json = Annotated[bool, Option("--json", help="Write JSON to standard output.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress, notes or summary.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the plan and any job script, and stop.")]
Encoding = Annotated[str, Option(help="The files' text encoding.")]
Column = Annotated[
    str | None, Option(help="The column of symbols in csv, or in conllu (default: UPOS).")
]


def with_groups(**groups: Callable[..., object]) -> Callable[[Command], Command]:
    """Replace each named parameter of a command by the flags of the function that makes it."""

    def decorate(command: Command) -> Command:
        flags = {name: inspect.signature(make).parameters for name, make in groups.items()}

        @wraps(command)
        def run(**values: Any) -> None:
            made = {
                name: groups[name](**{key: values.pop(key) for key in own})
                for name, own in flags.items()
            }
            command(**values, **made)

        own = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        added = [parameter for group in flags.values() for parameter in group.values()]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in own + added]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def reading(
    format: Annotated[
        Format | None,
        Option(case_sensitive=False, help="By default, from the file's name or the model."),
    ] = None,
    encoding: Encoding = "utf-8",
    column: Column = None,
    id_column: Annotated[str | None, Option(help="The csv column that groups rows.")] = None,
) -> Reading:
    return Reading(format, encoding, column, id_column)


def tagged_reading(
    format: Annotated[
        TaggedFormat | None, Option(case_sensitive=False, help="By default, from the file's name.")
    ] = None,
    encoding: Encoding = "utf-8",
    column: Annotated[
        str | None, Option(help="The CoNLL-U column of tags (default: UPOS).")
    ] = None,
) -> Reading:
    return Reading(format, encoding, column, tagged=True)


def selection(
    statistic: Annotated[
        Statistic, Option(case_sensitive=False, help="What f counts.")
    ] = "substring",
    max_length: Annotated[
        int | None,
        Option(
            "--max-length", "-T", help="The longest string counted. basis: 5, or none for string."
        ),
    ] = None,
    method: Annotated[Method, Option(help="ROW-SPAN, or one of its rivals.")] = "span",
    reducer: Annotated[Reducer, Option(help="How ROW-SPAN reduces rows.")] = "exact",
    alpha: Annotated[int, Option(help="Reduce only nodes with at least this many rows.")] = 1,
    gamma: Annotated[
        int | None, Option(help="Reduce only nodes with at most this many rows.")
    ] = None,
    doubling: Annotated[
        bool, Option("--doubling", help="Apply the paper's rule |P| >= 2L.")
    ] = False,
    size: Annotated[int | None, Option(help="A rival method's length or count.")] = None,
    seed: Annotated[int, Option(help="Seeds every random choice.")] = 0,
) -> BasisOptions:
    return BasisOptions(statistic, max_length, method, reducer, alpha, gamma, doubling, size, seed)


def cluster(
    cluster: Annotated[
        str, Option(help="local, slurm, a scheduler's address, or none for this process.")
    ] = "local",
    workers: Annotated[
        int | None, Option(help="Worker processes; with slurm, in each job.")
    ] = None,
    memory_limit: Annotated[str | None, Option(help="One worker's memory, such as 4GB.")] = None,
    dashboard: Annotated[
        str, Option(help="The dashboard's PORT or HOST:PORT, or off.")
    ] = "127.0.0.1:0",
    report: Annotated[Path | None, Option(help="Save Dask's performance report as HTML.")] = None,
    partition: Annotated[str | None, Option(help="SLURM: the partition.")] = None,
    account: Annotated[str | None, Option(help="SLURM: the account.")] = None,
    cores: Annotated[int | None, Option(help="SLURM: one job's cores.")] = None,
    memory: Annotated[str | None, Option(help="SLURM: one job's memory.")] = None,
    walltime: Annotated[str | None, Option(help="SLURM: one job's time limit.")] = None,
    jobs: Annotated[int | None, Option(help="SLURM: jobs to keep running (default: 1).")] = None,
    max_jobs: Annotated[
        int | None, Option(help="SLURM: add jobs up to this, as work allows.")
    ] = None,
    interface: Annotated[
        str | None, Option(help="SLURM: the network interface, such as ib0.")
    ] = None,
    directive: Annotated[
        list[str] | None, Option(help="SLURM: an #SBATCH option; repeatable.")
    ] = None,
    prologue: Annotated[
        list[str] | None, Option(help="SLURM: a shell line run first; repeatable.")
    ] = None,
    tls: Annotated[bool, Option(help="SLURM: encrypt and authenticate connections.")] = True,
) -> Cluster:
    job = partition, account, cores, memory, walltime, jobs, max_jobs, interface
    lines = tuple(directive or ()), tuple(prologue or ())
    page = str(report) if report else None
    return Cluster(cluster, workers, memory_limit, dashboard, page, *job, *lines, tls)
