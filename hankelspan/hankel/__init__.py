"""Hankel matrices: counting their entries, selecting a basis, and the spectral step."""
