"""Give results as pandas data frames that are indexed by case."""

from collections.abc import Iterable, Sequence
from typing import Any

from hankelspan.errors import InputError, option
from hankelspan.formats.tables.cells import as_list, cell_of, text_of
from hankelspan.formats.tables.typed import column_at, is_frame, names_of


def frame_of_lines(lines: Iterable[dict[str, Any]], data: Any) -> Any:
    """Return a pandas frame with a row for each result in `lines`, computed from input `data`.

    Each result is a dict as `--json` prints it, whose keys `line` and `sequence` are left out. The
    index holds their ids, in their original types if `data` is a frame. Without ids, it is the
    index of `data` if that is a pandas object with a row for each sequence.
    """
    try:
        import pandas
    except ImportError:
        raise InputError(f"{option('as_frame', True)} needs pandas: pip install pandas.") from None

    rows = list(lines)
    ids = [row.pop("id", None) for row in rows]
    if any(name is not None for name in ids):
        index = pandas.Index(_original_ids(ids, data), name="id", tupleize_cols=False)
    elif isinstance(data, pandas.Series | pandas.DataFrame) and len(data) == len(ids):
        index = data.index
    else:
        index = pandas.RangeIndex(len(ids))
    return pandas.DataFrame(rows, index).drop(columns=["line", "sequence"], errors="ignore")


def _original_ids(ids: Sequence[str | None], data: Any) -> list[Any]:
    """Return ids as the values that they were read from, such as integers, if `data` is a frame.

    They come from its first column that holds exactly these ids. If none does, they stay text.
    """
    wanted = set(ids)
    for index in range(len(names_of(data)) if is_frame(data) else 0):
        column = as_list(column_at(data, index))
        if text_of(cell_of(column[0])) in wanted:
            values = {text_of(cell_of(value)): value for value in column}
            if values.keys() == wanted:
                return [values[str(name)] for name in ids]
    return list(ids)
