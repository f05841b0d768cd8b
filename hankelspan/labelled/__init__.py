"""Labelled examples: what each job's labels mean, and the ways in which users give them."""
