"""The commands that run the task graph."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from hankelspan.api.sessions import Runner
from hankelspan.cli import cluster_flags, flags, reading_flags, summaries
from hankelspan.cli.flags import Corpora, DryRun, Json, Overwrite, Quiet, with_groups
from hankelspan.cli.output import emit, emit_json, say
from hankelspan.errors import InputError
from hankelspan.options.cluster import Cluster
from hankelspan.options.learning import BasisOptions, Kind, LearnOptions
from hankelspan.options.reading import Reading
from hankelspan.paths import as_path

if TYPE_CHECKING:
    from hankelspan.pipeline.results import Outcome


@with_groups(how=flags.selection, reading=reading_flags.reading, cluster=cluster_flags.cluster)
def basis(
    corpus: Corpora,
    how: BasisOptions,
    reading: Reading,
    cluster: Cluster,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="PATH", help="Write the basis as JSON.")
    ] = None,
    store: flags.Store = None,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Find a Hankel matrix's exact rank, and a minimal basis.

    \b
    Examples:
      hankelspan basis novel.txt --max-length 8 --output basis.json
      hankelspan basis tags.txt --format tokens --statistic string --json
      hankelspan basis books/ -T 10 --store run --cluster slurm --jobs 8
    """
    request = {"corpus": corpus, "reading": reading, "basis": how, "output": output}
    start(store, cluster, dry_run, json, quiet, overwrite=overwrite, **request)


@with_groups(how=flags.selection, reading=reading_flags.reading, cluster=cluster_flags.cluster)
def learn(
    corpus: Corpora,
    model: flags.NewModel,
    how: BasisOptions,
    reading: Reading,
    cluster: Cluster,
    kind: Annotated[Kind, Option(help="blend suits text; automaton, hidden states.")] = "auto",
    states: Annotated[str, Option(help="A number of states, or auto.")] = "auto",
    validation: flags.Validation = None,
    refine: Annotated[bool, Option(help="Improve the automaton by Gibbs sampling.")] = False,
    hmm: Annotated[bool, Option("--hmm", help="Refine into a hidden Markov model.")] = False,
    min_count: Annotated[
        int | None, Option(help="Read rarer symbols as <unk>, and later any new ones.")
    ] = None,
    vocabulary: Annotated[
        str | None,
        Option(metavar="N|PATH", help="Keep the N most frequent symbols, or those in a file."),
    ] = None,
    frequent: Annotated[
        int | None,
        Option(help="Frequent strings to factor beside the basis; 2,000 for an automaton."),
    ] = None,
    store: flags.Store = None,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Learn the probabilities of sequences, to score, predict or draw them.

    What is not given is chosen on held-out data.

    \b
    Examples:
      hankelspan learn novel.txt --model m
      hankelspan learn log.csv --id-column case --column activity --model m --refine
      hankelspan learn words.txt --model m --format tokens --min-count 3
    """
    if states != "auto" and not states.removeprefix("-").isdecimal():
        raise InputError(f"--states is {states!r}; it must be a whole number, or auto.")
    from hankelspan.api.vocabulary import vocabulary_of

    size = vocabulary and vocabulary.removeprefix("-").isdecimal()
    kept = vocabulary_of(min_count, int(vocabulary or 0) if size else vocabulary, reading.encoding)
    count = None if states == "auto" else int(states)
    learning = LearnOptions(kind, count, refine, hmm, kept, frequent)
    request = {"corpus": corpus, "reading": reading, "basis": how, "validation": validation}
    request |= {"learning": learning, "output": model}
    start(store, cluster, dry_run, json, quiet, overwrite=overwrite, **request)


@with_groups(cluster=cluster_flags.cluster)
def resume(
    store: flags.StorePath, cluster: Cluster, json: Json = False, quiet: Quiet = False
) -> None:
    """Finish a run, on any kind and size of cluster.

    \b
    Examples:
      hankelspan resume run
      hankelspan resume run --cluster slurm --jobs 16
    """
    _report(Runner(store, cluster, not quiet).resume(), json, quiet)


@with_groups(cluster=cluster_flags.cluster)
def add(
    store: flags.StorePath,
    corpus: Corpora,
    cluster: Cluster,
    output: Annotated[
        str | None,
        Option(
            "--model",
            "-m",
            "--output",
            "-o",
            metavar="PATH",
            help="Write the new model or basis here, not over the old.",
        ),
    ] = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Give a finished basis or learn more data. Its earlier files are not needed.

    \b
    Examples:
      hankelspan add run more.txt
      hankelspan add run february/ --model m2 --cluster slurm --jobs 8
    """
    files, elsewhere = list(map(as_path, corpus)), None if output is None else as_path(output)
    _report(Runner(store, cluster, not quiet).add(files, elsewhere), json, quiet)


def start(
    store: str | None, cluster: Cluster, dry_run: bool, json: bool, quiet: bool, **request: Any
) -> None:
    request["corpus"] = list(map(as_path, request["corpus"]))
    request |= {
        k: as_path(request[k]) for k in ("validation", "output") if request.get(k) is not None
    }
    runner = Runner(store, cluster, not quiet)
    if not dry_run:
        _report(runner.start(**request), json, quiet)
    elif json:
        emit_json(vars(runner.preview(**request)))
    else:
        emit(summaries.preview_text(runner.preview(**request)))


def _report(outcome: "Outcome", json: bool, quiet: bool) -> None:
    if not quiet:
        say(summaries.outcome_text(outcome).rstrip())
    if json:
        emit_json(summaries.outcome_json(outcome))
