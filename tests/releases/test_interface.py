"""A program written against a release keeps working: its interface may only be added to."""

import re
from pathlib import Path

import pytest

from tests.releases.interface import FACTS, job_facts

RELEASES = Path(__file__).parents[1] / "data"
# The one change that was meant. `auto` starts the local cluster wherever one pays.
CHANGED = "--cluster defaults to 'local'", "--cluster defaults to 'auto'"
PARTS = FACTS | {"jobs": job_facts}


def unplaced(facts):
    """The facts without the place of `**keywords`, which no caller depends on."""
    return {re.sub(r"(variadic keyword) at \d+$", r"\1", fact) for fact in facts}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("part", PARTS)
def test_all_that_a_release_offered_is_still_there(part, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = RELEASES.glob(f"v*/interface-{part}.txt")
    released = {fact for file in files for fact in file.read_text().replace(*CHANGED).splitlines()}
    assert len(released) > 400
    assert sorted(unplaced(released) - unplaced(PARTS[part]())) == []
