"""The flags that say how files are read."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from hankelspan.options.reading import Format, Reading, TaggedFormat

Encoding = Annotated[str, Option(help="The files' text encoding.")]
Column = Annotated[
    str | None, Option(help="A table's column of symbols or sequences. conllu: UPOS.")
]
IdColumn = Annotated[str | None, Option(help="The column that groups an event log's rows.")]
TimeColumn = Annotated[
    str | None, Option(help="The column of times that orders the events of a case.")
]
TimeFormat = Annotated[
    str | None, Option(metavar="CODES", help="How the times are spelled, in strptime's codes.")
]
Verbatim = Annotated[
    bool, Option("--verbatim", help="Read data as it stands, where it seems to be something else.")
]
KeepBlank = Annotated[
    bool, Option("--keep-blank", help="Read a blank line of chars or tokens as a sequence.")
]


def reading(
    format: Annotated[
        Format | None,
        Option(case_sensitive=False, help="By default, from the file or the model."),
    ] = None,
    encoding: Encoding = "utf-8",
    column: Column = None,
    id_column: IdColumn = None,
    time_column: TimeColumn = None,
    time_format: TimeFormat = None,
    keep_blank: KeepBlank = False,
    verbatim: Verbatim = False,
) -> Reading:
    return Reading(
        format,
        encoding,
        column,
        id_column,
        keep_blank=keep_blank,
        time_column=time_column,
        time_format=time_format,
        verbatim=verbatim,
    )


def labelled_reading(
    format: Annotated[
        Format | None,
        Option(case_sensitive=False, help="The files' format; in a row, how the sequence splits."),
    ] = None,
    encoding: Encoding = "utf-8",
    column: Annotated[
        str | None, Option(help="The column of sequences, or in an event log of symbols.")
    ] = None,
    label_column: Annotated[
        str | None, Option(help="The column of labels, numbers or outputs.")
    ] = None,
    id_column: IdColumn = None,
    time_column: TimeColumn = None,
    time_format: TimeFormat = None,
    keep_blank: KeepBlank = False,
    verbatim: Verbatim = False,
) -> Reading:
    plain = reading(
        format, encoding, column, id_column, time_column, time_format, keep_blank, verbatim
    )
    return replace(plain, label_column=label_column)


def tagged_reading(
    format: Annotated[
        TaggedFormat | None, Option(case_sensitive=False, help="By default, from the file's name.")
    ] = None,
    encoding: Encoding = "utf-8",
    column: Annotated[
        str | None, Option(help="The tags' column or key, by name or number. conllu: UPOS.")
    ] = None,
    input_column: Annotated[
        str | None, Option(help="The inputs' column or key, by name or number.")
    ] = None,
    id_column: Annotated[
        str | None, Option(help="The column that groups rows into sequences.")
    ] = None,
    verbatim: Verbatim = False,
) -> Reading:
    return Reading(
        format,
        encoding,
        column,
        id_column,
        tagged=True,
        input_column=input_column,
        verbatim=verbatim,
    )
