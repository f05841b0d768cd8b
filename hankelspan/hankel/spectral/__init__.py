"""The spectral step: from blocks of a Hankel matrix to the operators of an automaton."""
