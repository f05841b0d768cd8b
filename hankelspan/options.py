"""What a user can choose, checked once for the command line and the Python API alike."""

from __future__ import annotations

import codecs
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

from hankelspan import limits
from hankelspan.errors import InputError

Format = Literal["chars", "tokens", "pautomac", "abbadingo", "conllu", "fasta", "jsonl", "csv"]
TaggedFormat = Literal["columns", "conllu"]
Statistic = Literal["string", "prefix", "suffix", "substring"]
Method = Literal["span", "all", "length", "frequent", "random-cuts", "matching", "qr"]
Reducer = Literal["exact", "qr", "gauss", "random"]
Kind = Literal["auto", "window", "automaton"]
TaggerMethod = Literal["factored", "convex", "spectral"]
Penalty = Literal["weighted", "nuclear", "l2"]
TableBasis = Literal["grams", "hankel"]

DEFAULT_MAX_LENGTH = 5


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _check_choices(options: object, **choices: object) -> None:
    for name, literal in choices.items():
        value = getattr(options, name)
        if value is not None and value not in get_args(literal):
            known = ", ".join(get_args(literal))
            raise InputError(f"{_flag(name)} is {value!r}; it must be one of {known}.")


def _check_whole(options: object, least: int, *names: str, most: int = 2**31 - 1) -> None:
    for name in names:
        value = getattr(options, name)
        if value is None:
            continue
        if not isinstance(value, Integral) or not least <= int(value) <= most:
            over = isinstance(value, Integral) and int(value) > most
            rule = (
                f"the limit is {most:,}" if over else f"it must be a whole number, at least {least}"
            )
            raise InputError(f"{_flag(name)} is {value!r}; {rule}.")
        object.__setattr__(options, name, int(value))


@dataclass(frozen=True)
class Reading:
    """How files are read. Without a `format`, the files' names decide.

    With `tagged`, a symbol is an (input, tag) pair.
    """

    format: str | None = None
    encoding: str = "utf-8"
    column: str | None = None
    id_column: str | None = None
    tagged: bool = False

    def __post_init__(self) -> None:
        _check_choices(self, format=TaggedFormat if self.tagged else Format)
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding!r} is not a known text encoding. "
                "Common ones are utf-8, utf-16, cp1252 and latin-1."
            ) from None
        object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)


@dataclass(frozen=True)
class BasisOptions:
    statistic: Statistic = "substring"
    max_length: int | None = None
    method: Method = "span"
    reducer: Reducer = "exact"
    alpha: int = 1
    gamma: int | None = None
    doubling: bool = False
    size: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        _check_choices(self, statistic=Statistic, method=Method, reducer=Reducer)
        _check_whole(self, 1, "max_length", "size")
        _check_whole(self, 0, "alpha", "gamma")
        _check_whole(self, 0, "seed", most=2**32 - 1)
        if self.gamma is not None and self.alpha > self.gamma:
            raise InputError(
                f"--alpha {self.alpha} is above --gamma {self.gamma}, so no row count lies "
                "between them. Lower --alpha or raise --gamma."
            )
        if self.size is not None and self.method not in ("length", "frequent", "random-cuts"):
            raise InputError("--size applies to --method length, frequent and random-cuts only.")


@dataclass(frozen=True)
class LearnOptions:
    """`states` is None where held-out data is to choose."""

    kind: Kind = "auto"
    states: int | None = None
    refine: bool = False
    hmm: bool = False

    def __post_init__(self) -> None:
        _check_choices(self, kind=Kind)
        _check_whole(self, 1, "states", most=limits.STATES)
        if (self.refine or self.hmm) and self.kind == "window":
            raise InputError("--refine and --hmm work on automata; leave out --kind window.")


@dataclass(frozen=True)
class TaggerOptions:
    """A setting that is None is chosen on held-out data, or has a default for the method."""

    method: TaggerMethod = "factored"
    tau: float | None = None
    states: int | None = None
    epochs: int | None = None
    order: int = 3
    penalty: Penalty | None = None
    basis: TableBasis = "grams"
    seed: int = 0

    def __post_init__(self) -> None:
        _check_choices(self, method=TaggerMethod, penalty=Penalty, basis=TableBasis)
        _check_whole(self, 1, "states", "epochs", most=limits.STATES)
        _check_whole(self, 2, "order", most=3)
        _check_whole(self, 0, "seed", most=2**32 - 1)
        if self.tau is not None and not (isinstance(self.tau, Real) and 0 <= self.tau < 1e9):
            raise InputError(f"--tau is {self.tau!r}; it must be a number from 0 to 10⁹.")
        if self.penalty is None:
            weighted = (self.method, self.basis) == ("convex", "grams")
            object.__setattr__(self, "penalty", "weighted" if weighted else "nuclear")
        if self.method != "convex" and (self.penalty, self.basis) != ("nuclear", "grams"):
            raise InputError("--penalty and --basis apply to --method convex only.")
        if (self.penalty, self.basis) == ("weighted", "hankel"):
            raise InputError("--basis hankel takes --penalty nuclear or l2.")
        if self.method == "factored" and self.order != 3:
            raise InputError("--order applies to --method convex and spectral only.")
        if self.method == "spectral" and (self.tau, self.epochs) != (None, None):
            raise InputError("--method spectral has no --tau and no --epochs.")


@dataclass(frozen=True)
class Cluster:
    """Where tasks run: "local", "slurm", a scheduler's address, or "none" for this process.

    `memory_limit` is one worker's. With "slurm", `cores` and `memory` are one job's, `workers`
    counts a job's processes, and what is left as None comes from Dask's `jobqueue.slurm`
    configuration. `max_jobs` lets the number of jobs follow the work, from `jobs` upward.
    """

    kind: str = "local"
    workers: int | None = None
    memory_limit: str | int | None = None
    dashboard: str = "127.0.0.1:0"
    report: str | None = None
    partition: str | None = None
    account: str | None = None
    cores: int | None = None
    memory: str | None = None
    walltime: str | None = None
    jobs: int | None = None
    max_jobs: int | None = None
    interface: str | None = None
    directives: tuple[str, ...] = ()
    prologue: tuple[str, ...] = ()
    tls: bool = True

    def __post_init__(self) -> None:
        if self.kind not in ("local", "slurm", "none") and ":" not in self.kind:
            raise InputError(
                f"--cluster is {self.kind!r}; it must be local, slurm, none, or a scheduler's "
                "address such as tcp://host:8786."
            )
        _check_whole(self, 1, "workers", "cores", "jobs", "max_jobs", most=100_000)
        if self.max_jobs is not None and self.max_jobs < (self.jobs or 1):
            raise InputError(f"--max-jobs {self.max_jobs} is below --jobs {self.jobs}.")
        if self.report and self.kind == "none":
            raise InputError("--report needs a Dask cluster; leave out --cluster none.")
        slurm_only = "partition account cores memory walltime jobs max_jobs interface prologue"
        given = [_flag(name) for name in slurm_only.split() if getattr(self, name)]
        if self.kind != "slurm" and (given or self.directives):
            raise InputError(f"{(given or ['--directive'])[0]} needs --cluster slurm.")
