"""Encoded corpora, their substring counts, and the splitter that holds data out."""
