"""Encoded corpora, their substring counts, and held-out splits."""
