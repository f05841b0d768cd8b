"""Basis selection: ROW-SPAN, the methods it is compared with, and the verification of a basis."""
