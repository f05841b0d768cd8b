"""The files that hankelspan writes for itself: stores, their checkpoints, and model files."""
