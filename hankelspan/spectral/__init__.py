"""From a basis to a model that gives probabilities."""
