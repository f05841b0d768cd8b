"""The algebra of weighted automata."""
