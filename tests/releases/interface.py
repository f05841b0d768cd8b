"""The public interface of whichever hankelspan is installed, as a set of one-line facts.

An addition only adds facts. A removal, a change, or a new required argument takes one away.
"""

import dataclasses
import inspect
import io
import json
from contextlib import redirect_stdout
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

import hankelspan
from hankelspan import cli

PRIVATE_CONSTRUCTORS = "Model", "Tagger", "Detector", "Classifier", "Regressor", "Transducer"
NAMED_BY_THE_RUN = "stages", "activities", "experts"  # objects whose keys are our own names
WORDS = [f"{a}{b}{c}" for a in "ab" for b in ("", "a", "bc") for c in "abc"] * 6
FILES = {
    "c.txt": "\n".join(WORDS),
    "c.fasta": ">one\nabc\n",
    "t.tsv": "a\tX\nb\tY\n\nb\tY\na\tZ\n\n" * 40,
    "solution": "2\n0.4\n0.6\n",
    "c.spice": "2 2\n1 0\n2 0 1\n",
    "targets": "1.0 1 1.0\n1.0 -1 1.0\n",
}
COMMANDS = [
    "basis c.txt -T 3 --store s --output basis.json --cluster none",
    "basis c.txt --dry-run",
    "status s",
    "resume s --cluster none",
    "verify s --cluster none",
    "learn c.txt -m m --kind automaton -T 3 --cluster none",
    "learn c.txt -m other --dry-run",
    "learn c.spice -m spice --cluster none",
    "score m c.txt",
    "score m c.fasta --by-symbol",
    "predict m c.fasta",
    "evaluate m c.txt",
    "evaluate spice c.spice --solution solution --targets targets",
    "sample m --seed 0",
    "inspect m",
    "tagger train t.tsv -m t --epochs 1 --cluster none",
    "tagger evaluate t t.tsv",
    "inspect t",
]
JOB_FILES = {
    "more.txt": "cab\n",
    "odd.txt": "ab\nzzzzzz\n",
    "log.csv": "case,activity\n" + "".join(f"{n},{x}\n" for n, w in enumerate(WORDS) for x in w),
    "classifier.tsv": "".join(f"{word}\t{word[0]}\n" for word in WORDS),
    "regressor.tsv": "".join(f"{word}\t{len(word)}\n" for word in WORDS),
    "transducer.tsv": "".join(f"{word}\t{' '.join(word.upper())}\n" for word in WORDS),
}
JOB_COMMANDS = [
    "learn c.txt -m m --kind automaton -T 3 --store s",
    "add s more.txt",
    "learn log.csv -m blend --kind blend --id-column case --column activity",
    "inspect blend",
    "score blend log.csv",
    "predict blend log.csv",
    "compare m m",
    "compare m blend",
    "detector train c.txt -m detector --false-alarms 0.05",
    "detector apply detector odd.txt",
    "detector evaluate detector c.txt --anomalies odd.txt",
    "inspect detector",
    *(
        command
        for job in ("classifier", "regressor", "transducer")
        for command in (
            f"{job} train {job}.tsv -m {job}",
            f"{job} apply {job} more.txt",
            f"{job} evaluate {job} {job}.tsv",
            f"inspect {job}",
        )
    ),
    "transducer apply transducer more.txt --top 2 --alignments",
]


def python_facts():
    for name in hankelspan.__all__:
        yield f"{name} is exported"
        value = getattr(hankelspan, name)
        if inspect.isclass(value):
            yield from _class(name, value)
        elif callable(value):
            yield from _signature(name, value)


def _class(name, cls):
    if issubclass(cls, Exception):
        yield from (f"{name} is a {base.__name__}" for base in cls.__mro__[1:])
        return
    if name not in PRIVATE_CONSTRUCTORS:
        yield from _signature(name, cls)
    for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
        yield f"{name}.{field.name} is a field"
    ours = [base for base in cls.__mro__ if base.__module__.startswith("hankelspan")]
    for member in {member for base in ours for member in vars(base) if member[0] != "_"}:
        value = getattr(cls, member)
        if not callable(value):
            yield f"{name}.{member} is an attribute"
        elif value.__module__.startswith("hankelspan"):  # scikit-learn plants methods of its own
            yield from _signature(f"{name}.{member}", value)


def _signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    yield f"{name}() requires {[p.name for p in parameters if _required(p)]}"
    for place, p in enumerate(parameters):
        kind = p.kind.description + ("" if p.kind == p.KEYWORD_ONLY else f" at {place}")
        yield f"{name}({p.name}) is {kind}"
        if p.kind == p.VAR_KEYWORD and get_args(p.annotation):  # Unpack[a TypedDict]
            yield from (f"{name}() takes {k}" for k in get_args(p.annotation)[0].__annotations__)
        if p.default is not p.empty:
            yield f"{name}({p.name}) defaults to {p.default!r}"


def _required(p):
    return p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)


def command_facts(name="hankelspan", command=None):
    command = command or typer.main.get_command(cli.app)
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    options = [p for p in command.params if p not in arguments]
    needed = sorted(max(p.opts, key=len) for p in options if p.required)
    yield f"{name} requires {sum(p.required for p in arguments)} arguments and {needed}"
    for flag in command.context_settings.get("help_option_names", ()):
        yield f"{name} {flag} shows help"
    for place, p in enumerate(arguments):
        yield f"{name} argument {place} takes {'many' if p.nargs < 0 else 'one'}"
    for p in options:
        declared = inspect.signature(command.callback, eval_str=True).parameters[p.name]
        for flag in p.opts:
            yield from _flag(f"{name} {flag}", p, *get_args(declared.annotation))
        yield from (f"{name} {flag} turns off {p.opts[0]}" for flag in p.secondary_opts)
    for word, below in getattr(command, "commands", {}).items():
        yield from command_facts(f"{name} {word}", below)


def _flag(name, p, kind, option):
    yield f"{name} takes {'nothing' if p.is_flag else 'a value'}"
    yield f"{name} defaults to {p.default!r}"
    yield from (f"{name} is also {other}" for other in p.opts if not name.endswith(f" {other}"))
    yield from (f"{name} accepts {choice}" for choice in _choices(kind))
    if p.multiple:
        yield f"{name} can be repeated"
    if not option.case_sensitive:
        yield f"{name} ignores case"


def _choices(kind):
    inner = get_args(kind)
    return inner if get_origin(kind) is Literal else [c for part in inner for c in _choices(part)]


def result_facts():
    """The keys and attributes of results. This writes files into the working folder."""
    for name, content in FILES.items():
        Path(name).write_text(content)
    for command in COMMANDS:
        with redirect_stdout(io.StringIO()) as out:
            assert cli.run([*command.split(), "--json", "--quiet"]) == 0, command
        for line in out.getvalue().splitlines():
            yield from _keys(f"{command}: ", json.loads(line))
    assert cli.run(["export", "m", "m.json"]) == 0
    for name in ("basis.json", "m.json"):
        yield from _keys(f"{name}: ", json.loads(Path(name).read_text()))
    yield from _keys("Tagger.evaluate: ", hankelspan.load("t").evaluate(Path("t.tsv")))
    for value in (
        hankelspan.load("m").to_automaton(),
        hankelspan.SpectralLearner(kind="automaton", max_length=3).fit(WORDS),
        hankelspan.HankelTagger(epochs=1).fit([["a", "b"]] * 200, [["X", "Y"]] * 200),
    ):
        yield from (f"{type(value).__name__} objects have {a}" for a in _attributes(value))


def _attributes(value):
    """Those that the object or one of our classes defines."""
    foreign = (base for base in type(value).__mro__ if not base.__module__.startswith("hankelspan"))
    inherited = {name for base in foreign for name in vars(base)}
    return [a for a in dir(value) if a not in inherited and not a.startswith(("_", "set_"))]


def _keys(path, value):
    yield f"{path} exists"
    if value is not None:
        yield f"{path} is {'number' if type(value) in (int, float) else type(value).__name__}"
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _keys(f"{path}.{'*' if path.endswith(NAMED_BY_THE_RUN) else key}", item)
    for item in value if isinstance(value, list) else ():
        yield from _keys(f"{path}[]", item)


def job_facts():
    """As `result_facts`, for the commands that the second release added."""
    for name, content in (FILES | JOB_FILES).items():
        Path(name).write_text(content)
    for command in JOB_COMMANDS:
        with redirect_stdout(io.StringIO()) as out:
            assert cli.run([*command.split(), "--json", "--quiet"]) == 0, command
        for line in out.getvalue().splitlines():
            yield from _keys(f"{command}: ", json.loads(line))
    classes, lengths = [word[0] for word in WORDS], list(map(len, WORDS))
    for value in (
        hankelspan.SpectralDetector().fit(WORDS),
        hankelspan.SpectralClassifier().fit(WORDS, classes),
        hankelspan.HankelRegressor().fit(WORDS, lengths),
        hankelspan.HankelTransducer().fit(WORDS, list(map(list, WORDS))),
        hankelspan.distill(lambda batch: [0.5 ** len(each) for each in batch], "a"),
    ):
        yield from (f"{type(value).__name__} objects have {a}" for a in _attributes(value))


FACTS = {"python": python_facts, "commands": command_facts, "results": result_facts}
