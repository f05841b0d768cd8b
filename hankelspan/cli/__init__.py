"""The command line. It parses flags, calls the public functions and prints their results."""

import atexit
import gc
import os
import signal
import sys
from contextlib import suppress
from copy import copy
from functools import cache
from typing import Annotated, Any, NoReturn

import typer

from hankelspan.cli import comparison, learners, models, runs
from hankelspan.cli.flags import Command
from hankelspan.cli.help import SectionedCommand, SectionedGroup
from hankelspan.cli.output import Stopped, emit, flush, say
from hankelspan.errors import HankelspanError, InputError, as_flags, message_of
from hankelspan.jobs import LEARNERS, TAGGER
from hankelspan.version import VERSION

_SETTINGS: dict[str, Any] = {
    "no_args_is_help": True,
    "rich_markup_mode": None,
    "add_completion": False,
}

app = typer.Typer(cls=SectionedGroup, pretty_exceptions_enable=False, **_SETTINGS)


def _add_commands(section: str, *commands: Command) -> None:
    """Add commands, which `--help` lists under `section`."""
    for command in commands:
        app.command(cls=SectionedCommand, rich_help_panel=section)(command)


def _add_group(name: str, summary: str, **commands: Command) -> None:
    """Add the command group `name`, with a subcommand for each keyword, as in `detector train`."""
    group = typer.Typer(help=summary, **_SETTINGS)
    for word, command in commands.items():
        group.command(word, cls=SectionedCommand)(command)
    app.add_typer(group, name=name, rich_help_panel="Jobs")


_add_commands("Jobs", runs.learn, runs.basis)
for job in LEARNERS.values():
    _add_group(
        job.name,
        job.summary,
        train=runs.train_command(job),
        apply=learners.apply_command(job),
        evaluate=learners.evaluate_command(job),
    )
_add_group(
    TAGGER.name,
    "Give each symbol of a sequence a tag.",
    train=runs.train_command(TAGGER),
    tag=learners.tag,
    evaluate=learners.evaluate_tagger,
)
_add_commands(
    "Use a model from learn",
    models.score,
    models.predict,
    models.sample,
    models.evaluate,
    models.inspect,
    models.export,
    comparison.compare,
)
_add_commands("Look after a run", runs.status, runs.resume, runs.add, runs.verify, runs.clean)
_add_commands("Install", runs.compile)


def _show_version(asked: bool) -> None:
    """Print the version and exit, if `--version` was given."""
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
    """Handle SIGINT or SIGTERM by ignoring any further SIGTERM and raising `Stopped`."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the clean-up short
    raise Stopped(128 + number, f"Stopped by {signal.Signals(number).name}.")


@cache
def _program(first_word: str) -> Any:
    """Return the program's Click command, with only the subcommand `first_word` if it names one.

    Building all the others would add a twentieth to a small job's time.
    """
    part = copy(app)
    part.registered_groups = [each for each in app.registered_groups if each.name == first_word]
    part.registered_commands = [
        each
        for each in app.registered_commands
        if each.callback and each.callback.__name__ == first_word
    ]
    return typer.main.get_command(
        part if part.registered_groups or part.registered_commands else app
    )


def run(arguments: list[str]) -> int:
    """Carry out one command line, print any error, and return the exit status.

    That is 2 for bad input, 1 for another failure, and 128 plus the number of a signal. A closed
    output pipe gives 0.
    """
    try:
        try:
            _program("".join(arguments[:1]))(arguments, prog_name="hankelspan")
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
        message = "Error: out of memory. Use a machine with more, or give less input."
        _complain(error, message, "red")
        return 1
    return 0


def _complain(error: BaseException, message: str, style: str) -> None:
    """Print `message` and the notes added to `error` on standard error, in the Rich `style`.

    Nothing is printed if the message is empty.
    """
    if message:
        say("\n".join([message, *getattr(error, "__notes__", [])]), style)


def main() -> NoReturn:
    """Run the `hankelspan` program, and end the process with its exit status."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(250_000)  # collecting while the libraries load takes a fifth of their time
    code = run(sys.argv[1:])
    with suppress(Stopped, HankelspanError):  # what was written before an error
        flush()
    # Python's own shutdown would wait for tasks in threads, and take long to unload the libraries.
    atexit._run_exitfuncs()
    sys.stderr.flush()
    os._exit(code)
