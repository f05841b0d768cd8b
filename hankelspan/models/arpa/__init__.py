"""Approximate a model by a back-off n-gram model, such as an ARPA file holds."""
