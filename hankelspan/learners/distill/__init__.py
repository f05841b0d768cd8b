"""An automaton from queries to a function."""
