"""The options that all runs share: held-out data, the store, the output file and progress."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

from hankelspan.options.declaration import Flag, Options, Section, declare
from hankelspan.paths import as_path

Path = str | PathLike[str]
PATH_FLAG = Flag(metavar="PATH", type=str | None, parse=as_path)


@dataclass(frozen=True)
class RunOptions(Options):
    """The options that every run takes.

    The command line has flags of its own for `output`, `cluster` and `progress`.
    """

    validation: Any = declare(
        None, "Data to choose settings on. Without it, training data is held out.", flag=PATH_FLAG
    )
    store: Path | None = declare(
        None,
        "A folder for checkpoints, to resume from and reuse. By default, a temporary one.",
        section=Section.RUNNING,
        flag=Flag(metavar="PATH", type=str | None),
    )
    overwrite: bool = declare(False, "Replace an output file, or another run's store.")
    output: Path | None = declare(
        None, "A file for the result. The run writes it, also when it is resumed.", flag=None
    )
    cluster: Any = declare(
        None,
        "A `Cluster`, its kind, or a Dask client. By default the current client, or none.",
        flag=None,
    )
    progress: bool = declare(
        False, "Show progress bars, with notes beside them and not as warnings.", flag=None
    )
