"""What `learn` does when the winning design cannot be fitted on the whole corpus."""

import numpy as np
import pytest

import hankelspan
from hankelspan.pipeline.graphs import designs, learning
from hankelspan.sequences import heldout
from hankelspan.tasks import blocks
from tests.helpers import sentences

SAMPLE_SYMBOLS = 1500


def test_an_automaton_keeps_its_fit_on_the_sample_if_the_whole_block_does_not_fit(monkeypatch):
    lines = sentences(400)
    monkeypatch.setattr(designs, "SEARCH_SYMBOLS", SAMPLE_SYMBOLS)
    monkeypatch.setattr(heldout, "ENOUGH", 500)
    within_memory = learning.within_memory
    sizes = []

    def with_large_entries_beyond_the_sample(run, corpus, chosen):
        sizes.append(corpus.catalogue.size)
        if corpus.catalogue.sequences == len(lines):
            monkeypatch.setattr(blocks, "ENTRY_BYTES", 10**15)
        return within_memory(run, corpus, chosen)

    refitted = hankelspan.learn(lines, kind="automaton")
    monkeypatch.setattr(learning, "within_memory", with_large_entries_beyond_the_sample)
    with pytest.warns(UserWarning, match="For lack of memory") as notes:
        kept = hankelspan.learn(lines, kind="automaton")

    sample_size, whole_size = sizes
    assert sample_size < 2 * SAMPLE_SYMBOLS < whole_size
    (note,) = notes
    assert f"is fitted on {sample_size:,} symbols, and not on all" in str(note.message)
    assert "memory_limit" in str(note.message)
    assert (kept.kind, kept.states, kept.alphabet) == (
        "automaton",
        refitted.states,
        refitted.alphabet,
    )
    assert np.isfinite(kept.score(lines)).all()
    assert kept.score(lines).sum() < refitted.score(lines).sum()
