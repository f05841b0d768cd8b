"""Linear algebra that knows nothing of strings: exact rank, the SVD and sparse products."""
