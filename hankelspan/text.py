"""Show users' symbols and names without letting them act on a terminal or a drawing."""


def printable(text: str) -> str:
    """`text` with each control or invisible character written as its escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def visible(symbol: str) -> str:
    """A symbol as a label, where white space alone would show nothing."""
    return printable(symbol).replace(" ", "␣") if not symbol.strip() else printable(symbol)
