"""Start or join a Dask cluster: local, on SLURM or already running. No mathematics is here."""
