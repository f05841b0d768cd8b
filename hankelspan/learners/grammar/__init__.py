"""A probabilistic context-free grammar, learnt from strings without derivations."""
