"""Choosing a basis: ROW-SPAN, its rivals, and the check of a result."""
