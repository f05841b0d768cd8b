"""What `distill` may ask of a function."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DistillOptions:
    alphabet: list[str]
