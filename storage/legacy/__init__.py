"""Readers of the store formats of earlier releases."""
