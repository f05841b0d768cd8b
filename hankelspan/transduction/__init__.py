"""The transducer: one sequence from another, learnt from pairs that are not aligned."""
