"""Show users' symbols and names without letting them act on a terminal, a table or a drawing."""

_BREAKS = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r"})


def printable(text: str) -> str:
    """`text` with each control or invisible character written as its escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def for_terminal(text: str) -> str:
    """As `printable`, but lines and tabs stay."""
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in text.split("\n"))


def cell(text: str) -> str:
    """`text` as it is, but for the tabs and line breaks that would end its cell."""
    return text.translate(_BREAKS)


def label(symbol: str) -> str:
    """A symbol as a cell, where white space alone would show nothing."""
    return cell(symbol) if symbol.strip() else printable(symbol).replace(" ", "␣")


def visible(symbol: str) -> str:
    """A symbol in a drawing."""
    return printable(label(symbol))
