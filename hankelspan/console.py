"""Standard error, where users' text is always printed as text, never as markup."""

from rich.console import Console
from rich.text import Text

from hankelspan.text import for_terminal


def error_console() -> Console:
    """Return a console on standard error that interprets no markup."""
    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str, style: str = "") -> None:
    """Print a message on standard error, with control characters escaped on a terminal."""
    console = error_console()
    console.print(Text(for_terminal(message) if console.is_terminal else message, style))
