"""The regressor: a weighted automaton from strings labelled with numbers."""
