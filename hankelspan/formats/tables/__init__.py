"""One reader for every table: delimited text, JSON objects, Parquet, XES and data frames.

A container gives a `Table`. `roles` finds its columns, `layout` what a row is, and `rows` holds
the policy on units, totals and missing values. `events` and `cases` gather a log's rows.
"""
