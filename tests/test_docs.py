import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import hankelspan
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/python.md"])
def test_the_examples_run(page, tmp_path):
    """Blocks run in order. One that uses hankelspan without importing it continues the last."""
    blocks = re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", (ROOT / page).read_text("utf-8"))
    env, script = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}, ""
    (tmp_path / "corpus.txt").write_text("the cat sat\nthe dog sat\n" * 20)
    assert blocks
    for language, code in blocks:
        if language == "python":
            code = script = (
                script + code if "hankelspan." in code and "import hankelspan" not in code else code
            )
        command = ["bash", "-euo", "pipefail"] if language == "sh" else [sys.executable]
        done = subprocess.run(
            [*command, "-c", code], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"


def test_the_public_names_are_those_that_the_docs_list():
    page = (ROOT / "docs" / "python.md").read_text("utf-8")
    for name in set(hankelspan.__all__) - {"__version__"}:
        assert re.search(rf"`{name}[`(]", page)
        assert getattr(hankelspan, name).__name__ == name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_no_result_is_missing(page):
    text = page.read_text("utf-8")
    assert not re.search(r"<!-- (\w+) -->\s*<!-- /\1", text)
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
