"""Weighted automata: their algebra, forward passes, distances and drawings.

The algebra and the kernels work on plain arrays. Two classes wrap them: the public `Automaton`,
whose symbols have names, and `Operators`, whose symbols are numbered as in a `Corpus`.
"""
