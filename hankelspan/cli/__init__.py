"""The command line. Commands import what is heavy only once they run."""

import atexit
import gc
import os
import signal
import sys
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, NoReturn

import typer

from hankelspan.cli import models, runs, solvers, stores, taggers
from hankelspan.cli.flags import Command
from hankelspan.cli.output import Stopped, emit, flush, say
from hankelspan.cli.sections import SectionedCommand, SectionedGroup
from hankelspan.errors import HankelspanError, InputError, as_flags, message_of
from hankelspan.version import VERSION

_SETTINGS = {"no_args_is_help": True, "rich_markup_mode": None, "add_completion": False}

app = typer.Typer(cls=SectionedGroup, pretty_exceptions_enable=False, **_SETTINGS)  # type: ignore[arg-type]


def _add_group(name: str, summary: str, **commands: Command) -> None:
    group = typer.Typer(help=summary, **_SETTINGS)  # type: ignore[arg-type]
    for word, command in commands.items():
        group.command(word, cls=SectionedCommand)(command)
    app.add_typer(group, name=name)


for command in (
    runs.basis,
    runs.learn,
    *models.COMMANDS,
    stores.status,
    runs.resume,
    runs.add,
    stores.verify,
    stores.clean,
):
    app.command(cls=SectionedCommand)(command)
_add_group(
    "tagger",
    "Give each symbol of a sequence a tag.",
    train=taggers.train,
    tag=taggers.tag,
    evaluate=taggers.evaluate,
)
for name, (summary, train, apply, evaluate) in solvers.GROUPS.items():
    _add_group(name, summary, train=train, apply=apply, evaluate=evaluate)


def _show_version(asked: bool) -> None:
    if asked:
        emit(f"hankelspan {VERSION}\n")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _top(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Learn from sequences: text, event logs, proteins, pronunciations.

    \b
    Examples:
      hankelspan learn corpus.txt --model m
      hankelspan evaluate m test.txt
      hankelspan detector train normal.txt --model d
      hankelspan basis corpus.txt --max-length 8
    """


def _stop(number: int, _frame: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the clean-up short
    raise Stopped(128 + number, f"Stopped by {signal.Signals(number).name}.")


@cache
def _commands() -> Any:
    """Typer would build them again for each command line."""
    return typer.main.get_command(app)


def run(arguments: list[str]) -> int:
    """Carry out one command line, and return its exit status."""
    try:
        try:
            _commands()(arguments, prog_name="hankelspan")
        except SystemExit as leaving:
            flush()
            return int(leaving.code or 0)
    except Stopped as stop:
        _complain(stop, stop.message, "yellow")
        return stop.code
    except HankelspanError as error:
        _complain(error, f"Error: {as_flags(message_of(error))}", "red")
        return 2 if isinstance(error, InputError) else 1
    except MemoryError as error:
        _complain(
            error, "Error: out of memory. Use a machine with more, or give less input.", "red"
        )
        return 1
    return 0


def _complain(error: BaseException, message: str, style: str) -> None:
    if message:
        say("\n".join([message, *getattr(error, "__notes__", [])]), style)


def main() -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(100_000)  # collecting while the libraries load takes a fifth of their time
    code = run(sys.argv[1:])
    with suppress(Stopped, HankelspanError):  # what was written before an error
        flush()
    # Python's own shutdown would wait for tasks in threads, and take long to unload the libraries.
    atexit._run_exitfuncs()
    sys.stderr.flush()
    os._exit(code)
