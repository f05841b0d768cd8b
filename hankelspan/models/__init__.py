"""The kinds of model that `learn` makes, and how each is fitted, scored and sampled."""
