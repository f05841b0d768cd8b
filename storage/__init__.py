"""Everything on disk: corpus files, checkpoints, run stores and model files."""
