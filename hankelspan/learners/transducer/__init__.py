"""Transducers learnt from pairs of sequences that nobody has aligned."""
