"""The detector: how strange a sequence is, from normal sequences alone."""
