"""Weighted automata: their algebra, distances and drawings."""
