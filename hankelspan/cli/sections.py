"""`--help` in sections, with what most people need first."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand, TyperGroup

COMMANDS = {
    "Jobs": "learn detector classifier regressor transducer tagger basis",
    "Use a model from `learn`": "score predict sample evaluate inspect export compare",
    "Look after a run": "status resume add verify clean",
}
READING, BASIS = "Reading files", "Choosing the basis"
RUNNING, SLURM = "Running and resuming", "With --cluster slurm"
_FLAGS = {
    READING: "format encoding column label_column input_column id_column time_column time_format "
    "keep_blank verbatim",
    RUNNING: "store dry_run cluster workers memory_limit dashboard report",
    SLURM: "partition account cores memory walltime jobs max_jobs interface directive prologue tls",
    BASIS: "method reducer alpha gamma doubling size frequent",
}


def sections_of(parameters: list[Any]) -> dict[str, list[Any]]:
    """A command's parameters by title. `--method` is about the basis only beside `--reducer`."""
    titles = {name: title for title, names in _FLAGS.items() for name in names.split()}
    if not any(parameter.name == "reducer" for parameter in parameters):
        del titles["method"]
    found = defaultdict[str, list[Any]](list)
    for parameter in parameters:
        own = "Arguments" if parameter.param_type_name == "argument" else "Options"
        found[titles.get(parameter.name, own)].append(parameter)
    return {title: found[title] for title in ("Arguments", "Options", *_FLAGS) if title in found}


class SectionedCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        for title, parameters in sections_of(self.get_params(ctx)).items():
            with formatter.section(title):
                formatter.write_dl([parameter.get_help_record(ctx) for parameter in parameters])


class SectionedGroup(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in COMMANDS.items():
            rows = [(n, (self.commands[n].help or "").partition("\n")[0]) for n in names.split()]
            with formatter.section(title):
                formatter.write_dl(rows)
