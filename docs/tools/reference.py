"""python -m docs.tools.reference: write docs/reference/ from the help and the docstrings."""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import typer

import hankelspan
from hankelspan import cli
from hankelspan.cli.help import by_section
from hankelspan.options.declaration import Section

FOLDER = Path(__file__).parents[1] / "reference"
_MADE = "<!-- Written by `make docs` from {}. Edit those. -->"
_SHARED = Section.RUNNING, Section.SLURM, Section.BASIS


def top() -> Any:
    return typer.main.get_command(cli.app)


def commands() -> Iterator[tuple[str, Any]]:
    """Each command that runs, in the order of `--help`."""
    for outer in chain(*by_section(top().commands.values()).values()):
        name, inner = outer.name, getattr(outer, "commands", {"": outer})
        yield from ((f"{name} {word}".strip(), command) for word, command in inner.items())


def _cell(text: str) -> str:
    return text.replace("|", "\\|").replace("<", "&lt;")


def _flag_row(command: Any, parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return f"| `{parameter.metavar}` | {_cell(parameter.help)} | required |"
    names = ", ".join(f"`{name}`" for name in (*parameter.opts, *parameter.secondary_opts))
    choices = re.findall(r"Literal\[(.*?)\]", str(command.callback.__annotations__[parameter.name]))
    listed = f" One of {choices[0].replace(chr(39), '`')}." if choices else ""
    unset = parameter.default is None or parameter.default is False
    default = "required" if parameter.required else "" if unset else f"`{parameter.default}`"
    return f"| {names} | {_cell(parameter.help)}{listed} | {default} |"


def _flag_table(rows: list[str]) -> list[str]:
    return ["| flag | meaning | default |", "| --- | --- | --- |", *rows, ""]


def commands_page() -> str:
    lines, shared = ["# Commands and flags", "", _MADE.format("the help"), ""], {}
    for name, command in commands():
        summary, _, examples = inspect.cleandoc(command.help).partition("\b")
        lines += [f"## {name}", "", summary.strip(), ""]
        lines += ["```", *(line.strip() for line in examples.splitlines()[2:]), "```", ""]
        groups = by_section(command.params)
        own = [p for title, group in groups.items() if title not in _SHARED for p in group]
        lines += _flag_table([_flag_row(command, parameter) for parameter in own])
        for title in (title for title in _SHARED if title in groups):
            rows = {parameter.name: _flag_row(command, parameter) for parameter in groups[title]}
            shared[title] = shared.get(title, {}) | rows
            flags = ", ".join(f"`{parameter.opts[0]}`" for parameter in groups[title])
            lines += [f"- [{title}](#{re.sub(r'[- ]+', '-', title.lower())}): {flags}"]
        if lines[-1]:
            lines.append("")
    for title, rows in shared.items():
        lines += [f"## {title.replace('--', '')}", "", *_flag_table(list(rows.values()))]
    return "\n".join(lines)


def members() -> Iterator[tuple[str, Any]]:
    """Each public function and class, and after a class its public methods and properties."""
    for name in sorted(set(hankelspan.__all__) - {"__version__"}, key=str.swapcase):
        yield name, (value := getattr(hankelspan, name))
        for base in value.__mro__ if inspect.isclass(value) else ():
            for key, member in vars(base).items() if base.__module__[:10] == "hankelspan" else ():
                function = getattr(member, "fget", None) or getattr(member, "__func__", member)
                ours = inspect.isfunction(function) and function.__module__[:10] == "hankelspan"
                if key[0] != "_" and ours and inspect.getattr_static(value, key) is member:
                    yield f"{name}.{key}", getattr(value, key)


def parameters_of(value: Any) -> list[inspect.Parameter]:
    """None for a property, an error, or a class that only the package's functions make."""
    made_here = inspect.isclass(value) and (hasattr(value, "save") or issubclass(value, Exception))
    if made_here or isinstance(value, property):
        return []
    parameters = inspect.signature(value).parameters.values()
    return [p for p in parameters if p.name != "self" and not p.name.startswith("_")]


def described(value: Any) -> tuple[str, dict[str, str]]:
    """A docstring's prose, and its lines of `name: meaning`."""
    prose, *rest = re.split(r"(?m)^(\w+): ", inspect.cleandoc(value.__doc__ or ""))
    meanings = (" ".join(meaning.split()) for meaning in rest[1::2])
    return prose.strip(), dict(zip(rest[::2], meanings, strict=True))


def python_page() -> str:
    lines = ["# Functions and classes", "", _MADE.format("the docstrings"), ""]
    for name, value in members():
        prose, meanings = described(value)
        lines += [f"{'###' if '.' in name else '##'} {name}", "", prose.replace("<", "&lt;"), ""]
        defaults = {p.name: p.default for p in parameters_of(value)}
        shown = {k: "" if v is inspect.Parameter.empty else f"`{v!r}`" for k, v in defaults.items()}
        if meanings:
            heading = "field" if dataclasses.is_dataclass(value) else "parameter"
            order = sorted(meanings, key=lambda key: [*defaults, key].index(key))
            rows = (f"| `{key}` | {_cell(meanings[key])} | {shown.get(key, '')} |" for key in order)
            lines += [f"| {heading} | meaning | default |", "| --- | --- | --- |", *rows, ""]
    return "\n".join(lines)


def pages() -> dict[Path, str]:
    return {FOLDER / "commands.md": commands_page(), FOLDER / "python.md": python_page()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
