"""Distil a black-box function of sequences into a weighted automaton, by querying it."""
