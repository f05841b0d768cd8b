"""Live progress on a terminal. Users' text is always printed as text, never as markup."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn
from rich.text import Text

from hankelspan.console import error_console
from hankelspan.notes import current_listener
from hankelspan.paths import as_path
from hankelspan.pipeline.results import Observer, Stage
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.store import Store
from hankelspan.text import printable


class _Bars(Progress):
    """Progress bars, with a line below them for each long task that reports its activity."""

    checkpoints: Checkpoints | None = None

    def get_renderables(self) -> Iterable[RenderableType]:
        """Yield what Rich draws: a notice while starting, then the bars and tasks' activities."""
        if self.checkpoints is None:
            yield Text("Starting", "dim")
            return
        yield self.make_tasks_table(self.tasks)
        for name, activity in sorted(self.checkpoints.activities().items())[:8]:
            yield Text(f"  {name.partition('-')[0]}: {activity}", "dim")


class ProgressDisplay(Observer):
    """Show a bar for each stage on a terminal, and elsewhere only the cluster and the notes."""

    def __init__(self, bars: _Bars) -> None:
        """Set up a display that draws progress on `bars`.

        Option names in notes are written as flags or keywords, as the current listener writes them.
        """
        self._bars = bars
        self._spell = current_listener().spell  # notes may come from other threads
        self._rows: dict[str, TaskID] = {}

    def started(self, store: str, cluster: str) -> None:
        """Start showing the store's task activities, and name the cluster if there is one."""
        self._bars.checkpoints = Store(as_path(store)).checkpoints
        if cluster != "this process":
            self._bars.console.print(Text(f"Running on {printable(cluster)}", "dim"))

    def stage(self, stage: Stage) -> None:
        """Add or update the stage's bar, counting reused tasks as done."""
        if stage.name not in self._rows:
            self._rows[stage.name] = self._bars.add_task(stage.name)
        done = stage.run + stage.reused
        self._bars.update(self._rows[stage.name], total=stage.planned, completed=done)

    def note(self, message: str) -> None:
        """Print a note above the bars."""
        self._bars.console.print(Text(f"Note: {printable(self._spell(message))}", "yellow"))


@contextmanager
def showing_progress() -> Iterator[Observer]:
    """Yield an observer that shows a run's progress on standard error."""
    console = error_console()
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    bars = _Bars(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        refresh_per_second=5,
        disable=not console.is_terminal,
    )
    if console.is_terminal:
        bars.start()
    try:
        yield ProgressDisplay(bars)
    finally:
        if console.is_terminal:
            bars.stop()
