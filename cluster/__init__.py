"""Dask clusters: local, SLURM or already running. Nothing here knows any mathematics."""
