"""The classifier: calibrated probabilities of a sequence's label."""
