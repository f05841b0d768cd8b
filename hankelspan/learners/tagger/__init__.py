"""Sequence tagging by max-margin completion of Hankel matrices."""
