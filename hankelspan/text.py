"""Escape users' symbols and names for safe display in a terminal, a table or a drawing."""

_BREAKS = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r"})


def printable(text: str) -> str:
    """Replace each control or invisible character with its backslash escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def for_terminal(text: str) -> str:
    """Escape control and invisible characters, except newlines and tabs."""
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in text.split("\n"))


def cell(text: str) -> str:
    """Escape only the tabs and line breaks, which would end a cell of a tab-separated table."""
    return text.translate(_BREAKS)


def label(symbol: str) -> str:
    """Format a symbol for a table cell. If it is all white space, escape it, with ␣ for space."""
    return cell(symbol) if symbol.strip() else printable(symbol).replace(" ", "␣")


def visible(symbol: str) -> str:
    """Format a symbol for a drawing, escaping control characters and all-blank symbols."""
    return printable(label(symbol))


def duration(seconds: float) -> str:
    """Format a duration in a unit that suits it, as in "45 s" or "2.5 days".

    Below 10 units it has two significant digits, and otherwise it is a whole number.
    """
    units = (("years", 31_557_600), ("days", 86_400), ("h", 3600), ("min", 60), ("s", 1))
    name, size = next((unit for unit in units if seconds >= 1.5 * unit[1]), units[-1])
    return f"{seconds / size:{',.0f' if seconds >= 10 * size else '.2g'}} {name}"
