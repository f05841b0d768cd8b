"""Counting: from an encoded corpus to the entries of its Hankel matrix."""
