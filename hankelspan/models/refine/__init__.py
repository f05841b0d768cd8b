"""`--refine`: turn a spectral automaton into a probabilistic one, and raise its likelihood."""
