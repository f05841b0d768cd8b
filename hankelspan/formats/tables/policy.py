"""The CSV policy: separators, the header, rows that are not data, and missing values.

- The separator and the header are found together, by `headers`. The header is the first row with a
  name that a flag gives, or with two of the usual `names`, or else one unlike the rows below it.
- Blank rows, titles above the header, repeated headers, a row of units under the header and totals
  are not data. `delimited` drops the first three from text, and `rows` the others from any table.
- An empty cell or a mark for a missing value is refused by its line, and never dropped.
"""

import re

from hankelspan.formats.records import VERBATIM, excerpt

SEPARATORS = "\t;|, "  # of two that suit a file equally, the earlier is taken
TITLE_ROWS = 20  # that may stand above a header
NAMED_TITLE_ROWS = 100  # the same, if a flag or an earlier file gives the header's names
UNIT = re.compile(r"""|[-\u2013\u2014#]|[-=:+ ]{3,}|[(\[][^0-9,'"()\[\]]+[)\]]""")  # or a rule
TOTALS = "total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "mean", "average"

_MARKS = frozenset({"N/A", "#N/A", "NULL", "NaN", "<NA>", "\\N", "__INVALID__"})
MISSING = {  # by what a cell should hold, since "NA" or "None" may be a word
    "sequence": _MARKS,
    "label": _MARKS | {"nan"},
    "tag": _MARKS - {"NULL"} | {"nan"},
    "event": _MARKS | {"nan", "NA"},
    **dict.fromkeys(("id", "time"), _MARKS | {"nan", "NA", "null", "None"}),
}


def marks_missing(role: str, text: str) -> str:
    """Return the error message for a cell whose `text`, such as "N/A", marks a missing value.

    `role` is what the cell should hold, such as "label".
    """
    return f"the {role} {excerpt(text)} marks a missing value. Fill it, or drop the row. {VERBATIM}"
