"""One reader for every table: delimited text, JSON objects, Parquet, XES and data frames.

A container gives a `Table`. `roles` finds its columns, `layout` what a row is, and `rows` its data.
`events` and `cases` gather a log's rows. `policy` states the conventions that they all apply.
"""
