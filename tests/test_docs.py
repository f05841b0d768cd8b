import inspect
import re
from difflib import SequenceMatcher

import pytest

import hankelspan
from docs.tools import examples, reference
from hankelspan.cli import sections
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
HOW_TOS = sorted((ROOT / "docs" / "howto").glob("*.md"))
WITH_EXAMPLES = [ROOT / "README.md", ROOT / "docs" / "python.md", ROOT / "docs" / "ideas.md"]


@pytest.mark.parametrize("page", WITH_EXAMPLES + HOW_TOS, ids=lambda page: page.name)
def test_the_examples_run_and_print_about_what_is_shown(page):
    """Figures and drawn sequences differ a little between processors and Python's versions."""
    text = page.read_text("utf-8")
    shown, found = (
        re.sub(r"[-\d.,]+", " 0 ", "".join(examples.outputs(own))).split()
        for own in (text, examples.rerun(text))
    )
    assert shown or page not in HOW_TOS
    assert SequenceMatcher(None, shown, found, autojunk=False).ratio() > 0.75


def test_the_reference_is_up_to_date():
    for path, text in reference.pages().items():
        assert path.read_text("utf-8") == text, "Run `make docs`."


def test_every_command_and_flag_is_described_and_listed(cli):
    listed, found = cli("--help").out, dict(reference.commands())
    assert {name.split()[0] for name in found} == set(reference.top().commands)
    assert listed.index("\n  learn ") < listed.index("\n  score ") < listed.index("\n  resume ")
    for name, command in found.items():
        shown = cli(*name.split(), "--help").out
        assert f"hankelspan {name} " in shown.partition("Example")[2], name
        for parameter in command.params:
            assert parameter.help, (name, parameter.name)
            assert parameter.param_type_name == "argument" or parameter.opts[0] in shown
    shown = cli("learn", "--help").out
    assert shown.index("--refine") < shown.index(sections.READING) < shown.index("--partition")


def test_every_public_function_class_and_parameter_is_described():
    missing = []
    for name, value in reference.members():
        prose, meanings = reference.described(value)
        named = (p.name for p in reference.parameters_of(value) if p.kind is not p.VAR_KEYWORD)
        missing += [f"{name}: {key}" for key in named if key not in meanings] + [name] * (not prose)
        if inspect.isclass(value) or "." not in name:
            assert value.__name__ == name
    assert missing == []
    assert "padding" in reference.described(hankelspan.Model.score)[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_no_result_is_missing(page):
    text = page.read_text("utf-8")
    assert not re.search(r"<!-- (\w+) -->\s*<!-- /\1", text)
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
