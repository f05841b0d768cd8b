"""Read and write users' data. `inputs.Input` takes what a caller gives, and `reader` the files."""
