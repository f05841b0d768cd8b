"""Print `--help` as plain text, in the sections that flags and commands declare.

typer's own panels are tables, which at 80 columns cut the choices of a flag in mid-word.
"""

from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand, TyperGroup

from hankelspan.options.declaration import Section


def by_section(items: Iterable[Any]) -> dict[str, list[Any]]:
    """Group parameters or commands by their section, in order of first appearance."""
    sections: dict[str, list[Any]] = {}
    for item in items:
        is_argument = getattr(item, "param_type_name", "") == "argument"
        title = "Arguments" if is_argument else item.rich_help_panel or Section.GENERAL
        sections.setdefault(title, []).append(item)
    return sections


class SectionedCommand(TyperCommand):
    """A command whose help lists its flags by section."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Write the flags to Click's help `formatter`, under a heading for each section."""
        for title, parameters in by_section(self.get_params(ctx)).items():
            with formatter.section(title):
                formatter.write_dl([parameter.get_help_record(ctx) for parameter in parameters])


class SectionedGroup(TyperGroup):
    """A group whose help lists its commands by section."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Write each command's summary to Click's help `formatter`, under its section's heading."""
        for title, commands in by_section(self.commands.values()).items():
            with formatter.section(title):
                formatter.write_dl([(each.name, each.help.partition("\n")[0]) for each in commands])
