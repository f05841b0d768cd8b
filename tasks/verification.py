"""The tasks of `verify`."""

from dataclasses import dataclass

from hankelspan.counting.partition import Branch
from hankelspan.counting.strings import Strings, StringSet
from hankelspan.spanning.certificate import Probe, examine, probe
from hankelspan.tasks.selection import Matrix, Selected
from hankelspan.tasks.work import Work


@dataclass(frozen=True)
class Verdict:
    faults: list[str]


def _sides(work: Work, matrix: Matrix, selected: Selected) -> tuple[StringSet, StringSet]:
    """The basis's strings, spelled afresh from the corpus."""
    corpus = matrix.corpus(work)
    prefixes, suffixes = (
        StringSet(corpus, Strings.at(corpus, side.start, side.length))
        for side in (selected.prefixes, selected.suffixes)
    )
    return prefixes, suffixes


def probe_leaf(work: Work, matrix: Matrix, branch: Branch, basis: str, prime: int) -> Probe:
    sides = _sides(work, matrix, work.load(Selected, basis))
    return probe(matrix.trie(work, branch), *sides, prime)


def judge(work: Work, basis: str, probes: list[str], prime: int) -> Verdict:
    selected, faults = work.load(Selected, basis), []
    parts = [work.load(Probe, name) for name in probes]
    spans, rank = examine(parts, prime, selected.block_rank is not None, work.memory)
    sizes = len(selected.prefixes), len(selected.suffixes)
    if selected.block_rank is not None and rank != selected.block_rank:
        dependent = rank is not None and rank < min(sizes) and sizes[0] == selected.block_rank
        faults.append(
            f"{basis} {'is not independent' if dependent else 'has the wrong rank'}: its block of "
            f"{sizes[0]:,} × {sizes[1]:,} has rank {rank:,}, not {selected.block_rank:,}."
        )
    if not spans:
        faults.append(
            f"{basis} does not span: the complete matrix has a higher rank than its block."
        )
    return Verdict(faults)
