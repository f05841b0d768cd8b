"""Measure hankelspan beside its peers, and write the tables and plots of docs/performance.md."""
